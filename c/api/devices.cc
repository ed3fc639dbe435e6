// The device list, device scopes, and the GPUs' settings and streams.

#include "c/runtime/devices.h"

#include <cstdint>

#include "absl/status/status.h"
#include "c/api/context.h"
#include "c/api/conversions.h"
#include "c/api/status.h"
#include "c/c_api.h"
#include "c/core/device.h"
#include "c/core/status_macros.h"
#include "c/eager/placing_context.h"
#include "c/kernels/gpu/cuda/cublas_search.h"
#include "c/kernels/gpu/gpu_device.h"
#include "c/runtime/memory_info.h"

namespace backtape::internal {
namespace {

// Null if there is no such entry, or no memory for the list.
const DeviceInfo* Entry(const BT_Context* context, int64_t index) {
  if (context == nullptr) return nullptr;
  const absl::StatusOr<absl::Span<const DeviceInfo>> devices = ListDevices();
  return devices.ok() && index >= 0 && index < std::ssize(*devices) ? &(*devices)[index] : nullptr;
}

absl::StatusOr<GpuRuntime*> FindGpuRuntime(const char* name) {
  BACKTAPE_ASSIGN_OR_RETURN(const Device* device, FindDevice(name));
  const GpuDevice* gpu = GpuDevice::Of(*device);
  if (gpu == nullptr) return InvalidArgument(name, " has no streams");
  return &gpu->runtime();
}

class CDeviceScope final : public BT_Context {
 public:
  CDeviceScope(BT_Context& parent, const Device& device)
      : BT_Context(parent), placement_(&parent, device) {
    set_target(&placement_);
  }

 private:
  void Route() override { placement_.set_parent(parent()); }

  PlacingContext placement_;
};

}  // namespace

extern "C" {

int64_t BT_ContextNumDevices(const BT_Context* context) {
  if (context == nullptr) return 0;
  const absl::StatusOr<absl::Span<const DeviceInfo>> devices = ListDevices();
  return devices.ok() ? std::ssize(*devices) : 0;
}

const char* BT_ContextDeviceName(const BT_Context* context, int64_t index) {
  const DeviceInfo* device = Entry(context, index);
  return device != nullptr ? device->name.c_str() : nullptr;
}

const char* BT_ContextDeviceProblem(const BT_Context* context, int64_t index) {
  const DeviceInfo* device = Entry(context, index);
  return device != nullptr && !device->status.ok() ? CString(device->status.message()) : nullptr;
}

const char* BT_ContextDevice(const BT_Context* context) {
  const char* name = nullptr;
  if (context == nullptr) return name;
  BT_ReleaseStatus(Guard([&] {
    BACKTAPE_ASSIGN_OR_RETURN(const Device* device, context->device());
    name = CString(device->name());
    return absl::OkStatus();
  }));
  return name;
}

BT_Status* BT_NewDeviceScope(BT_Context* parent, const char* device, BT_Context** scope) {
  Clear(scope);
  BACKTAPE_REQUIRE(parent);
  BACKTAPE_REQUIRE(device);
  BACKTAPE_REQUIRE(scope);
  return Guard([&] {
    BACKTAPE_ASSIGN_OR_RETURN(const Device* found, FindDevice(device));
    BACKTAPE_RETURN_IF_ERROR(parent->CheckRoomForChild());
    *scope = new CDeviceScope(*parent, *found);
    return absl::OkStatus();
  });
}

BT_Status* BT_DeviceSynchronize(const char* device) {
  BACKTAPE_REQUIRE(device);
  return Guard([&] {
    BACKTAPE_ASSIGN_OR_RETURN(const Device* found, FindDevice(device));
    return Synchronize(*found);
  });
}

BT_Status* BT_DeviceMemoryInfo(const char* device, int64_t* current, int64_t* peak) {
  Clear(current);
  Clear(peak);
  BACKTAPE_REQUIRE(device);
  BACKTAPE_REQUIRE(current);
  BACKTAPE_REQUIRE(peak);
  return Guard([&] {
    BACKTAPE_ASSIGN_OR_RETURN(const Device* found, FindDevice(device));
    const MemoryInfo info = GetMemoryInfo(*found);
    *current = info.current;
    *peak = info.peak;
    return absl::OkStatus();
  });
}

BT_Status* BT_DeviceResetPeakMemory(const char* device) {
  BACKTAPE_REQUIRE(device);
  return Guard([&] {
    BACKTAPE_ASSIGN_OR_RETURN(const Device* found, FindDevice(device));
    ResetPeakMemory(*found);
    return absl::OkStatus();
  });
}

BT_Status* BT_DeviceReleasePooledMemory(const char* device) {
  BACKTAPE_REQUIRE(device);
  return Guard([&] {
    BACKTAPE_ASSIGN_OR_RETURN(const Device* found, FindDevice(device));
    ReleasePooledMemory(*found);
    return absl::OkStatus();
  });
}

BT_Status* BT_AddCublasFolder(const char* folder) {
  BACKTAPE_REQUIRE(folder);
  return Guard([&] {
    if (*folder == '\0') return InvalidArgument("`folder` is empty");
    AddCublasFolder(folder);
    return absl::OkStatus();
  });
}

BT_Status* BT_ContextSetGpuFlags(BT_Context* context, uint32_t flags) {
  BACKTAPE_REQUIRE(context);
  BACKTAPE_REQUIRE_FLAGS(flags, BT_GPU_ALLOW_TF32 | BT_GPU_ALLOW_ATOMICS);
  context->runtime()->SetGpuOptions({.allow_tf32 = (flags & BT_GPU_ALLOW_TF32) != 0,
                                     .allow_atomics = (flags & BT_GPU_ALLOW_ATOMICS) != 0});
  return nullptr;
}

uint32_t BT_ContextGpuFlags(const BT_Context* context) {
  if (context == nullptr) return 0;
  const GpuOptions options = context->runtime()->gpu_options();
  return (options.allow_tf32 ? BT_GPU_ALLOW_TF32 : 0) |
         (options.allow_atomics ? BT_GPU_ALLOW_ATOMICS : 0);
}

BT_Status* BT_DeviceStream(const char* device, int64_t* stream) {
  Clear(stream);
  BACKTAPE_REQUIRE(device);
  BACKTAPE_REQUIRE(stream);
  return Guard([&] {
    BACKTAPE_ASSIGN_OR_RETURN(const GpuRuntime* runtime, FindGpuRuntime(device));
    *stream = runtime->stream();
    return absl::OkStatus();
  });
}

BT_Status* BT_DeviceOrderStream(const char* device, int64_t stream) {
  BACKTAPE_REQUIRE(device);
  return Guard([&] {
    BACKTAPE_ASSIGN_OR_RETURN(GpuRuntime* const runtime, FindGpuRuntime(device));
    if (stream < 1) return InvalidArgument("`stream` is ", stream, ", which is no stream");
    return runtime->OrderBefore(stream);
  });
}

}  // extern "C"
}  // namespace backtape::internal
