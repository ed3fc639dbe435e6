// How a body checks the values of an input, and raises the error flag for a bad one.

#ifndef BACKTAPE_C_KERNELS_PORTABLE_VALUE_CHECK_H_
#define BACKTAPE_C_KERNELS_PORTABLE_VALUE_CHECK_H_

#include <cstdint>

#include "c/kernels/device/error_flag.h"
#include "c/kernels/device/value_errors.h"
#include "c/kernels/math/host_device.h"
#include "c/kernels/portable/build.h"

#ifdef BACKTAPE_GPU_BUILD
#include <cuda_runtime.h>
#endif

namespace backtape::internal::BACKTAPE_BUILD {

// A body's member, from `DeviceCall::CheckIndices` or `CheckValues`. An `offset` counts the checked
// input's elements in row-major order.
struct ValueCheck : CheckTarget {
  ValueCheck() = default;
  ValueCheck(const CheckTarget& target) : CheckTarget(target) {}

  BACKTAPE_HOST_DEVICE void Report(int64_t offset, int64_t value) const {
#ifdef BACKTAPE_DEVICE_CODE
    if (atomicCAS(&flag->raised, 0, 1) != 0) return;
    flag->offset = offset;
    flag->value = value;
    flag->input = input;
#else
    RaiseOnHost(*flag, input, offset, value);
#endif
  }

  // Whether `index` is in range. If not, it is reported, and the body must not follow it.
  BACKTAPE_HOST_DEVICE bool Accepts(int64_t offset, int64_t index) const {
    if (IsIndexInRange(index, input.size)) return true;
    Report(offset, index);
    return false;
  }
};

}  // namespace backtape::internal::BACKTAPE_BUILD

#endif  // BACKTAPE_C_KERNELS_PORTABLE_VALUE_CHECK_H_
