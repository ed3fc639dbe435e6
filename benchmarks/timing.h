// How every program here measures a step. It is plain C++, so that the peers share it.

#ifndef BACKTAPE_BENCHMARKS_TIMING_H_
#define BACKTAPE_BENCHMARKS_TIMING_H_

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdio>
#include <fstream>
#include <functional>
#include <string>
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

// Among a program's names, this one asks for a last line with its peak resident size.
inline constexpr const char* kPeakMemoryName = "peak_mebibytes";

// Not from getrusage, whose peak includes that of the process that started this one.
inline void PrintPeakMemory() {
  std::ifstream status("/proc/self/status");
  std::string word;
  while (status >> word && word != "VmHWM:") {
  }
  double kibibytes = 0;
  if (status >> kibibytes) std::printf("%s %.2f\n", kPeakMemoryName, kibibytes / 1024);
}

}  // namespace backtape::benchmarks

#endif  // BACKTAPE_BENCHMARKS_TIMING_H_
