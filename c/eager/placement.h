// Which device runs an op, and how values get from one device to another.

#ifndef BACKTAPE_C_EAGER_PLACEMENT_H_
#define BACKTAPE_C_EAGER_PLACEMENT_H_

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "c/core/buffer.h"
#include "c/core/device.h"
#include "c/eager/abstract_context.h"
#include "c/eager/dense_tensor.h"

namespace backtape::internal {

class Backend;

// The devices that an eager context can reach. Thread-safe.
class DeviceSet {
 public:
  virtual ~DeviceSet() = default;

  virtual absl::StatusOr<const Device*> Default() = 0;
  virtual absl::StatusOr<const Device*> Find(absl::string_view name) = 0;
  // For any device but the CPU.
  virtual absl::StatusOr<Backend*> BackendOf(const Device& device) = 0;
};

// For a call that the shape rule has accepted. Every variable among the inputs is on the result.
absl::StatusOr<const Device*> ChooseDevice(const OpDef& op, const OpInputs& inputs,
                                           Attributes attributes, DeviceSet& devices);

// The value of `tensor` in a new buffer on `device`, which is not its own. It takes no variable's
// lock. A copy from a GPU waits for it.
absl::StatusOr<RefPtr<DenseTensor>> Transfer(const DenseTensor& tensor, const Device& device);

}  // namespace backtape::internal

#endif  // BACKTAPE_C_EAGER_PLACEMENT_H_
