#include "c/core/thread_pool.h"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <exception>
#include <memory>
#include <new>
#include <vector>

#include "absl/functional/function_ref.h"
#include "c/core/fork.h"
#include "c/core/linux.h"

#ifdef __x86_64__
#include <xmmintrin.h>
#else
#include <cfenv>
#endif

namespace backtape::internal {
namespace {

// An idle worker stays awake across the serial ops between two kernels of a training step.
constexpr std::chrono::microseconds kWorkerSpin{250};
// A longer wait than this dwarfs a wake-up, and may mean that the worker needs the caller's core.
constexpr std::chrono::microseconds kCallerSpin{100};
constexpr int kCacheLineBytes = 64;

#ifdef __x86_64__
using FloatMode = unsigned;
FloatMode GetFloatMode() { return _mm_getcsr(); }
void SetFloatMode(FloatMode mode) { _mm_setcsr(mode); }
void Pause() { _mm_pause(); }
#else
using FloatMode = std::fenv_t;
FloatMode GetFloatMode() {
  FloatMode mode;
  std::fegetenv(&mode);
  return mode;
}
void SetFloatMode(const FloatMode& mode) { std::fesetenv(&mode); }
void Pause() {}
#endif

// A counter that threads can wait on. It uses the futex directly, since a lock, or the standard
// library's shared table of waiters, would not be safe across a fork.
class alignas(kCacheLineBytes) Signal {
 public:
  uint32_t count() const { return count_.load(); }

  void Raise(int threads_to_wake) {
    count_.fetch_add(1);
    if (sleepers_.load() > 0) WakeSleepers(count_, threads_to_wake);
  }

  // Returns once the count differs from `seen`. If `yield`, other threads that are ready to run on
  // this core go before the spinning.
  void Await(uint32_t seen, std::chrono::microseconds spin, bool yield) {
    if (SpinBriefly(seen)) return;
    const auto deadline = std::chrono::steady_clock::now() + spin;
    do {
      if (yield) sched_yield();
      if (SpinBriefly(seen)) return;
    } while (std::chrono::steady_clock::now() < deadline);
    sleepers_.fetch_add(1);
    while (count() == seen) SleepWhileEqual(count_, seen);
    sleepers_.fetch_sub(1);
  }

 private:
  bool SpinBriefly(uint32_t seen) const {
    for (int i = 0; i < 128; ++i) {
      if (count() != seen) return true;
      Pause();
    }
    return false;
  }

  std::atomic<uint32_t> count_{0};
  std::atomic<int> sleepers_{0};
};

}  // namespace

// Each thread has a share of consecutive chunks, which it claims one by one before it helps with
// the others' shares. So successive kernels tend to give a core the data that is in its cache.
//
// A thread reads the job only while it holds an unfinished chunk, which keeps the job alive. The
// caller therefore never waits for a worker that has claimed nothing.
class ThreadPool::Workers {
 public:
  // `inherited` belongs to a parent process. It cannot be joined, and is only kept reachable.
  Workers(int num_threads, Workers* inherited) : shares_(num_threads), inherited_(inherited) {
    threads_.reserve(num_threads - 1);
  }

  ~Workers() { Stop(); }

  void StopIfIdle() {
    if (busy_.exchange(true, std::memory_order_acquire)) return;
    Stop();
    busy_.store(false, std::memory_order_release);
  }

  // The workers of `pool` in this process.
  static Workers* Of(ThreadPool& pool) {
    Workers* current = pool.workers_.load(std::memory_order_acquire);
    if (current != nullptr && current->InThisProcess()) return current;
    auto fresh = std::make_unique<Workers>(pool.num_threads_, current);
    return pool.workers_.compare_exchange_strong(current, fresh.get()) ? fresh.release() : current;
  }

  bool InThisProcess() const { return fork_depth_ == ForkDepth(); }

  // False, with nothing run, if another call has the workers.
  bool TryRun(int64_t count, absl::FunctionRef<void(int64_t)> task) {
    if (busy_.exchange(true, std::memory_order_acquire)) return false;
    if (!started_) Start();

    Job job{task, GetFloatMode(), count};
    job_ = &job;
    const uint32_t finished_before = finished_.count();
    const int64_t threads = std::min<int64_t>(count, std::ssize(threads_) + 1);
    int64_t end = 0;
    for (int64_t i = 0; i < threads; ++i) {
      const int64_t size = count / threads + (i < count % threads ? 1 : 0);
      shares_[i].end = end += size;
      shares_[i].unclaimed.store(size, std::memory_order_release);
    }
    posted_.Raise(static_cast<int>(threads - 1));
    RunChunks(0);
    finished_.Await(finished_before, kCallerSpin, /*yield=*/false);

    busy_.store(false, std::memory_order_release);
    if (job.failure) std::rethrow_exception(job.failure);
    return true;
  }

