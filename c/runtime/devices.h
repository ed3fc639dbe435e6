// The devices of this process: "CPU:0", "GPU:0", "GPU:1" and so on.
//
//   absl::StatusOr<const Device*> gpu = FindDevice("GPU:1");
//   if (!gpu.ok()) return gpu.status();
//   DeviceScope scope(**gpu);
//
// A GPU is started, and must pass a short check of known answers, when it is first asked for.

#ifndef BACKTAPE_C_RUNTIME_DEVICES_H_
#define BACKTAPE_C_RUNTIME_DEVICES_H_

#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "c/core/device.h"

namespace backtape {

struct DeviceInfo {
  std::string name;
  std::string description;
  // Why the device cannot be used, or OK if nothing is known against it.
  absl::Status status;
};

// The CPU and then every GPU, none of which this starts. So a GPU that fails as it starts has
// its error only in later lists. With no GPU at all there is still an entry for "GPU:0", which says
// why. Each list lasts as long as the process.
absl::StatusOr<absl::Span<const DeviceInfo>> ListDevices();

// NotFound if there is no such device, or if it cannot be used.
absl::StatusOr<const Device*> FindDevice(absl::string_view name);

// The device that the environment variable BACKTAPE_DEVICE names, which is an error if it cannot be
// used. Otherwise "GPU:0" if that can be, and else the CPU. It is settled by the first call,
// which says on the standard error why a GPU that is there cannot be used.
absl::StatusOr<const Device*> DefaultDevice();

// Waits for the ops that are queued on `device`. Like reading a value, it returns the error of an
// op that has failed there since the last wait.
absl::Status Synchronize(const Device& device);

}  // namespace backtape

#endif  // BACKTAPE_C_RUNTIME_DEVICES_H_
