#include "c/kernels/cpu/simd/fill_formula_loops.h"
#include "c/kernels/math/power_formulas.h"

namespace backtape::internal {

static_assert(std::invocable<ExpFunctor, Vec<float>>,
              "include fill_formula_loops.h before the formulas");

void FillPowerLoops(ElementwiseLoops& loops) { FillFormulaLoops<PowerFormulas>(loops); }

}  // namespace backtape::internal
