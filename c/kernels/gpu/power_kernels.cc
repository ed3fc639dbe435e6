#include "c/kernels/gpu/formula_kernels.h"
#include "c/kernels/gpu/gpu_families.h"
#include "c/kernels/math/power_formulas.h"

namespace backtape::internal::BACKTAPE_BUILD {

void AddPowerGpuKernels(PortableKernelSet& kernels) { AddFormulaKernels<PowerFormulas>(kernels); }

}  // namespace backtape::internal::BACKTAPE_BUILD
