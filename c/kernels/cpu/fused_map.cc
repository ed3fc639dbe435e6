#include "c/kernels/cpu/fused_map.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <limits>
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

// An operand's distance in bytes from the first one. On tiny tensors, multiplying an index by the
// size each time would be a sixth of a step's instructions.
using Offset = uint16_t;
static_assert(kMaxOperands * sizeof(LoopInput) <= std::numeric_limits<Offset>::max());

Offset OffsetOf(size_t operand) { return static_cast<Offset>(operand * sizeof(LoopInput)); }

const LoopInput& At(const LoopInput* operands, Offset offset) {
  return *reinterpret_cast<const LoopInput*>(reinterpret_cast<const std::byte*>(operands) + offset);
}

class FusedMap {
 public:
  FusedMap(const std::vector<FusedStep>& steps, size_t num_operands) : num_operands_(num_operands) {
    for (const FusedStep& step : steps) {
      Instruction& instruction = program_.emplace_back(
          Instruction{.formula = step.formula, .output = OffsetOf(step.output)});
      std::ranges::transform(step.inputs, instruction.inputs, OffsetOf);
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
    Offset inputs[kMaxBroadcastInputs] = {};
    Offset output;
  };

  void RunChunk(const KernelCall& call, int64_t begin, int64_t end) const {
    const DType dtype = call.output(0).dtype();
    const ElementwiseLoop* const loops = LoopsOf(call).formulas[static_cast<size_t>(dtype)];
    const int64_t size = call.output(0).num_elements();
    const int64_t start = begin * static_cast<int64_t>(DTypeSize(dtype));
    const int64_t element_size = DTypeSize(dtype);
    const int64_t tile = std::min(kFusedTileBytes / element_size, end - begin);
    const size_t num_tensors = call.num_inputs() + call.num_outputs();
    const Scratch<std::byte> temporaries((num_operands_ - num_tensors) * tile * element_size);

    LoopInput operands[kMaxOperands];
    LoopInput* next = operands;
    for (size_t i = 0; i < call.num_inputs(); ++i) {
      const bool repeats = call.input(i).num_elements() != size;
      *next++ = {call.input_data<std::byte>(i) + (repeats ? 0 : start), repeats};
    }
    for (size_t i = 0; i < call.num_outputs(); ++i) {
      *next++ = {call.output_data<std::byte>(i) + start, false};
    }
    for (const std::byte* tile_start = temporaries.data(); next != operands + num_operands_;
         tile_start += tile * element_size) {
      *next++ = {tile_start, false};
    }
    while (true) {
      const int64_t count = std::min(tile, end - begin);
      for (const Instruction& step : program_) {
        LoopInput inputs[kMaxBroadcastInputs];
        for (int i = 0; i < kMaxBroadcastInputs; ++i) inputs[i] = At(operands, step.inputs[i]);
        loops[static_cast<size_t>(step.formula)](
            inputs, const_cast<void*>(At(operands, step.output).data), count);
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
