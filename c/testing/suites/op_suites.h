// The checks that the op table drives. Each returns a description of every failure, and none needs
// a test framework.

#ifndef BACKTAPE_C_TESTING_SUITES_OP_SUITES_H_
#define BACKTAPE_C_TESTING_SUITES_OP_SUITES_H_

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "c/runtime/runtime.h"
#include "c/testing/rows/op_row.h"
#include "c/testing/suites/op_calls.h"

namespace backtape::internal::op_table {

// Something that runs ops. Suites may change its number of threads.
struct Target {
  std::string name;
  std::unique_ptr<Runtime> runtime;
  const Device* device = &CpuDevice();
};
using Targets = std::vector<Target>;
using Failures = std::vector<std::string>;

absl::StatusOr<Targets> CpuTargets(const std::vector<InstructionSet>& instruction_sets);
absl::StatusOr<Target> GpuTarget(const Device& gpu);

// Results match the reference.
Failures CheckValues(const Row& row, const Targets& targets);

// Results have the same bits with 1, 2 and 7 threads and with donated inputs, and inputs that are
// not donated keep theirs.
Failures CheckRepeatability(const Row& row, const Targets& targets);

// The row's bad calls, and each dtype that the schema refuses, give errors that name the op.
Failures CheckErrors(const Row& row, const Targets& targets);

// Says what is wrong with a sample, or nothing, and adds the derivatives it compared to the count.
using JacobianCheck = absl::FunctionRef<std::string(const Row&, const Case&, const Sample&,
                                                    Runtime&, int64_t& num_compared)>;

// Runs `check` on each sample that suits the gradient checker, of which there must be some.
Failures CheckDifferentiableSamples(const Row& row, const Targets& targets, JacobianCheck check);

// The gradient checker passes with each subset of the floating inputs watched: to second order in
// float64, and to first in float32.
Failures CheckJacobians(const Row& row, const Targets& targets);

Failures CheckPinnedGradients(const Row& row, const Targets& targets);

// Each registered op has a kernel, one row, and a gradient or an opt-out, which needs a reason if
// the op has a floating input and output. Each row has an op.
Failures CheckCoverage(const Rows& rows, const Targets& targets);

}  // namespace backtape::internal::op_table

#endif  // BACKTAPE_C_TESTING_SUITES_OP_SUITES_H_
