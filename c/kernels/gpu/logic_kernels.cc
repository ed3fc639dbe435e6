#include "c/kernels/gpu/formula_kernels.h"
#include "c/kernels/gpu/gpu_families.h"
#include "c/kernels/math/logic_formulas.h"

namespace backtape::internal::BACKTAPE_BUILD {

void AddLogicGpuKernels(PortableKernelSet& kernels) { AddFormulaKernels<LogicFormulas>(kernels); }

}  // namespace backtape::internal::BACKTAPE_BUILD
