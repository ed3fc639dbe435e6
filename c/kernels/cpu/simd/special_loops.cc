#include "c/kernels/cpu/simd/fill_formula_loops.h"
#include "c/kernels/math/special_formulas.h"

namespace backtape::internal {

void FillSpecialLoops(ElementwiseLoops& loops) { FillFormulaLoops<SpecialFormulas>(loops); }

}  // namespace backtape::internal
