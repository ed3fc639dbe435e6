#include "c/kernels/cpu/simd/fill_formula_loops.h"
#include "c/kernels/math/activation_formulas.h"

namespace backtape::internal {

void FillActivationLoops(ElementwiseLoops& loops) { FillFormulaLoops<ActivationFormulas>(loops); }

}  // namespace backtape::internal
