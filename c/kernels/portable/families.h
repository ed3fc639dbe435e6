// The families of portable kernels. Those that exist are defined in the *_kernels.cc files here.

#ifndef BACKTAPE_C_KERNELS_PORTABLE_FAMILIES_H_
#define BACKTAPE_C_KERNELS_PORTABLE_FAMILIES_H_

#include "c/kernels/device/portable_backend.h"
#include "c/kernels/portable/build.h"

namespace backtape::internal::BACKTAPE_BUILD {

#define BACKTAPE_FAMILY(name, folders) void Add##name##Kernels(PortableKernelSet& kernels);
#include "c/ops/families.def"

// All of them. They serve the CPU and GPUs alike.
void AddSharedKernels(PortableKernelSet& kernels);

}  // namespace backtape::internal::BACKTAPE_BUILD

#endif  // BACKTAPE_C_KERNELS_PORTABLE_FAMILIES_H_
