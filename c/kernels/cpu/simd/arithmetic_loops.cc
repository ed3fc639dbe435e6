#include "c/kernels/cpu/simd/fill_formula_loops.h"
#include "c/kernels/math/arithmetic_formulas.h"

namespace backtape::internal {

void FillArithmeticLoops(ElementwiseLoops& loops) { FillFormulaLoops<ArithmeticFormulas>(loops); }

}  // namespace backtape::internal
