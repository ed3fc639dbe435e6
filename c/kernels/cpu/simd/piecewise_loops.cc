#include "c/kernels/cpu/simd/fill_formula_loops.h"
#include "c/kernels/math/piecewise_formulas.h"

namespace backtape::internal {

void FillPiecewiseLoops(ElementwiseLoops& loops) { FillFormulaLoops<PiecewiseFormulas>(loops); }

}  // namespace backtape::internal
