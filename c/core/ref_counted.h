// Intrusive reference counts, and the smart pointer that manages them.

#ifndef BACKTAPE_C_CORE_REF_COUNTED_H_
#define BACKTAPE_C_CORE_REF_COUNTED_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>

#if __has_include(<sys/single_threaded.h>)
#include <sys/single_threaded.h>
#endif

namespace backtape {
namespace internal {

// Whether the process is known to have no other thread.
inline bool IsOnlyThread() {
#if __has_include(<sys/single_threaded.h>)
  return __libc_single_threaded != 0;
#else
  return false;
#endif
}

// Starts at one. Thread-safe. Like std::shared_ptr, it spares a process of one thread the locked
// instructions, which are a good part of a small op's time.
class RefCount {
 public:
  void Increment() { Add(1, std::memory_order_relaxed); }

  // True when the last reference went. A sole owner cannot race, and skips the atomic write.
  bool Decrement() { return IsOne() || Add(-1, std::memory_order_acq_rel) == 1; }

  bool IsOne() const { return count_.load(std::memory_order_acquire) == 1; }

 private:
  // Returns the count before.
  [[gnu::always_inline]] int64_t Add(int64_t change, std::memory_order order) {
    if (!IsOnlyThread()) return count_.fetch_add(change, order);
    const int64_t before = count_.load(std::memory_order_relaxed);
    count_.store(before + change, std::memory_order_relaxed);
    return before;
  }

  std::atomic<int64_t> count_{1};
};

}  // namespace internal

// Owns one reference to an object that has `Ref()` and `Unref()`, or is null.
template <typename T>
class RefPtr {
 public:
  RefPtr() = default;
  RefPtr(std::nullptr_t) {}  // NOLINT(google-explicit-constructor)

  // Takes over a reference that the caller owns.
  static RefPtr Adopt(T* object) {
    RefPtr result;
    result.object_ = object;
    return result;
  }

  // Adds a reference to an object that the caller has borrowed.
  static RefPtr Share(T* object) {
    if (object != nullptr) object->Ref();
    return Adopt(object);
  }

  RefPtr(const RefPtr& other) : RefPtr(Share(other.object_)) {}
  RefPtr(RefPtr&& other) noexcept : object_(other.release()) {}
  template <typename Derived>
    requires std::is_base_of_v<T, Derived>
  RefPtr(RefPtr<Derived> other)
      : object_(other.release()) {}  // NOLINT(google-explicit-constructor)

  RefPtr& operator=(RefPtr other) noexcept {
    std::swap(object_, other.object_);
    return *this;
  }

  ~RefPtr() {
    if (object_ != nullptr) object_->Unref();
  }

  T* get() const { return object_; }
  T& operator*() const { return *object_; }
  T* operator->() const { return object_; }
  explicit operator bool() const { return object_ != nullptr; }

  // Hands the reference to the caller.
  [[nodiscard]] T* release() { return std::exchange(object_, nullptr); }

 private:
  T* object_ = nullptr;
};

}  // namespace backtape

#endif  // BACKTAPE_C_CORE_REF_COUNTED_H_
