// The families of CPU kernels. Each is defined in a *_kernels.cc file beside this one.

#ifndef BACKTAPE_C_KERNELS_CPU_CPU_KERNELS_H_
#define BACKTAPE_C_KERNELS_CPU_CPU_KERNELS_H_

#include "c/kernels/device/kernel_set.h"

namespace backtape::internal {

void AddAttentionKernels(KernelSet& kernels);
void AddBroadcastKernels(KernelSet& kernels);
void AddCheckNumericsKernels(KernelSet& kernels);
void AddConvolutionKernels(KernelSet& kernels);
void AddElementwiseKernels(KernelSet& kernels);
void AddFactorizationKernels(KernelSet& kernels);
void AddGatherKernels(KernelSet& kernels);
void AddImageKernels(KernelSet& kernels);
void AddMatMulKernels(KernelSet& kernels);
void AddNormalizationKernels(KernelSet& kernels);
void AddOptimizerKernels(KernelSet& kernels);
void AddPoolingKernels(KernelSet& kernels);
void AddRandomKernels(KernelSet& kernels);
void AddReductionKernels(KernelSet& kernels);
void AddSoftmaxKernels(KernelSet& kernels);
void AddTopKKernels(KernelSet& kernels);
void AddTransposeKernels(KernelSet& kernels);

}  // namespace backtape::internal

#endif  // BACKTAPE_C_KERNELS_CPU_CPU_KERNELS_H_
