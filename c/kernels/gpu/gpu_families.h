// The families of portable kernels that only GPUs run, since the CPU has tuned ones for their ops.

#ifndef BACKTAPE_C_KERNELS_GPU_GPU_FAMILIES_H_
#define BACKTAPE_C_KERNELS_GPU_GPU_FAMILIES_H_

#include "c/kernels/portable/drivers.h"  // IWYU pragma: export

namespace backtape::internal::BACKTAPE_BUILD {

void AddAttentionKernels(PortableKernelSet& kernels);
void AddConvolutionKernels(PortableKernelSet& kernels);
void AddElementwiseKernels(PortableKernelSet& kernels);
void AddExtremeKernels(PortableKernelSet& kernels);
void AddImageKernels(PortableKernelSet& kernels);
void AddLayoutKernels(PortableKernelSet& kernels);
void AddNonlinearReductionKernels(PortableKernelSet& kernels);
void AddNormalizationKernels(PortableKernelSet& kernels);
void AddPoolingKernels(PortableKernelSet& kernels);
void AddReductionKernels(PortableKernelSet& kernels);
void AddStateKernels(PortableKernelSet& kernels);
void AddTopKKernels(PortableKernelSet& kernels);

}  // namespace backtape::internal::BACKTAPE_BUILD

#endif  // BACKTAPE_C_KERNELS_GPU_GPU_FAMILIES_H_
