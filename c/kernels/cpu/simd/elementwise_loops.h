// The leaf loops of the elementwise ops.

#ifndef BACKTAPE_C_KERNELS_CPU_SIMD_ELEMENTWISE_LOOPS_H_
#define BACKTAPE_C_KERNELS_CPU_SIMD_ELEMENTWISE_LOOPS_H_

#include <cstdint>

#include "c/core/dtype.h"
#include "c/kernels/math/formula.h"

namespace backtape::internal {

// Consecutive elements, or one that stands for them all.
struct LoopInput {
  const void* data;
  bool repeats;
};

// Writes `count` elements, at least one. No value depends on its position. `output` may be the very
// memory of an input that has its dtype and does not repeat. The only input of an op's loop
// never repeats.
using ElementwiseLoop = void (*)(const LoopInput* inputs, void* output, int64_t count);

// Null for a dtype that the op does not take.
class LoopsByDType {
 public:
  ElementwiseLoop operator[](DType dtype) const { return loops_[static_cast<int>(dtype)]; }
  ElementwiseLoop& operator[](DType dtype) { return loops_[static_cast<int>(dtype)]; }

 private:
  ElementwiseLoop loops_[kNumDTypes] = {};
};

struct ElementwiseLoops {
  // Null for a dtype that the op does not take.
  ElementwiseLoop Of(Formula op, DType dtype) const {
    return formulas[static_cast<size_t>(dtype)][static_cast<size_t>(op)];
  }
  ElementwiseLoop& Of(Formula op, DType dtype) {
    return formulas[static_cast<size_t>(dtype)][static_cast<size_t>(op)];
  }

  // The dtype comes first, since a fused kernel runs many formulas on one.
  ElementwiseLoop formulas[kNumDTypes][kNumFormulas] = {};

  // By the dtype of the values.
  LoopsByDType select;
  // Fills the output with its one input, which repeats. Null for some dtypes.
  LoopsByDType repeat;
  // By the dtype of the result, and then of the input. These do not work in place.
  LoopsByDType cast_to[kNumDTypes];
};

// Defined in each variant. Only the baseline has the loops of formulas without a vector form,
// so the others fill a table that the baseline has filled.
void FillElementwiseLoops(ElementwiseLoops& loops);

// Its parts, which are in <family>_loops.cc.
#define BACKTAPE_BEGIN_FAMILY(family) void Fill##family##Loops(ElementwiseLoops& loops);
#define BACKTAPE_END_FAMILY()
#include "c/ops/formula_ops.def"

}  // namespace backtape::internal

#endif  // BACKTAPE_C_KERNELS_CPU_SIMD_ELEMENTWISE_LOOPS_H_