 private:
  struct Job {
    absl::FunctionRef<void(int64_t)> task;
    FloatMode float_mode;
    std::atomic<int64_t> unfinished;
    // Of the chunks that throw, the one that sets the flag keeps its exception for the caller.
    std::atomic<bool> has_failed{false};
    std::exception_ptr failure;
  };

  // The chunks from `end - unclaimed` up to `end`.
  struct alignas(kCacheLineBytes) Share {
    std::atomic<int64_t> unclaimed{0};
    int64_t end = 0;

    // A chunk, or -1 if none is left.
    int64_t Claim() {
      int64_t left = unclaimed.load(std::memory_order_relaxed);
      while (left > 0) {
        if (unclaimed.compare_exchange_weak(left, left - 1, std::memory_order_acquire)) {
          return end - left;
        }
      }
      return -1;
    }
  };

  void Start() {
    started_ = true;
    const auto serve = [](void* workers) -> void* {
      static_cast<Workers*>(workers)->Serve();
      return nullptr;
    };
    pthread_t thread;
    while (threads_.size() + 1 < shares_.size() &&
           pthread_create(&thread, nullptr, serve, this) == 0) {
      threads_.push_back(thread);
    }
  }

  void Stop() {
    stopping_.store(true);
    posted_.Raise(static_cast<int>(threads_.size()));
    for (pthread_t thread : threads_) pthread_join(thread, nullptr);
    threads_.clear();
    arrived_ = 0;
    stopping_.store(false);
    started_ = false;
  }

  void Serve() {
    NameThisThread("backtape");
    const size_t own_share = ++arrived_;
    for (uint32_t seen = posted_.count(); !stopping_.load(); seen = posted_.count()) {
      RunChunks(own_share);
      posted_.Await(seen, kWorkerSpin, /*yield=*/true);
    }
  }

  void RunChunks(size_t own_share) noexcept {
    Job* job = nullptr;
    int64_t done = 0;
    for (size_t i = 0; i < shares_.size(); ++i) {
      Share& share = shares_[(own_share + i) % shares_.size()];
      for (int64_t chunk = share.Claim(); chunk >= 0; chunk = share.Claim(), ++done) {
        if (job == nullptr) {
          job = job_;
          if (own_share != 0) SetFloatMode(job->float_mode);
        }
        try {
          job->task(chunk);
        } catch (const std::exception&) {
          if (!job->has_failed.exchange(true)) job->failure = std::current_exception();
        }
      }
    }
    if (job != nullptr && job->unfinished.fetch_sub(done, std::memory_order_acq_rel) == done) {
      finished_.Raise(1);
    }
  }

  Signal posted_;
  Signal finished_;
  std::vector<Share> shares_;
  std::atomic<size_t> arrived_{0};
  std::atomic<bool> stopping_{false};
  const int fork_depth_ = ForkDepth();
  [[maybe_unused]] Workers* const inherited_;

  // Whoever sets `busy_` may write the members below it.
  alignas(kCacheLineBytes) std::atomic<bool> busy_{false};
  bool started_ = false;
  Job* job_ = nullptr;
  std::vector<pthread_t> threads_;
};

ThreadPool::ThreadPool(int num_threads) : num_threads_(std::max(num_threads, 1)) {}

ThreadPool::~ThreadPool() {
  Workers* workers = workers_.load();
  if (workers != nullptr && workers->InThisProcess()) delete workers;
}

void ThreadPool::Rest() {
  Workers* workers = workers_.load();
  if (workers != nullptr && workers->InThisProcess()) workers->StopIfIdle();
}

void ThreadPool::Run(int64_t count, absl::FunctionRef<void(int64_t)> task) {
  if (count > 1 && num_threads_ > 1) {
    Workers* workers = nullptr;
    try {
      workers = Workers::Of(*this);
    } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch)
      // This thread does the work, so that an update that has begun is still completed.
    }
    if (workers != nullptr && workers->TryRun(count, task)) return;
  }
  for (int64_t i = 0; i < count; ++i) task(i);
}

}  // namespace backtape::internal
