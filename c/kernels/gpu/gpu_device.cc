#include "c/kernels/gpu/gpu_device.h"

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <new>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "c/core/host_allocator.h"
#include "c/core/status_macros.h"

namespace backtape::internal {
namespace {

class GpuBuffer final : public Buffer, public Pooled {
 public:
  // Allocating here, after the object, leaves nothing to leak if `new` throws.
  GpuBuffer(const GpuDevice& device, size_t bytes)
      : Buffer(bytes > 0 ? device.runtime().Allocate(bytes) : nullptr),
        device_(device),
        bytes_(bytes) {
    if (data() != nullptr) device_.byte_count().Add(static_cast<int64_t>(bytes_));
  }

 private:
  void Destroy() override {
    if (data() != nullptr) {
      device_.byte_count().Add(-static_cast<int64_t>(bytes_));
      device_.runtime().Free(data(), bytes_);
    }
    delete this;
  }

  const GpuDevice& device_;
  size_t bytes_;
};

class BorrowedGpuBuffer final : public Buffer, public Pooled {
 public:
  BorrowedGpuBuffer(GpuRuntime& runtime, const void* data, void (*release)(void*), void* context)
      : Buffer(const_cast<void*>(data)), runtime_(runtime), release_(release), context_(context) {
    MarkReadOnly();
  }

 private:
  void Destroy() override {
    // The owner knows nothing of this stream, and may reuse the memory at once. An error here is
    // one that the device goes on returning.
    CatchOutOfMemory([&] { return runtime_.Synchronize(); }).IgnoreError();
    if (release_ != nullptr) release_(context_);
    delete this;
  }

  GpuRuntime& runtime_;
  void (*release_)(void*);
  void* context_;
};

}  // namespace

GpuDevice::GpuDevice(int ordinal, std::unique_ptr<GpuRuntime> runtime)
    : ordinal_(ordinal), name_(absl::StrCat("GPU:", ordinal)), runtime_(std::move(runtime)) {}

absl::Status GpuDevice::Start() {
  BACKTAPE_RETURN_IF_ERROR(runtime_->Start());
  error_flag_ = static_cast<ErrorFlag*>(runtime_->Allocate(sizeof(ErrorFlag)));
  if (error_flag_ == nullptr) return absl::ResourceExhaustedError("it has no free memory");
  return ClearErrorFlag();
}

absl::Status GpuDevice::ClearErrorFlag() const {
  const ErrorFlag clear{};
  return runtime_->CopyToDevice(&clear, sizeof(clear), error_flag_);
}

RefPtr<Buffer> GpuDevice::Borrow(const void* data, void (*release)(void*), void* context) const {
  return RefPtr<Buffer>::Adopt(new BorrowedGpuBuffer(*runtime_, data, release, context));
}

void GpuDevice::ReleaseExport(RefPtr<Buffer> buffer) const noexcept {
  // Destroyed after the lock is released, since the release of an import runs its owner's code.
  std::vector<RefPtr<Buffer>> released;
  const std::scoped_lock lock(exports_mutex_);
  if (CatchOutOfMemory([&] { return runtime_->OrderAfterAllStreams(); }).ok()) {
    return released.swap(held_exports_);
  }
  try {
    held_exports_.push_back(std::move(buffer));
  } catch (const std::bad_alloc&) {
    // Losing the buffer is better than overwriting it under its reader.
    static_cast<void>(buffer.release());
  }
}

RefPtr<Buffer> GpuDevice::Allocate(size_t bytes) const {
  auto buffer = RefPtr<Buffer>::Adopt(new GpuBuffer(*this, bytes));
  if (bytes > 0 && buffer->data() == nullptr) return nullptr;
  return buffer;
}

absl::Status GpuDevice::CopyToHost(const Buffer& from, size_t bytes, void* to) const {
  if (bytes > 0) BACKTAPE_RETURN_IF_ERROR(runtime_->CopyToHost(from.data(), bytes, to));
  return Synchronize();
}

absl::Status GpuDevice::CopyFromHost(const void* from, size_t bytes, Buffer& to) const {
  return bytes > 0 ? runtime_->CopyToDevice(from, bytes, to.data()) : absl::OkStatus();
}

absl::Status GpuDevice::Copy(const Buffer& from, size_t bytes, Buffer& to) const {
  return bytes > 0 ? runtime_->CopyOnDevice(from.data(), bytes, to.data()) : absl::OkStatus();
}

absl::Status GpuDevice::Synchronize() const {
  const std::scoped_lock lock(flag_mutex_);
  ErrorFlag flag{};
  // Even after a failure there is a wait, so that no queued copy outlives its destination.
  absl::Status status = runtime_->CopyToHost(error_flag_, sizeof(flag), &flag);
  status.Update(runtime_->Synchronize());
  if (!status.ok()) return WithPrefix(name_, status);
  if (flag.raised == 0) return absl::OkStatus();
  // In this order, so that the error is not lost if there is no memory for its message.
  absl::Status error = WithPrefix(flag.input.op->name(), DescribeError(flag));
  BACKTAPE_RETURN_IF_ERROR(ClearErrorFlag());
  return error;
}

}  // namespace backtape::internal
