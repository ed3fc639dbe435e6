// Counts of the updates that have succeeded, which stay right in a trace and on a GPU.

#ifndef BACKTAPE_C_NN_STEP_COUNTER_H_
#define BACKTAPE_C_NN_STEP_COUNTER_H_

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "c/core/device.h"
#include "c/core/status_macros.h"
#include "c/ops/array_ops.h"
#include "c/runtime/variable.h"
#include "c/tensor/device_scope.h"
#include "c/tensor/tensor.h"

namespace backtape::internal {

// On the device of the update, a count is skipped whenever a late error there skips the update.
inline Variable CounterOn(const Device& device) {
  const DeviceScope scope(device);
  return Variable(Constant(int64_t{0}));
}

// Adds 1 to `counter` if `update` succeeds.
inline absl::Status RunCounted(const Variable& counter, absl::FunctionRef<absl::Status()> update) {
  // Counting must not run out of memory once the variables have changed. So its operand is made
  // first, and adding 0 takes the count's buffer away from any snapshot.
  const Tensor one = HostScalar(int64_t{1});
  BACKTAPE_RETURN_IF_ERROR(one.status());
  BACKTAPE_RETURN_IF_ERROR(counter.AssignAdd(0));
  BACKTAPE_RETURN_IF_ERROR(update());
  return counter.AssignAdd(one);
}

}  // namespace backtape::internal

#endif  // BACKTAPE_C_NN_STEP_COUNTER_H_
