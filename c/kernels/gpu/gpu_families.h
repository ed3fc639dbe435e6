// The families of kernels that only GPUs run, since the CPU has tuned ones for their ops. They are
// written against the drivers in c/kernels/portable, in the *_kernels.cc files here.

#ifndef BACKTAPE_C_KERNELS_GPU_GPU_FAMILIES_H_
#define BACKTAPE_C_KERNELS_GPU_GPU_FAMILIES_H_

#include "c/kernels/device/portable_backend.h"
#include "c/kernels/portable/build.h"

namespace backtape::internal::BACKTAPE_BUILD {

#define BACKTAPE_FAMILY(name, folders) void Add##name##GpuKernels(PortableKernelSet& kernels);
#include "c/ops/families.def"

// All of them, and the portable ones.
void AddGpuKernels(PortableKernelSet& kernels);

}  // namespace backtape::internal::BACKTAPE_BUILD

#endif  // BACKTAPE_C_KERNELS_GPU_GPU_FAMILIES_H_
