// The GPUs behind devices.h, and a runtime's backends for them.

#ifndef BACKTAPE_C_RUNTIME_GPUS_H_
#define BACKTAPE_C_RUNTIME_GPUS_H_

#include <atomic>
#include <memory>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "c/eager/op_map.h"
#include "c/eager/op_registry.h"
#include "c/eager/placement.h"
#include "c/kernels/gpu/gpu_backend.h"
#include "c/kernels/gpu/gpu_device.h"
#include "c/kernels/gpu/gpu_options.h"

namespace backtape::internal {

// The value of BACKTAPE_DEVICE with which a test build asks for its simulated GPUs. It stands for
// "GPU:0" once `ReplaceGpus` has been called.
inline constexpr absl::string_view kSimulatedDevice = "SIMULATED";

// Has the process take its GPUs from `open` and not from CUDA. An error once it has looked for any.
absl::Status ReplaceGpus(absl::StatusOr<GpuRuntimes> (*open)());

// The process's devices, with a backend for each GPU that gets used.
class GpuBackends final : public DeviceSet {
 public:
  // `ops` must outlive it.
  explicit GpuBackends(const OpRegistry& ops) : ops_(ops) {}

  GpuOptions options() const { return options_.load(); }
  void set_options(GpuOptions options) { options_.store(options); }

  absl::StatusOr<const Device*> Default() override;
  absl::StatusOr<const Device*> Find(absl::string_view name) override;
  absl::StatusOr<Backend*> BackendOf(const Device& device) override;

 private:
  const OpRegistry& ops_;
  std::atomic<GpuOptions> options_;
  // By ordinal.
  OpMap<std::unique_ptr<GpuBackend>> backends_;
};

}  // namespace backtape::internal

#endif  // BACKTAPE_C_RUNTIME_GPUS_H_
