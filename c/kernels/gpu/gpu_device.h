// A GPU as a place for tensors: its buffers, and the error flag that every wait looks at.

#ifndef BACKTAPE_C_KERNELS_GPU_GPU_DEVICE_H_
#define BACKTAPE_C_KERNELS_GPU_GPU_DEVICE_H_

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "c/core/buffer.h"
#include "c/core/byte_count.h"
#include "c/core/fork.h"
#include "c/kernels/device/error_flag.h"
#include "c/kernels/device/gpu_runtime.h"

namespace backtape::internal {

// Thread-safe once started. It must outlive its buffers.
class GpuDevice final : public DeviceMemory {
 public:
  GpuDevice(int ordinal, std::unique_ptr<GpuRuntime> runtime);

  // Null for a device of any other kind.
  static const GpuDevice* Of(const Device& device) {
    return device.kind() == DeviceKind::kCuda ? static_cast<const GpuDevice*>(&device) : nullptr;
  }

  // Comes once, before any use of its memory.
  absl::Status Start();

  int ordinal() const { return ordinal_; }
  GpuRuntime& runtime() const { return *runtime_; }
  ErrorFlag* error_flag() const { return error_flag_; }
  SharedByteCount& byte_count() const { return byte_count_; }

  // As `BorrowHostBuffer`, for this device's memory. The release waits for queued work.
  RefPtr<Buffer> Borrow(const void* data, void (*release)(void* context), void* context) const;

  // Drops a reference that another library has had, whose reads may still be queued on any stream.
  // If the buffer's reuse cannot be made to wait for those, it is held until a later call can.
  void ReleaseExport(RefPtr<Buffer> buffer) const noexcept;

  absl::string_view name() const override { return name_; }
  DeviceKind kind() const override { return DeviceKind::kCuda; }
  RefPtr<Buffer> Allocate(size_t bytes) const override;
  absl::Status CopyToHost(const Buffer& from, size_t bytes, void* to) const override;
  absl::Status CopyFromHost(const void* from, size_t bytes, Buffer& to) const override;
  absl::Status Copy(const Buffer& from, size_t bytes, Buffer& to) const override;
  absl::Status Synchronize() const override;
  void ReleasePooledMemory() const override { runtime_->ReleasePooledMemory(); }

 private:
  absl::Status ClearErrorFlag() const;

  const int ordinal_;
  const std::string name_;
  const std::unique_ptr<GpuRuntime> runtime_;
  ErrorFlag* error_flag_ = nullptr;
  // Held from reading the flag to clearing it, so that each error is returned once. A fork
  // should not have to wait for the device, which the child cannot use anyway.
  mutable AbandonableMutex flag_mutex_;
  mutable ForkSafeMutex exports_mutex_;
  mutable std::vector<RefPtr<Buffer>> held_exports_;
  mutable SharedByteCount byte_count_;
};

}  // namespace backtape::internal

#endif  // BACKTAPE_C_KERNELS_GPU_GPU_DEVICE_H_
