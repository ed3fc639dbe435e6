// Pooled host memory, so that a steady training step does not call malloc.
//
// Small blocks are cached per thread and large ones in one shared pool. Both are bounded, and any
// thread may free any block at any time, during its own exit too. What has been idle for ten
// seconds goes back to the system. Sanitized builds use no pool, so that the sanitizer sees every
// block.

#ifndef BACKTAPE_C_CORE_HOST_ALLOCATOR_H_
#define BACKTAPE_C_CORE_HOST_ALLOCATOR_H_

#include <cstddef>
#include <vector>

#include "c/core/thread_cache.h"

namespace backtape::internal {

// What the functions below do when this thread's cache cannot serve them.
void* AllocatePastThreadCache(size_t bytes) noexcept;
void FreePastThreadCache(void* block, size_t bytes) noexcept;
[[noreturn]] void ThrowBadAlloc();

// A block that is aligned to `kHostAlignment`, or null when memory has run out.
inline void* TryAllocateHost(size_t bytes) noexcept {
  void* block = thread_cache.Take(bytes);
  return block != nullptr ? block : AllocatePastThreadCache(bytes);
}

// Likewise, but throws std::bad_alloc.
inline void* AllocateHost(size_t bytes) {
  void* block = TryAllocateHost(bytes);
  if (block == nullptr) ThrowBadAlloc();
  return block;
}

// `bytes` is what the block was allocated with.
inline void FreeHost(void* block, size_t bytes) noexcept {
  if (!thread_cache.Keep(block, bytes)) FreePastThreadCache(block, bytes);
}

// Gives the system what has been idle for too long, in the shared pool and in this thread's cache.
// It reads the clock, so call it now and then.
void ReleaseIdleHostMemory() noexcept;

// Gives the system all that those two hold.
void ReleasePooledHostMemory() noexcept;

// A base class that makes `new` and `delete` use the pool.
class Pooled {
 public:
  // NOLINTNEXTLINE(misc-new-delete-overloads): the sized delete is its partner.
  static void* operator new(size_t bytes) { return AllocateHost(bytes); }
  static void operator delete(void* block, size_t bytes) { FreeHost(block, bytes); }
};

// Makes a standard container use the pool.
template <typename T>
struct PoolAllocator {
  using value_type = T;

  PoolAllocator() = default;
  template <typename U>
  PoolAllocator(const PoolAllocator<U>& /*other*/) {}  // NOLINT(google-explicit-constructor)

  // NOLINTBEGIN(bugprone-sizeof-expression): T may be a pointer.
  T* allocate(size_t count) { return static_cast<T*>(AllocateHost(count * sizeof(T))); }
  void deallocate(T* block, size_t count) { FreeHost(block, count * sizeof(T)); }
  // NOLINTEND(bugprone-sizeof-expression)

  friend bool operator==(const PoolAllocator&, const PoolAllocator&) = default;
};

template <typename T>
using PooledVector = std::vector<T, PoolAllocator<T>>;

// Uninitialised working memory for a kernel. Throws std::bad_alloc.
template <typename T>
class Scratch {
 public:
  explicit Scratch(size_t count)
      : bytes_(count * sizeof(T)), data_(static_cast<T*>(AllocateHost(bytes_))) {}
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() { FreeHost(data_, bytes_); }

  T* data() const { return data_; }

 private:
  size_t bytes_;
  T* data_;
};

}  // namespace backtape::internal

#endif  // BACKTAPE_C_CORE_HOST_ALLOCATOR_H_
