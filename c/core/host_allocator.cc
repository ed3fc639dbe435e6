#include "c/core/host_allocator.h"

#include <pthread.h>
#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <mutex>
#include <new>
#include <utility>

#include "absl/base/config.h"

namespace backtape::internal {
namespace {

#if defined(ABSL_HAVE_ADDRESS_SANITIZER) || defined(ABSL_HAVE_THREAD_SANITIZER)
constexpr bool kUsePools = false;
#else
constexpr bool kUsePools = true;
#endif

constexpr size_t kLargestSmallBlock = 1024;
constexpr size_t kLargestBlock = size_t{1} << 62;
constexpr size_t kThreadCacheBytes = size_t{8} << 20;
constexpr size_t kHugePageBytes = size_t{2} << 20;

void* AllocateFromSystem(size_t bytes) {
  const bool huge = kUsePools && bytes >= kHugePageBytes;
  void* block = nullptr;
  if (posix_memalign(&block, huge ? kHugePageBytes : kHostAlignment, bytes) != 0) return nullptr;
  // Only a hint: huge pages save page faults and TLB misses where the system grants them.
  if (huge) madvise(block, bytes / kHugePageBytes * kHugePageBytes, MADV_HUGEPAGE);
  return block;
}

// Free blocks of one size, linked through their first bytes. The last one freed is the warmest.
class FreeList {
 public:
  void Push(void* block) { head_ = new (block) Link{head_}; }
  void* Pop() {
    if (head_ == nullptr) return nullptr;
    // A long tape's blocks have left the cache by the time that they are used again.
    const char* next = reinterpret_cast<const char*>(head_->next);
    if (next != nullptr) {
      __builtin_prefetch(next, /*rw=*/1);
      __builtin_prefetch(next + kHostAlignment, /*rw=*/1);
    }
    return std::exchange(head_, head_->next);
  }

 private:
  struct Link {
    Link* next;
  };
  Link* head_ = nullptr;
};

// Small blocks, in multiples of the alignment. It has no destructor, so that using it needs no
// guard and stays safe while its thread exits; `Drain` closes it instead.
class ThreadCache {
 public:
  void* Allocate(size_t bytes) {
    const size_t size_class = ClassOf(bytes);
    void* block = lists_[size_class].Pop();
    if (block == nullptr) [[unlikely]] {
      return AllocateFromSystem(SizeOf(size_class));
    }
    room_ += SizeOf(size_class);
    return block;
  }

  void Free(void* block, size_t bytes) {
    const size_t size_class = ClassOf(bytes);
    if (room_ < SizeOf(size_class) && !Open()) [[unlikely]] {
      std::free(block);
      return;
    }
    room_ -= SizeOf(size_class);
    lists_[size_class].Push(block);
  }

 private:
  static size_t ClassOf(size_t bytes) { return (std::max<size_t>(bytes, 1) - 1) / kHostAlignment; }
  static size_t SizeOf(size_t size_class) { return (size_class + 1) * kHostAlignment; }

  // Gives the cache its room on first use. False ever after.
  [[gnu::noinline]] bool Open() {
    if (std::exchange(opened_, true)) return false;
    struct DrainAtThreadExit {
      ThreadCache* cache;
      ~DrainAtThreadExit() { cache->Drain(); }
    };
    thread_local const DrainAtThreadExit drain{this};
    room_ = kThreadCacheBytes;
    return true;
  }

  void Drain() {
    room_ = 0;
    for (FreeList& list : lists_) {
      while (void* block = list.Pop()) std::free(block);
    }
  }

  FreeList lists_[kLargestSmallBlock / kHostAlignment];
  size_t room_ = 0;
  bool opened_ = false;
};

constinit thread_local ThreadCache thread_cache;

// Large blocks, in eight sizes per power of two. It holds at most `kCachedBytes`; to make room it
// drops blocks of the size that was used longest ago, so it follows a program whose shapes change.
class SharedPool {
 public:
  void* Allocate(size_t bytes) {
    const SizeClass size = ClassOf(bytes);
    {
      const std::lock_guard lock(mutex_);
      Bin& bin = bins_[size.index];
      bin.last_use = ++clock_;
      if (void* block = bin.blocks.Pop()) {
        --bin.count;
        cached_ -= size.bytes;
        return block;
      }
    }
    if (void* block = AllocateFromSystem(size.bytes)) return block;
    {
      const std::lock_guard lock(mutex_);
      ShrinkTo(0);
    }
    return AllocateFromSystem(size.bytes);
  }

  void Free(void* block, size_t bytes) {
    const SizeClass size = ClassOf(bytes);
    if (size.bytes > kCachedBytes) {
      std::free(block);
      return;
    }
    const std::lock_guard lock(mutex_);
    ShrinkTo(kCachedBytes - size.bytes);
    Bin& bin = bins_[size.index];
    bin.blocks.Push(block);
    bin.bytes = size.bytes;
    ++bin.count;
    cached_ += size.bytes;
  }

  std::mutex& mutex() { return mutex_; }

 private:
  static constexpr size_t kCachedBytes = size_t{1} << 30;
  static constexpr int kStepBits = 3;

  struct SizeClass {
    size_t index;
    size_t bytes;
  };
  struct Bin {
    FreeList blocks;
    size_t bytes = 0;
    size_t count = 0;
    uint64_t last_use = 0;
  };

  static SizeClass ClassOf(size_t bytes) {
    const size_t shift = std::bit_width(bytes - 1) - 1 - kStepBits;
    const size_t steps = ((bytes - 1) >> shift) + 1;
    return {(shift << kStepBits) + steps, steps << shift};
  }

  void ShrinkTo(size_t bytes) {
    while (cached_ > bytes) {
      Bin& stalest = *std::ranges::min_element(
          bins_, {}, [](const Bin& bin) { return bin.count > 0 ? bin.last_use : UINT64_MAX; });
      std::free(stalest.blocks.Pop());
      --stalest.count;
      cached_ -= stalest.bytes;
    }
  }

  std::mutex mutex_;
  Bin bins_[64 << kStepBits];
  size_t cached_ = 0;
  uint64_t clock_ = 0;
};

constinit SharedPool shared_pool;

SharedPool& ForkSafeSharedPool() {
  // Without this, a child could inherit the lock from a thread that it does not have.
  [[maybe_unused]] static const int registered = [] {
    const auto unlock = [] { shared_pool.mutex().unlock(); };
    return pthread_atfork([] { shared_pool.mutex().lock(); }, unlock, unlock);
  }();
  return shared_pool;
}

[[gnu::noinline]] void* AllocateLarge(size_t bytes) {
  return bytes > kLargestBlock ? nullptr : ForkSafeSharedPool().Allocate(bytes);
}

[[gnu::noinline]] void FreeLarge(void* block, size_t bytes) { shared_pool.Free(block, bytes); }

}  // namespace

void* TryAllocateHost(size_t bytes) noexcept {
  if (!kUsePools) return AllocateFromSystem(std::max<size_t>(bytes, 1));
  return bytes <= kLargestSmallBlock ? thread_cache.Allocate(bytes) : AllocateLarge(bytes);
}

void* AllocateHost(size_t bytes) {
  void* block = TryAllocateHost(bytes);
  if (block == nullptr) throw std::bad_alloc();
  return block;
}

void FreeHost(void* block, size_t bytes) noexcept {
  if (!kUsePools) {
    std::free(block);
  } else if (bytes <= kLargestSmallBlock) {
    thread_cache.Free(block, bytes);
  } else {
    FreeLarge(block, bytes);
  }
}

}  // namespace backtape::internal
