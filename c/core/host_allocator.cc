#include "c/core/host_allocator.h"

#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <csignal>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <mutex>
#include <new>
#include <thread>
#include <utility>

#include "absl/base/config.h"
#include "c/core/block_pool.h"
#include "c/core/fork.h"
#include "c/core/linux.h"
#include "c/core/ref_counted.h"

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

using Time = BlockPool::Time;

// Sweeps are at least `kSweepInterval` apart, so a block goes within ten seconds of its last use.
constexpr Time kLongestIdle = std::chrono::seconds(9);
constexpr Time kSweepInterval = std::chrono::milliseconds(500);

// Less idle memory than this is not worth a thread, or the draining of a thread's cache.
constexpr size_t kFewBytes = size_t{1} << 20;
// A program that has freed this much works on large tensors, and will not notice a second thread.
constexpr size_t kManyBytes = size_t{32} << 20;

void* AllocateFromSystem(size_t bytes) {
  const bool huge = kUsePools && bytes >= kHugePageBytes;
  void* block = nullptr;
  if (posix_memalign(&block, huge ? kHugePageBytes : kHostAlignment, bytes) != 0) return nullptr;
  if (huge) PreferHugePages(block, bytes / kHugePageBytes * kHugePageBytes);
  return block;
}

// `free` alone leaves much to `malloc`. `TrimHeap` gives the system most of that, but not the
// top of another thread's heap, so each block drops its own whole pages first.
void ReturnToSystem(BlockPool::FreeBlock* blocks) {
  const auto page = static_cast<size_t>(getpagesize());
  while (blocks != nullptr) {
    const size_t bytes = blocks->bytes;
    char* const block = reinterpret_cast<char*>(std::exchange(blocks, blocks->next));
    const size_t skipped = -reinterpret_cast<uintptr_t>(block) % page;
    if (bytes >= skipped + page) DiscardPages(block + skipped, (bytes - skipped) / page * page);
    std::free(block);
  }
  TrimHeap();
}

// The process's pool of large blocks, with its lock and the sweeps that rid it of idle ones.
//
// The threads that use it sweep when a sweep is due. For a process that falls idle, a thread of its
// own does, until the pool is empty. A process of one thread gets that one only for `kManyBytes`,
// since a second thread makes every reference count atomic for good; see `RefCount`.
class SharedPool {
 public:
  void* Allocate(size_t bytes) {
    if (const std::scoped_lock lock(mutex_); void* block = pool_.Take(bytes)) return block;
    if (void* block = AllocateFromSystem(BlockPool::RoundUp(bytes))) return block;
    Release(Time::max());
    return AllocateFromSystem(BlockPool::RoundUp(bytes));
  }

  void Free(void* block, size_t bytes) {
    if (bytes > BlockPool::kCapacity) {
      std::free(block);
      return;
    }
    const Time now = CoarseNow();
    bool needs_sweeper = false;
    {
      const std::scoped_lock lock(mutex_);
      pool_.Keep(block, bytes, now);
      needs_sweeper =
          !has_sweeper_ && pool_.held_bytes() >= (IsOnlyThread() ? kManyBytes : kFewBytes);
      if (needs_sweeper) has_sweeper_ = true;
    }
    if (needs_sweeper) StartSweeper();
    SweepIfDue(now);
  }

  void SweepIfDue(Time now) {
    if (now >= next_sweep_.load(std::memory_order_relaxed)) [[unlikely]] {
      Release(now - kLongestIdle);
    }
  }

  // Returns the blocks that were freed at `cutoff` or before.
  void Release(Time cutoff) {
    std::unique_lock lock(mutex_);
    BlockPool::FreeBlock* const idle = pool_.TakeIdle(cutoff);
    const Time now = CoarseNow();
    next_sweep_ = std::max(std::min(pool_.oldest_left(), now) + kLongestIdle, now + kSweepInterval);
    lock.unlock();
    if (idle != nullptr) ReturnToSystem(idle);
  }

