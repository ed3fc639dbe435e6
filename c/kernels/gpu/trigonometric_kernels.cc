#include "c/kernels/gpu/formula_kernels.h"
#include "c/kernels/gpu/gpu_families.h"
#include "c/kernels/math/trigonometric_formulas.h"

namespace backtape::internal::BACKTAPE_BUILD {

void AddTrigonometricGpuKernels(PortableKernelSet& kernels) {
  AddFormulaKernels<TrigonometricFormulas>(kernels);
}

}  // namespace backtape::internal::BACKTAPE_BUILD
