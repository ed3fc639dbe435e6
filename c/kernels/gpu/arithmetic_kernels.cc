#include "c/kernels/gpu/formula_kernels.h"
#include "c/kernels/gpu/gpu_families.h"
#include "c/kernels/math/arithmetic_formulas.h"

namespace backtape::internal::BACKTAPE_BUILD {

void AddArithmeticGpuKernels(PortableKernelSet& kernels) {
  AddFormulaKernels<ArithmeticFormulas>(kernels);
}

}  // namespace backtape::internal::BACKTAPE_BUILD
