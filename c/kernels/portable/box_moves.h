// Moves the elements of one window onto another of the same sizes, at the cost of those elements
// alone. Windows may be empty, and may lie in one array if they share no element.

#ifndef BACKTAPE_C_KERNELS_PORTABLE_BOX_MOVES_H_
#define BACKTAPE_C_KERNELS_PORTABLE_BOX_MOVES_H_

#include "c/core/dtype.h"
#include "c/kernels/device/device_call.h"
#include "c/kernels/plans/box.h"
#include "c/kernels/portable/build.h"

namespace backtape::internal::BACKTAPE_BUILD {

void CopyWindow(DeviceCall& call, DType dtype, const void* from, const Window& source, void* to,
                const Window& target);

// `dtype` is not bool.
void AddWindow(DeviceCall& call, DType dtype, const void* from, const Window& source, void* to,
               const Window& target);

// With the one element at `value` in the device's memory, or with zeros if that is null.
void FillWindow(DeviceCall& call, DType dtype, const void* value, void* to, const Window& target);

}  // namespace backtape::internal::BACKTAPE_BUILD

#endif  // BACKTAPE_C_KERNELS_PORTABLE_BOX_MOVES_H_
