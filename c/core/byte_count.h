// How many bytes of a device's memory tensors hold, now and at the most.

#ifndef BACKTAPE_C_CORE_BYTE_COUNT_H_
#define BACKTAPE_C_CORE_BYTE_COUNT_H_

#include <algorithm>
#include <atomic>
#include <cstdint>

namespace backtape::internal {

struct ByteCounts {
  int64_t current = 0;
  int64_t peak = 0;
};

// For a device whose ops cost far more than an atomic update. Thread-safe.
class SharedByteCount {
 public:
  // `bytes` is negative for a release.
  void Add(int64_t bytes);
  ByteCounts Read() const;
  void ResetPeak();

 private:
  std::atomic<int64_t> current_{0};
  std::atomic<int64_t> peak_{0};
};

// The host's count, in which a small tensor costs no lock and no atomic read-modify-write. Each
// thread keeps a balance of its own, and settles it with the total when it has grown to `kSlack`.
// Reading settles every thread's. So the current count is exact, and so is the peak, but for what
// other threads had not yet settled when it was reached.
class HostByteCount {
 public:
  static void Allocated(int64_t bytes) { OfThisThread().Add(bytes); }
  static void Freed(int64_t bytes) { OfThisThread().Add(-bytes); }
  static ByteCounts Read();
  static void ResetPeak();

 private:
  class Total;

  static constexpr int64_t kSlack = 16 << 10;
  static constexpr std::memory_order kRelaxed = std::memory_order_relaxed;

  static HostByteCount& OfThisThread() {
    static constinit thread_local HostByteCount count;
    return count;
  }

  void Add(int64_t bytes) {
    const int64_t balance = balance_.load(kRelaxed) + bytes;
    balance_.store(balance, kRelaxed);
    if (bytes > 0) highest_.store(std::max(balance, highest_.load(kRelaxed)), kRelaxed);
    const int64_t unsettled = balance - settled_.load(kRelaxed);
    if (unsettled > slack_ || unsettled < -slack_) [[unlikely]] {
      Settle();
    }
  }

  void Settle();

  // All that this thread has allocated, less all that it has freed. Only it writes this.
  std::atomic<int64_t> balance_{0};
  // The balance when it was last settled, and the highest since.
  std::atomic<int64_t> settled_{0};
  std::atomic<int64_t> highest_{0};
  // 0 unless the total lists this thread.
  int64_t slack_ = 0;
  bool has_settled_ = false;
  HostByteCount* next_ = nullptr;
};

}  // namespace backtape::internal

#endif  // BACKTAPE_C_CORE_BYTE_COUNT_H_
