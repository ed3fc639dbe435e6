// The families of portable kernels. Each is defined in a *_kernels.cc file.

#ifndef BACKTAPE_C_KERNELS_PORTABLE_FAMILIES_H_
#define BACKTAPE_C_KERNELS_PORTABLE_FAMILIES_H_

#include "c/kernels/device/portable_backend.h"
#include "c/kernels/portable/build.h"

namespace backtape::internal::BACKTAPE_BUILD {

void AddComplexKernels(PortableKernelSet& kernels);
void AddPositionKernels(PortableKernelSet& kernels);
void AddProductKernels(PortableKernelSet& kernels);
void AddResizeKernels(PortableKernelSet& kernels);
void AddScanKernels(PortableKernelSet& kernels);
void AddScatterKernels(PortableKernelSet& kernels);
void AddWindowKernels(PortableKernelSet& kernels);

// The families in this folder, which serve the CPU too.
void AddSharedKernels(PortableKernelSet& kernels);

// Those, and the families in gpu/, all of whose ops have tuned kernels for the CPU.
void AddGpuKernels(PortableKernelSet& kernels);

}  // namespace backtape::internal::BACKTAPE_BUILD

#endif  // BACKTAPE_C_KERNELS_PORTABLE_FAMILIES_H_
