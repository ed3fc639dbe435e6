#include "c/kernels/cpu/simd/fill_formula_loops.h"
#include "c/kernels/math/logic_formulas.h"

namespace backtape::internal {

void FillLogicLoops(ElementwiseLoops& loops) { FillFormulaLoops<LogicFormulas>(loops); }

}  // namespace backtape::internal
