// The kernels that only share buffers, and so serve every device.

#ifndef BACKTAPE_C_KERNELS_DEVICE_VIEW_KERNELS_H_
#define BACKTAPE_C_KERNELS_DEVICE_VIEW_KERNELS_H_

#include "c/kernels/device/kernel_set.h"

namespace backtape::internal {

void AddViewKernels(KernelSet& kernels);

}  // namespace backtape::internal

#endif  // BACKTAPE_C_KERNELS_DEVICE_VIEW_KERNELS_H_
