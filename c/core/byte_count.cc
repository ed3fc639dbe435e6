#include "c/core/byte_count.h"

#include <pthread.h>

#include <algorithm>
#include <cstdint>
#include <mutex>
#include <optional>
#include <utility>

#include "c/core/fork.h"

namespace backtape::internal {

void SharedByteCount::Add(int64_t bytes) {
  const int64_t current = current_ += bytes;
  for (int64_t peak = peak_; peak < current && !peak_.compare_exchange_weak(peak, current);) {
  }
}

ByteCounts SharedByteCount::Read() const {
  const int64_t current = current_;
  return {current, std::max(current, peak_.load())};
}

void SharedByteCount::ResetPeak() { peak_ = current_.load(); }

// The sum of the settled balances, and the threads that may have more to settle.
class HostByteCount::Total {
 public:
  static Total& Get() {
    static constinit Total total;
    // A child has only the thread that forked, and reuses the memory of the others.
    [[maybe_unused]] static const int registered =
        AtFork([] { total.mutex_.lock(); }, [] { total.mutex_.unlock(); },
               [] {
                 total.KeepOnly(OfThisThread());
                 total.mutex_.unlock();
               });
    return total;
  }

  void Settle(HostByteCount& thread) {
    const bool joins = !std::exchange(thread.has_settled_, true) && LeavesAtExit(thread);
    const std::scoped_lock lock(mutex_);
    Take(thread);
    if (!joins) return;
    thread.next_ = std::exchange(threads_, &thread);
    thread.slack_ = kSlack;
  }

  ByteCounts Read(bool resets_peak) {
    const std::scoped_lock lock(mutex_);
    TakeAll();
    if (resets_peak) counts_.peak = counts_.current;
    // A running thread's release may be seen without another's allocation.
    return {std::max<int64_t>(counts_.current, 0), counts_.peak};
  }

 private:
  // A key's destructor, unlike a thread_local's, may be set while the thread is already exiting.
  static bool LeavesAtExit(HostByteCount& thread) {
    static const std::optional<pthread_key_t> key = []() -> std::optional<pthread_key_t> {
      pthread_key_t created{};
      const auto leave = [](void* count) { Get().Leave(*static_cast<HostByteCount*>(count)); };
      if (pthread_key_create(&created, leave) != 0) return std::nullopt;
      return created;
    }();
    return key && pthread_setspecific(*key, &thread) == 0;
  }

  void Leave(HostByteCount& thread) {
    const std::scoped_lock lock(mutex_);
    Take(thread);
    HostByteCount** link = &threads_;
    while (*link != &thread) link = &(*link)->next_;
    *link = thread.next_;
    thread.slack_ = 0;
  }

  void KeepOnly(HostByteCount& thread) {
    TakeAll();
    thread.next_ = nullptr;
    threads_ = thread.slack_ > 0 ? &thread : nullptr;
  }

  void TakeAll() {
    for (HostByteCount* thread = threads_; thread != nullptr; thread = thread->next_) Take(*thread);
  }

  void Take(HostByteCount& thread) {
    const int64_t balance = thread.balance_.load(kRelaxed);
    const int64_t highest = std::max(balance, thread.highest_.load(kRelaxed));
    const int64_t others = counts_.current - thread.settled_.load(kRelaxed);
    counts_ = {others + balance, std::max(counts_.peak, others + highest)};
    thread.settled_.store(balance, kRelaxed);
    thread.highest_.store(balance, kRelaxed);
  }

  std::mutex mutex_;
  ByteCounts counts_;
  HostByteCount* threads_ = nullptr;
};

void HostByteCount::Settle() { Total::Get().Settle(*this); }

ByteCounts HostByteCount::Read() { return Total::Get().Read(/*resets_peak=*/false); }

void HostByteCount::ResetPeak() { Total::Get().Read(/*resets_peak=*/true); }

}  // namespace backtape::internal
