#include "c/kernels/gpu/formula_kernels.h"
#include "c/kernels/gpu/gpu_families.h"
#include "c/kernels/math/activation_formulas.h"

namespace backtape::internal::BACKTAPE_BUILD {

void AddActivationGpuKernels(PortableKernelSet& kernels) {
  AddFormulaKernels<ActivationFormulas>(kernels);
}

}  // namespace backtape::internal::BACKTAPE_BUILD
