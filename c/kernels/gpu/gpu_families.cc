#include "c/kernels/gpu/gpu_families.h"

#include "c/kernels/portable/families.h"

namespace backtape::internal::BACKTAPE_BUILD {

void AddGpuKernels(PortableKernelSet& kernels) {
  AddAttentionKernels(kernels);
  AddConvolutionKernels(kernels);
  AddElementwiseKernels(kernels);
  AddExtremeKernels(kernels);
  AddImageKernels(kernels);
  AddLayoutKernels(kernels);
  AddNonlinearReductionKernels(kernels);
  AddNormalizationKernels(kernels);
  AddPoolingKernels(kernels);
  AddReductionKernels(kernels);
  AddStateKernels(kernels);
  AddTopKKernels(kernels);
  AddSharedKernels(kernels);
}

}  // namespace backtape::internal::BACKTAPE_BUILD
