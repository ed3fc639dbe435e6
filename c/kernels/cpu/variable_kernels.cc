// Assignments.

#include <cstddef>
#include <utility>

#include "absl/status/status.h"
#include "c/core/status_macros.h"
#include "c/eager/dense_tensor.h"
#include "c/kernels/cpu/broadcast.h"
#include "c/kernels/cpu/cpu_kernels.h"
#include "c/kernels/cpu/formula_kernels.h"
#include "c/kernels/cpu/simd/elementwise_loops.h"
#include "c/kernels/math/math.h"

namespace backtape::internal {
namespace {

// The variable's next update copies the buffer if the value still holds it.
absl::Status AssignVariableKernel(const KernelCall& call) {
  BACKTAPE_ASSIGN_OR_RETURN(RefPtr<Buffer> buffer, VariableHandle::BufferFor(call.dense_input(1)));
  static_cast<VariableHandle&>(call.dense_input(0)).set_buffer(std::move(buffer));
  return absl::OkStatus();
}

// Combines a variable with a value, in place.
struct UpdateKernel {
  Formula formula;

  absl::Status operator()(const KernelCall& call) const {
    const ElementwiseLoop loop = LoopsOf(call).Of(formula, call.input(0).dtype());
    MapInputs<2>(call, loop, call.input(0), call.variable_data<void>(0));
    return absl::OkStatus();
  }
};

absl::Status SwapVariablesKernel(const KernelCall& call) {
  const size_t length = call.num_inputs() / 2;
  for (size_t i = 0; i < length; ++i) {
    auto& variable = static_cast<VariableHandle&>(call.dense_input(i));
    auto& partner = static_cast<VariableHandle&>(call.dense_input(length + i));
    RefPtr<Buffer> former = variable.buffer();
    variable.set_buffer(partner.buffer());
    partner.set_buffer(std::move(former));
  }
  return absl::OkStatus();
}

}  // namespace

void AddVariableCpuKernels(KernelSet& kernels) {
  kernels.Add("AssignVariableOp", AssignVariableKernel);
  kernels.Add("AssignAddVariableOp", UpdateKernel{Formula::kAdd});
  kernels.Add("AssignSubVariableOp", UpdateKernel{Formula::kSub});
  kernels.Add("SwapVariables", SwapVariablesKernel);
}

}  // namespace backtape::internal
