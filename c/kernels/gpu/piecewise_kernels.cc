#include "c/kernels/gpu/formula_kernels.h"
#include "c/kernels/gpu/gpu_families.h"
#include "c/kernels/math/piecewise_formulas.h"

namespace backtape::internal::BACKTAPE_BUILD {

void AddPiecewiseGpuKernels(PortableKernelSet& kernels) {
  AddFormulaKernels<PiecewiseFormulas>(kernels);
}

}  // namespace backtape::internal::BACKTAPE_BUILD
