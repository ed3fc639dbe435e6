// The memory behind tensors, and the side of a device that provides it.

#ifndef BACKTAPE_C_CORE_BUFFER_H_
#define BACKTAPE_C_CORE_BUFFER_H_

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "absl/status/status.h"
#include "c/core/device.h"
#include "c/core/ref_counted.h"

namespace backtape::internal {

class Buffer;

// Every Device is one of these. Thread-safe.
class DeviceMemory : public Device {
 public:
  // Uninitialised memory, or null when it has run out.
  virtual RefPtr<Buffer> Allocate(size_t bytes) const = 0;

  // Copies the first `bytes` of a buffer of this device, once all work that writes it is done.
  virtual absl::Status CopyToHost(const Buffer& from, size_t bytes, void* to) const = 0;

  // Copies host memory, which may change as soon as this returns, to the start of a buffer.
  virtual absl::Status CopyFromHost(const void* from, size_t bytes, Buffer& to) const = 0;

  // Copies the first `bytes` between two buffers of this device.
  virtual absl::Status Copy(const Buffer& from, size_t bytes, Buffer& to) const = 0;

  // Waits for all queued work. Like `CopyToHost`, it returns the error of an op that has failed
  // since the last wait.
  virtual absl::Status Synchronize() const = 0;

  // Gives the system the memory that the device keeps for reuse.
  virtual void ReleasePooledMemory() const {}

 protected:
  ~DeviceMemory() = default;
};

inline const DeviceMemory& MemoryOf(const Device& device) {
  return static_cast<const DeviceMemory&>(device);
}

// Reference-counted memory on one device. Tensors share a buffer when one is a view of the other,
// and a variable shares its buffer with its snapshots.
class Buffer {
 public:
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;

  void Ref() { references_.Increment(); }
  void Unref() {
    if (references_.Decrement()) Destroy();
  }

  void* data() const { return data_; }

  // Whether the holder of a reference may overwrite the contents unobserved.
  bool IsExclusive() const {
    return references_.IsOne() && !read_only_.load(std::memory_order_relaxed);
  }

  // For memory that is borrowed from the user or shown to them: it is never written again.
  void MarkReadOnly() { read_only_.store(true, std::memory_order_relaxed); }

  // Code outside the library can write memory that it has lent or been lent, whatever it promised.
  // That must not change a variable. So a buffer serves either variables or outsiders, whichever
  // claims it first, and the other side gets false and makes a copy.
  bool ClaimForVariables() { return Claim(Holder::kVariables); }
  bool ClaimForOutsiders() { return Claim(Holder::kOutsiders); }

 protected:
  explicit Buffer(void* data) : data_(data) {}
  ~Buffer() = default;

 private:
  enum class Holder : uint8_t { kUnclaimed, kVariables, kOutsiders };

  bool Claim(Holder claimant) {
    Holder holder = holder_.load(std::memory_order_relaxed);
    if (holder == Holder::kUnclaimed && holder_.compare_exchange_strong(holder, claimant)) {
      return true;
    }
    return holder == claimant;
  }

  // Frees the memory and the object itself.
  virtual void Destroy() = 0;

  RefCount references_;
  void* data_;
  std::atomic<bool> read_only_{false};
  std::atomic<Holder> holder_{Holder::kUnclaimed};
};

// Wraps the user's host memory, which is never written. `release(context)`, if not null, runs once
// when the last tensor that uses it goes, on whichever thread that happens. If this throws
// std::bad_alloc, it has not run.
RefPtr<Buffer> BorrowHostBuffer(const void* data, void (*release)(void* context), void* context);

}  // namespace backtape::internal

#endif  // BACKTAPE_C_CORE_BUFFER_H_
