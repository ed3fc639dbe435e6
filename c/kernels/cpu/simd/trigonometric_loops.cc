#include "c/kernels/cpu/simd/fill_formula_loops.h"
#include "c/kernels/math/trigonometric_formulas.h"

namespace backtape::internal {

static_assert(std::invocable<SinFunctor, Vec<float>>,
              "include fill_formula_loops.h before the formulas");

void FillTrigonometricLoops(ElementwiseLoops& loops) {
  FillFormulaLoops<TrigonometricFormulas>(loops);
}

}  // namespace backtape::internal
