#include "c/runtime/gpus.h"

#include <memory>
#include <utility>

#include "absl/strings/str_cat.h"
#include "c/core/status_macros.h"
#include "c/runtime/devices.h"

namespace backtape::internal {

absl::StatusOr<const Device*> GpuBackends::Default() { return DefaultDevice(); }

absl::StatusOr<const Device*> GpuBackends::Find(absl::string_view name) { return FindDevice(name); }

absl::StatusOr<Backend*> GpuBackends::BackendOf(const Device& device) {
  if (device.kind() != DeviceKind::kCuda) {
    return absl::UnimplementedError(absl::StrCat("there are no kernels for ", device.name()));
  }
  const GpuDevice& gpu = *GpuDevice::Of(device);
  if (backends_.Find(gpu.ordinal()) == nullptr) [[unlikely]] {
    BACKTAPE_ASSIGN_OR_RETURN(std::unique_ptr<GpuBackend> backend,
                              GpuBackend::Create(ops_, gpu, options_));
    // Another thread may have been first.
    backends_.Insert(gpu.ordinal(), std::move(backend));
  }
  return backends_.Find(gpu.ordinal())->get();
}

}  // namespace backtape::internal
