#include "c/kernels/gpu/formula_kernels.h"
#include "c/kernels/gpu/gpu_families.h"
#include "c/kernels/math/special_formulas.h"

namespace backtape::internal::BACKTAPE_BUILD {

void AddSpecialGpuKernels(PortableKernelSet& kernels) {
  AddFormulaKernels<SpecialFormulas>(kernels);
}

}  // namespace backtape::internal::BACKTAPE_BUILD
