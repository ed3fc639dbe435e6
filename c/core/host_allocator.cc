#include "c/core/host_allocator.h"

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
#include "c/core/fork.h"

namespace backtape::internal {
namespace {

#if defined(ABSL_HAVE_ADDRESS_SANITIZER) || defined(ABSL_HAVE_THREAD_SANITIZER)
constexpr bool kUsePools = false;
#else
constexpr bool kUsePools = true;
#endif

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
    return AtFork([] { shared_pool.mutex().lock(); }, unlock, unlock);
  }();
  return shared_pool;
}

}  // namespace

constinit thread_local ThreadCache thread_cache;

bool ThreadCache::Open() {
  if (std::exchange(opened_, true)) return false;
  struct DrainAtThreadExit {
    ThreadCache* cache;
    ~DrainAtThreadExit() { cache->Drain(); }
  };
  thread_local const DrainAtThreadExit drain{this};
  room_ = kThreadCacheBytes;
  return true;
}

void ThreadCache::Drain() {
  room_ = 0;
  for (FreeList& list : lists_) {
    while (void* block = list.Pop()) std::free(block);
  }
}

void* AllocatePastThreadCache(size_t bytes) noexcept {
  if (!kUsePools) return AllocateFromSystem(std::max<size_t>(bytes, 1));
  if (bytes <= ThreadCache::kLargestBlock) return AllocateFromSystem(ThreadCache::RoundUp(bytes));
  return bytes > kLargestBlock ? nullptr : ForkSafeSharedPool().Allocate(bytes);
}

void FreePastThreadCache(void* block, size_t bytes) noexcept {
  if (kUsePools && bytes > ThreadCache::kLargestBlock) return shared_pool.Free(block, bytes);
  if (!kUsePools || !thread_cache.Open() || !thread_cache.Keep(block, bytes)) std::free(block);
}

void ThrowBadAlloc() { throw std::bad_alloc(); }

}  // namespace backtape::internal