  void BeforeFork() { mutex_.lock(); }
  void AfterFork(bool in_child) {
    if (in_child) has_sweeper_ = false;
    mutex_.unlock();
  }

 private:
  // If the system has no thread to give, the users' sweeps remain.
  void StartSweeper() {
    // The thread inherits this mask, and so takes no signal that is meant for the program.
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread{};
    const auto sweep = [](void* pool) -> void* {
      static_cast<SharedPool*>(pool)->SweepUntilEmpty();
      return nullptr;
    };
    if (pthread_create(&thread, nullptr, sweep, this) == 0) pthread_detach(thread);
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
  }

  void SweepUntilEmpty() {
    NameThisThread("backtape-memory");
    while (true) {
      // The coarse clock lags, so this sleeps a little longer than it says.
      std::this_thread::sleep_for(next_sweep_.load() - CoarseNow() + kSweepInterval / 10);
      SweepIfDue(CoarseNow());
      const std::scoped_lock lock(mutex_);
      has_sweeper_ = pool_.held_bytes() > 0;
      if (!has_sweeper_) return;
    }
  }

  std::mutex mutex_;
  BlockPool pool_;
  bool has_sweeper_ = false;
  std::atomic<Time> next_sweep_{Time()};
};

constinit SharedPool shared_pool;

// Without this, a child could inherit the lock from a thread that it does not have. It runs when
// the library is loaded, since the guard of a function's static is such a lock too.
[[maybe_unused]] const int kPoolForkHandlers =
    AtFork([] { shared_pool.BeforeFork(); }, [] { shared_pool.AfterFork(/*in_child=*/false); },
           [] { shared_pool.AfterFork(/*in_child=*/true); });

// When this thread's cache was last seen to hold few bytes, or was drained.
constinit thread_local Time cache_last_used_up{};

}  // namespace

constinit thread_local ThreadCache thread_cache;

bool ThreadCache::Open() {
  if (std::exchange(opened_, true)) return false;
  struct CloseAtThreadExit {
    ThreadCache* cache;
    ~CloseAtThreadExit() {
      cache->Drain();
      cache->room_ = 0;
    }
  };
  thread_local const CloseAtThreadExit closer{this};
  room_ = kThreadCacheBytes;
  return true;
}

size_t ThreadCache::held_bytes() const { return opened_ ? kThreadCacheBytes - room_ : 0; }

void ThreadCache::Drain() {
  size_t block_bytes = 0;
  for (FreeList& list : lists_) {
    block_bytes += kHostAlignment;
    while (void* block = list.Pop()) {
      std::free(block);
      room_ += block_bytes;
    }
  }
}

void* AllocatePastThreadCache(size_t bytes) noexcept {
  if (!kUsePools) return AllocateFromSystem(std::max<size_t>(bytes, 1));
  if (bytes <= ThreadCache::kLargestBlock) return AllocateFromSystem(ThreadCache::RoundUp(bytes));
  return bytes > kLargestBlock ? nullptr : shared_pool.Allocate(bytes);
}

void FreePastThreadCache(void* block, size_t bytes) noexcept {
  if (kUsePools && bytes > ThreadCache::kLargestBlock) return shared_pool.Free(block, bytes);
  if (!kUsePools || !thread_cache.Open() || !thread_cache.Keep(block, bytes)) std::free(block);
}

void ReleaseIdleHostMemory() noexcept {
  if (!kUsePools) return;
  const Time now = CoarseNow();
  shared_pool.SweepIfDue(now);
  if (thread_cache.held_bytes() >= kFewBytes) {
    if (now - cache_last_used_up < kLongestIdle) return;
    thread_cache.Drain();
    TrimHeap();
  }
  cache_last_used_up = now;
}

void ReleasePooledHostMemory() noexcept {
  if (!kUsePools) return;
  thread_cache.Drain();
  shared_pool.Release(Time::max());
  TrimHeap();
}

void ThrowBadAlloc() { throw std::bad_alloc(); }

}  // namespace backtape::internal
