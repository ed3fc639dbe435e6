#include "c/kernels/portable/families.h"

#include "c/kernels/device/kernel_set.h"

namespace backtape::internal::BACKTAPE_BUILD {

void AddSharedKernels(PortableKernelSet& kernels) {
#define BACKTAPE_FAMILY(name, folders) \
  if constexpr (((folders) & kPortable) != 0) Add##name##Kernels(kernels);
#include "c/ops/families.def"
}

}  // namespace backtape::internal::BACKTAPE_BUILD
