// The kernels that only share buffers, and so serve every device.

#ifndef BACKTAPE_C_KERNELS_DEVICE_VIEW_KERNELS_H_
#define BACKTAPE_C_KERNELS_DEVICE_VIEW_KERNELS_H_

#include "absl/types/span.h"
#include "c/eager/op_def.h"
#include "c/kernels/device/kernel_set.h"

namespace backtape::internal {

// Adds one for each of `ops` that is declared a view.
void AddViewKernels(absl::Span<const OpDef* const> ops, KernelSet& kernels);

}  // namespace backtape::internal

#endif  // BACKTAPE_C_KERNELS_DEVICE_VIEW_KERNELS_H_
