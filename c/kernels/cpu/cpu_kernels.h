// The families of CPU kernels. Those that exist are defined in the *_kernels.cc files beside this.

#ifndef BACKTAPE_C_KERNELS_CPU_CPU_KERNELS_H_
#define BACKTAPE_C_KERNELS_CPU_CPU_KERNELS_H_

#include "c/kernels/device/kernel_set.h"

namespace backtape::internal {

#define BACKTAPE_FAMILY(name, folders) void Add##name##CpuKernels(KernelSet& kernels);
#include "c/ops/families.def"

}  // namespace backtape::internal

#endif  // BACKTAPE_C_KERNELS_CPU_CPU_KERNELS_H_
