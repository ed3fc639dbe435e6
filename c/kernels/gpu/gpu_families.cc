#include "c/kernels/gpu/gpu_families.h"

#include "c/kernels/device/kernel_set.h"
#include "c/kernels/portable/families.h"

namespace backtape::internal::BACKTAPE_BUILD {

void AddGpuKernels(PortableKernelSet& kernels) {
#define BACKTAPE_FAMILY(name, folders) \
  if constexpr (((folders) & kGpu) != 0) Add##name##GpuKernels(kernels);
#include "c/ops/families.def"
  AddSharedKernels(kernels);
}

}  // namespace backtape::internal::BACKTAPE_BUILD
