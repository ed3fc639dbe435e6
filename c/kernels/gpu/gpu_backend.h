// One GPU's kernels, for one runtime.

#ifndef BACKTAPE_C_KERNELS_GPU_GPU_BACKEND_H_
#define BACKTAPE_C_KERNELS_GPU_GPU_BACKEND_H_

#include <atomic>
#include <cstdint>
#include <memory>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "c/eager/op_registry.h"
#include "c/kernels/device/portable_backend.h"
#include "c/kernels/gpu/gpu_device.h"
#include "c/kernels/gpu/gpu_options.h"

namespace backtape::internal {

// Thread-safe.
class GpuBackend final : public PortableBackend {
 public:
  // With a kernel for each standard op in `ops`. `device` has been started, and it and `options`
  // outlive the backend.
  static absl::StatusOr<std::unique_ptr<GpuBackend>> Create(const OpRegistry& ops,
                                                            const GpuDevice& device,
                                                            const std::atomic<GpuOptions>& options);

  absl::Status Launch(const KernelLaunch& launch) override { return gpu()->Launch(launch); }
  absl::Status Gemm(const BatchedGemm& gemm) override;
  GpuRuntime* gpu() const override { return &device_.runtime(); }
  ErrorFlag* error_flag() const override { return device_.error_flag(); }
  bool allows_atomics() const override { return options_.load().allow_atomics; }

 private:
  GpuBackend(const GpuDevice& device, const std::atomic<GpuOptions>& options)
      : PortableBackend(device), device_(device), options_(options) {}

  const GpuDevice& device_;
  const std::atomic<GpuOptions>& options_;
};

// cuBLAS takes its sizes as ints, but is known to fail at the top of their range.
inline constexpr int64_t kLargestCublasSize = int64_t{1} << 30;

// Runs `gemm`, no size of which is zero, as calls whose every size and leading dimension is at most
// `limit`.
absl::Status RunGemm(GpuRuntime& runtime, const BatchedGemm& gemm, bool allow_tf32,
                     int64_t limit = kLargestCublasSize);

}  // namespace backtape::internal

#endif  // BACKTAPE_C_KERNELS_GPU_GPU_BACKEND_H_
