// What every context knows about a tensor.

#ifndef BACKTAPE_C_EAGER_ABSTRACT_TENSOR_HANDLE_H_
#define BACKTAPE_C_EAGER_ABSTRACT_TENSOR_HANDLE_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

#include "absl/status/status.h"
#include "c/core/device.h"
#include "c/core/dtype.h"
#include "c/core/host_allocator.h"
#include "c/core/ref_counted.h"
#include "c/core/shape.h"

namespace backtape {

class AbstractTensorHandle;

namespace internal {

// Lets the library tell its own handles apart without RTTI.
enum class HandleKind : uint8_t {
  // These two have a buffer with all their elements.
  kDense,
  kVariable,
  kRowSparse,
  kDeferred,
  kTraced,
  kFunction,
  kForeign,
};

// Whether such a handle is a value that the eager context has computed.
constexpr bool IsComputed(HandleKind kind) {
  return kind == HandleKind::kDense || kind == HandleKind::kRowSparse;
}

// See following.h.
class Following;
struct Departures;

// Learns when handles die, on whichever thread drops the last reference.
class DeathObserver {
 public:
  virtual ~DeathObserver() = default;
  virtual void OnDeath(uint64_t id) noexcept = 0;
};

// Has `observer` told once when `handle` dies, unless the observer is gone by then. Thread-safe.
void ObserveDeath(AbstractTensorHandle& handle, std::weak_ptr<DeathObserver> observer);

// For leak checks. Counting starts before the first handle is made, and costs nothing until then.
void StartCountingHandles();
int64_t LiveHandleCount();

// Issues ids, and counts handles.
class HandleLedger {
 public:
  // Returns the new handle's id.
  static uint64_t Enter() {
    Count(1);
    if (next_id_ % kIdsPerBlock == 0) [[unlikely]] {
      next_id_ = next_block_.fetch_add(kIdsPerBlock, std::memory_order_relaxed);
    }
    return next_id_++;
  }
  static void Leave() { Count(-1); }

 private:
  friend void StartCountingHandles();
  friend int64_t LiveHandleCount();

  // Each thread takes ids from the counter a block at a time, which spares each handle an atomic.
  static constexpr uint64_t kIdsPerBlock = uint64_t{1} << 16;

  static void Count(int64_t change) {
    if (counting_) [[unlikely]] {
      live_.fetch_add(change, std::memory_order_relaxed);
    }
  }

  static constinit thread_local uint64_t next_id_;
  static std::atomic<uint64_t> next_block_;
  static bool counting_;
  static std::atomic<int64_t> live_;
};

}  // namespace internal

// An immutable, row-major tensor. It carries no graph: a tape knows it only by its id.
//
// A handle starts with one reference and dies with its last. It belongs to no context, and all of
// it may be used from any thread. Most code holds one through `Tensor` or `HandlePtr`.
class AbstractTensorHandle : public internal::Pooled {
 public:
  AbstractTensorHandle(const AbstractTensorHandle&) = delete;
  AbstractTensorHandle& operator=(const AbstractTensorHandle&) = delete;

  void Ref() { references_.Increment(); }
  void Unref() {
    if (references_.Decrement()) delete this;
  }
  bool HasOneRef() const { return references_.IsOne(); }

  // Never zero, and never used again in this process.
  uint64_t id() const { return id_; }

  DType dtype() const { return dtype_; }
  const Shape& shape() const { return shape_; }
  int rank() const { return static_cast<int>(shape_.size()); }
  int64_t num_elements() const { return num_elements_; }
  size_t num_bytes() const { return num_elements_ * DTypeSize(dtype_); }
  const Device& device() const { return *device_; }

  // Writes the `num_bytes()` of the value to `destination`.
  virtual absl::Status CopyToHost(void* destination) const = 0;

  // Such as "float32[2, 3]".
  std::string TypeString() const;

  internal::HandleKind kind() const { return kind_; }

 protected:
  // `shape` must be within the limits on rank and size.
  AbstractTensorHandle(DType dtype, const Shape& shape, const Device& device,
                       internal::HandleKind kind = internal::HandleKind::kForeign)
      : num_elements_(internal::NumElements(shape)),
        device_(&device),
        dtype_(dtype),
        kind_(kind),
        shape_(shape) {
    // Last, since copying the shape may throw.
    id_ = internal::HandleLedger::Enter();
  }
  virtual ~AbstractTensorHandle() {
    internal::HandleLedger::Leave();
    if (observers_.load(std::memory_order_acquire) != nullptr || departures_ != nullptr)
        [[unlikely]] {
      ReleaseAttachments();
    }
  }

 private:
  friend void internal::ObserveDeath(AbstractTensorHandle&, std::weak_ptr<internal::DeathObserver>);
  friend class internal::Following;
  struct ObserverLink;

  // Notifies the observers, and deletes the departures.
  void ReleaseAttachments() noexcept;

  internal::RefCount references_;
  uint64_t id_;
  int64_t num_elements_;
  const Device* device_;
  std::atomic<ObserverLink*> observers_{nullptr};
  // These two belong to `Following`.
  internal::Departures* departures_ = nullptr;
  mutable std::atomic<uint32_t> follow_mark_{0};
  DType dtype_;
  internal::HandleKind kind_;
  Shape shape_;
};

using HandlePtr = RefPtr<AbstractTensorHandle>;

}  // namespace backtape

#endif  // BACKTAPE_C_EAGER_ABSTRACT_TENSOR_HANDLE_H_
