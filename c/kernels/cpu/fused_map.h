// Several elementwise ops as one CPU kernel. It runs their own leaf loops a tile at a time, so the
// results have the same bits, while the values in between stay in the first-level cache.

#ifndef BACKTAPE_C_KERNELS_CPU_FUSED_MAP_H_
#define BACKTAPE_C_KERNELS_CPU_FUSED_MAP_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "c/eager/kernel_registry.h"
#include "c/kernels/math/formula.h"

namespace backtape::internal {

// A program has at most this many steps, and so at most this many outputs or temporaries.
inline constexpr size_t kMaxFusedSteps = 32;

// The formula that `kernel` computes and nothing else, if any. Such a kernel can be a step, given
// that its inputs and output have one floating dtype.
std::optional<Formula> FormulaOf(const Kernel& kernel);

// Operands are numbered: the call's inputs, then its outputs, then temporaries.
struct FusedStep {
  Formula formula;
  std::vector<size_t> inputs;
  size_t output;
};

// All outputs have one dtype and size, which is not 0. Each input has that dtype, and that size or
// one element. An output may be the memory of an input that no later step reads.
Kernel FusedMapKernel(const std::vector<FusedStep>& steps, size_t num_operands);

}  // namespace backtape::internal

#endif  // BACKTAPE_C_KERNELS_CPU_FUSED_MAP_H_
