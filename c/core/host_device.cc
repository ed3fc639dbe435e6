// The CPU as a device, and its two kinds of buffer.

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <new>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "c/core/buffer.h"
#include "c/core/byte_count.h"
#include "c/core/device.h"
#include "c/core/host_allocator.h"
#include "c/core/ref_counted.h"

namespace backtape {
namespace internal {
namespace {

// A program whose tensors are all small never reaches the shared pool, which looks at the clock by
// itself. So one buffer in 64 does that too.
constexpr int kBuffersPerSweep = 64;
constinit thread_local int buffers_until_sweep = 1;

// One pooled block: this object, then the data.
class HostBuffer final : public Buffer {
 public:
  static RefPtr<Buffer> Allocate(size_t bytes) {
    if (--buffers_until_sweep == 0) [[unlikely]] {
      buffers_until_sweep = kBuffersPerSweep;
      ReleaseIdleHostMemory();
    }
    const size_t block_bytes = kHostAlignment + bytes;
    void* block = TryAllocateHost(block_bytes);
    if (block == nullptr) return nullptr;
    HostByteCount::Allocated(static_cast<int64_t>(bytes));
    return RefPtr<Buffer>::Adopt(new (block) HostBuffer(block, block_bytes));
  }

 private:
  HostBuffer(void* block, size_t block_bytes)
      : Buffer(static_cast<char*>(block) + kHostAlignment), block_bytes_(block_bytes) {}

  void Destroy() override {
    HostByteCount::Freed(static_cast<int64_t>(block_bytes_ - kHostAlignment));
    FreeHost(this, block_bytes_);
  }

  size_t block_bytes_;
};
static_assert(sizeof(HostBuffer) <= kHostAlignment);

class BorrowedBuffer final : public Buffer, public Pooled {
 public:
  BorrowedBuffer(const void* data, void (*release)(void*), void* context)
      : Buffer(const_cast<void*>(data)), release_(release), context_(context) {
    MarkReadOnly();
    ClaimForOutsiders();
  }

 private:
  void Destroy() override {
    if (release_ != nullptr) release_(context_);
    delete this;
  }

  void (*release_)(void*);
  void* context_;
};

class HostDevice final : public DeviceMemory {
 public:
  absl::string_view name() const override { return "CPU:0"; }
  DeviceKind kind() const override { return DeviceKind::kCpu; }

  RefPtr<Buffer> Allocate(size_t bytes) const override { return HostBuffer::Allocate(bytes); }

  absl::Status CopyToHost(const Buffer& from, size_t bytes, void* to) const override {
    if (bytes > 0) std::memcpy(to, from.data(), bytes);
    return absl::OkStatus();
  }

  absl::Status CopyFromHost(const void* from, size_t bytes, Buffer& to) const override {
    if (bytes > 0) std::memcpy(to.data(), from, bytes);
    return absl::OkStatus();
  }

  absl::Status Synchronize() const override { return absl::OkStatus(); }

  void ReleasePooledMemory() const override { ReleasePooledHostMemory(); }

  absl::Status Copy(const Buffer& from, size_t bytes, Buffer& to) const override {
    return CopyToHost(from, bytes, to.data());
  }
};

constinit const HostDevice kHostDevice;

}  // namespace

RefPtr<Buffer> BorrowHostBuffer(const void* data, void (*release)(void* context), void* context) {
  return RefPtr<Buffer>::Adopt(new BorrowedBuffer(data, release, context));
}

}  // namespace internal

const Device& CpuDevice() { return internal::kHostDevice; }

}  // namespace backtape
