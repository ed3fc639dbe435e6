// How every program here times a step. It is plain C++, so that the peers share it.

#ifndef BACKTAPE_BENCHMARKS_TIMING_H_
#define BACKTAPE_BENCHMARKS_TIMING_H_

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <functional>
#include <vector>

namespace backtape::benchmarks {

inline constexpr std::chrono::milliseconds kWorkloadTime{1500};
inline constexpr std::chrono::milliseconds kSweepTime{200};

// After 5 steps to warm up, the median of at least 10 that take at least `least_time` in all.
inline double MedianMicroseconds(const std::function<void()>& step,
                                 std::chrono::milliseconds least_time) {
  using Clock = std::chrono::steady_clock;
  constexpr int kWarmUpSteps = 5;
  constexpr size_t kLeastSteps = 10;
  for (int i = 0; i < kWarmUpSteps; ++i) step();
  std::vector<double> times;
  const Clock::time_point end = Clock::now() + least_time;
  while (times.size() < kLeastSteps || Clock::now() < end) {
    const Clock::time_point start = Clock::now();
    step();
    times.push_back(std::chrono::duration<double, std::micro>(Clock::now() - start).count());
  }
  std::ranges::sort(times);
  return times[times.size() / 2];
}

}  // namespace backtape::benchmarks

#endif  // BACKTAPE_BENCHMARKS_TIMING_H_
