// Seeded programs over the op table, with broadcasting, empty shapes, shared values and nested
// tapes.

#ifndef BACKTAPE_C_TESTING_STRESS_RANDOM_PROGRAM_H_
#define BACKTAPE_C_TESTING_STRESS_RANDOM_PROGRAM_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/types/span.h"
#include "c/tensor/tensor.h"
#include "c/testing/rows/op_row.h"
#include "c/testing/suites/op_calls.h"

namespace backtape::internal::op_table {

// Each step runs one of the table's float64 or complex128 samples. To each floating input it adds
// an earlier value, less what that is at `inputs()`. So every op works near a point that its row
// has chosen, inside its domain and away from its kinks, and yet passes whole gradients on.
class RandomProgram {
 public:
  // Runs ops in the current context.
  explicit RandomProgram(uint32_t seed);

  const Arrays& inputs() const { return inputs_; }

  // A scalar that depends on every step.
  Tensor operator()(absl::Span<const Tensor> inputs) const;

  // A line per step.
  std::string ToString() const;

 private:
  struct Step {
    const Row* row;
    const Sample* sample;
    // Per input of the op, the value that moves it, or -1.
    std::vector<int> sources;
    // Its values are the gradients of the op's outputs, from a tape of its own.
    bool differentiates;
  };

  // The real tensors that a step adds to `values`.
  std::vector<Tensor> Run(const Step& step, const std::vector<Tensor>& values) const;
  Tensor Displacement(size_t index, const Tensor& value) const;

  Arrays inputs_;
  std::vector<Step> steps_;
  // Every value at `inputs()`, starting with those.
  Arrays nominal_;
  // What divides each one's displacement, so that a large or steep value does not drown the others,
  // carry the next op out of its domain, or bend the program too sharply for finite differences.
  std::vector<double> scales_;
};

}  // namespace backtape::internal::op_table

#endif  // BACKTAPE_C_TESTING_STRESS_RANDOM_PROGRAM_H_
