// Moves the elements of one box onto another of the same sizes, at the cost of those elements
// alone. Boxes may be empty, and may lie in one array if they share no element.

#ifndef BACKTAPE_C_KERNELS_PORTABLE_BOX_MOVES_H_
#define BACKTAPE_C_KERNELS_PORTABLE_BOX_MOVES_H_

#include <cstddef>

#include "c/core/dtype.h"
#include "c/kernels/device/device_call.h"
#include "c/kernels/plans/box.h"
#include "c/kernels/portable/build.h"

namespace backtape::internal::BACKTAPE_BUILD {

void CopyBox(DeviceCall& call, DType dtype, const void* from, const Box& source, void* to,
             const Box& target);

// `dtype` is not bool.
void AddBox(DeviceCall& call, DType dtype, const void* from, const Box& source, void* to,
            const Box& target);

// With the one element at `value` in the device's memory, or with zeros if that is null.
void FillBox(DeviceCall& call, DType dtype, const void* value, void* to, const Box& target);

// Makes an output of a box onto the array `from`.
void Extract(DeviceCall& call, const void* from, const Box& source, size_t output = 0);

// Copies an input to a box onto the output.
void Insert(DeviceCall& call, const Box& target, size_t input = 0);

}  // namespace backtape::internal::BACKTAPE_BUILD

#endif  // BACKTAPE_C_KERNELS_PORTABLE_BOX_MOVES_H_
