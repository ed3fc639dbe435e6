// How a kernel body reports a bad value, such as an index that is out of range. On the CPU the op
// then fails at once. On a GPU the next read fails, and until then no variable is updated.

#ifndef BACKTAPE_C_KERNELS_DEVICE_ERROR_FLAG_H_
#define BACKTAPE_C_KERNELS_DEVICE_ERROR_FLAG_H_

#include <cstdint>

#include "absl/status/status.h"
#include "c/core/shape.h"
#include "c/eager/op_def.h"
#include "c/kernels/device/value_errors.h"
#include "c/kernels/math/host_device.h"

namespace backtape::internal {

// The input that is checked. Its pointers are the host's, and bodies only copy them.
struct CheckedInput {
  const OpDef* op;
  const InputDef* argument;
  // What is wrong with a bad value. Null for an index that is outside [0, size).
  const char* complaint;
  int64_t size;
  int rank;
  int64_t shape[kMaxRank];
};

// Lies in the device's memory, and describes the first bad value since it was last cleared.
struct ErrorFlag {
  int raised;
  int64_t offset;
  int64_t value;
  CheckedInput input;
};

// The error of a raised flag, without the op's name.
absl::Status DescribeError(const ErrorFlag& flag);

// Thread-safe. Among the bad values of one input, it keeps the one with the least offset.
[[gnu::cold]] void RaiseOnHost(ErrorFlag& flag, const CheckedInput& input, int64_t offset,
                               int64_t value);

// An input, and the flag for its bad values. A body keeps it as a `ValueCheck`.
struct CheckTarget {
  ErrorFlag* flag;
  CheckedInput input;
};

// A member of every body that writes to a variable, from `DeviceCall::GuardUpdates`.
struct UpdateGuard {
  const ErrorFlag* flag;

  BACKTAPE_HOST_DEVICE bool Allows() const { return flag == nullptr || flag->raised == 0; }
};

}  // namespace backtape::internal

#endif  // BACKTAPE_C_KERNELS_DEVICE_ERROR_FLAG_H_
