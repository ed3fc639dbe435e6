#include "c/kernels/cpu/fused_map.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <optional>
#include <vector>

#include "absl/status/status.h"
#include "c/core/host_allocator.h"
#include "c/kernels/cpu/broadcast.h"
#include "c/kernels/cpu/cpu_backend.h"
#include "c/kernels/cpu/formula_kernels.h"
#include "c/kernels/cpu/simd/elementwise_loops.h"
#include "c/kernels/plans/broadcast_plan.h"

namespace backtape::internal {
namespace {

constexpr int64_t kFusedTileBytes = 2048;
constexpr size_t kMaxOperands = kMaxFusedSteps * (kMaxBroadcastInputs + 1);

class FusedMap {
 public:
  FusedMap(const std::vector<FusedStep>& steps, size_t num_operands) : num_operands_(num_operands) {
    for (const FusedStep& step : steps) {
      Instruction& instruction = program_.emplace_back(
          Instruction{.formula = step.formula, .output = static_cast<uint8_t>(step.output)});
      std::ranges::copy(step.inputs, instruction.inputs);
    }
  }

  absl::Status operator()(const KernelCall& call) const {
    CpuBackend::Of(call).pool().ForChunks(
        call.output(0).num_elements(), kElementwiseChunk,
        [&](int64_t begin, int64_t end) { RunChunk(call, begin, end); });
    return absl::OkStatus();
  }

 private:
  struct Instruction {
    Formula formula;
    // Those that the op does not take are 0, and are passed all the same.
    uint8_t inputs[kMaxBroadcastInputs] = {};
    uint8_t output;
  };
  static_assert(kMaxOperands <= 256);

  void RunChunk(const KernelCall& call, int64_t begin, int64_t end) const {
    const ElementwiseLoops& loops = CpuBackend::Of(call).simd().elementwise;
    const DType dtype = call.output(0).dtype();
    const int64_t element_size = DTypeSize(dtype);
    const int64_t tile = std::min(kFusedTileBytes / element_size, end - begin);
    const size_t num_tensors = call.num_inputs() + call.num_outputs();
    const Scratch<std::byte> temporaries((num_operands_ - num_tensors) * tile * element_size);

    LoopInput operands[kMaxOperands];
    LoopInput* next = operands;
    for (size_t i = 0; i < call.num_inputs(); ++i) {
      const bool repeats = call.input(i).num_elements() != call.output(0).num_elements();
      *next++ = {call.input_data<std::byte>(i) + (repeats ? 0 : begin * element_size), repeats};
    }
    for (size_t i = 0; i < call.num_outputs(); ++i) {
      *next++ = {call.output_data<std::byte>(i) + begin * element_size, false};
    }
    for (size_t i = 0; i < num_operands_ - num_tensors; ++i) {
      *next++ = {temporaries.data() + i * tile * element_size, false};
    }
    while (true) {
      const int64_t count = std::min(tile, end - begin);
      for (const Instruction& step : program_) {
        LoopInput inputs[kMaxBroadcastInputs];
        for (int i = 0; i < kMaxBroadcastInputs; ++i) inputs[i] = operands[step.inputs[i]];
        loops[step.formula][dtype](inputs, const_cast<void*>(operands[step.output].data), count);
      }
      begin += count;
      if (begin == end) return;
      for (LoopInput& operand : absl::MakeSpan(operands, num_tensors)) {
        if (operand.repeats) continue;
        operand.data = static_cast<const std::byte*>(operand.data) + count * element_size;
      }
    }
  }

  std::vector<Instruction> program_;
  size_t num_operands_;
};

}  // namespace

std::optional<Formula> FormulaOf(const Kernel& kernel) {
  if (const auto* unary = kernel.target<FormulaKernel<1>>()) return unary->formula;
  if (const auto* binary = kernel.target<FormulaKernel<2>>()) return binary->formula;
  if (const auto* ternary = kernel.target<FormulaKernel<3>>()) return ternary->formula;
  if (const auto* checking = kernel.target<CheckingFormulaKernel>()) return checking->formula;
  return std::nullopt;
}

Kernel FusedMapKernel(const std::vector<FusedStep>& steps, size_t num_operands) {
  return FusedMap(steps, num_operands);
}

}  // namespace backtape::internal
