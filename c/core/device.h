// A place where tensors live.

#ifndef BACKTAPE_C_CORE_DEVICE_H_
#define BACKTAPE_C_CORE_DEVICE_H_

#include <cstdint>

#include "absl/strings/string_view.h"

namespace backtape {

namespace internal {
class DeviceMemory;
}  // namespace internal

enum class DeviceKind : uint8_t { kCpu, kCuda };

// Devices last as long as the process and belong to no context, so a tensor may outlive the
// context that made it. Two devices are the same exactly when their addresses are.
class Device {
 public:
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;

  // Such as "CPU:0".
  virtual absl::string_view name() const = 0;

  virtual DeviceKind kind() const = 0;

 private:
  friend class internal::DeviceMemory;

  constexpr Device() = default;
  ~Device() = default;
};

// The host: "CPU:0".
const Device& CpuDevice();

}  // namespace backtape

#endif  // BACKTAPE_C_CORE_DEVICE_H_
