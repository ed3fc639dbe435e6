// The command line and the loop that backtape's benchmark programs share.

#ifndef BACKTAPE_BENCHMARKS_HARNESS_H_
#define BACKTAPE_BENCHMARKS_HARNESS_H_

#include <chrono>
#include <functional>
#include <string>
#include <vector>

#include "absl/status/status.h"

namespace backtape::benchmarks {

using Step = std::function<absl::Status()>;

struct Benchmark {
  std::string name;
  // Runs with a seed of 0.
  std::function<Step()> make_step;
  bool runs_only_by_name = false;
};

// `arguments` are THREADS [--avx2] [NAME...], and --avx2 holds the CPU kernels to that instruction
// set. Prints "name median_microseconds" for each benchmark that is named, or else for all, and
// nothing for an unknown name. Every step waits for the default device. Returns the exit status.
int RunBenchmarks(const std::vector<Benchmark>& benchmarks, std::vector<std::string> arguments,
                  std::chrono::milliseconds least_time);

}  // namespace backtape::benchmarks

#endif  // BACKTAPE_BENCHMARKS_HARNESS_H_
