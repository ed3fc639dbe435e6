// Times one step of each workload, and prints "name median_microseconds". It runs on the default
// device, and each step waits for that.
//
// Usage: steps THREADS [WORKLOAD...]
//
// Steps run eagerly. A name such as chain_traced asks for a traced one, and only that prints it.

#include <backtape/backtape.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <functional>
#include <string>
#include <vector>

#include "absl/strings/numbers.h"
#include "benchmarks/workloads.h"

namespace {

using backtape::benchmarks::NamedWorkload;
using Clock = std::chrono::steady_clock;

constexpr const char* kTraced = "_traced";
constexpr int kWarmUpSteps = 5;
constexpr size_t kLeastSteps = 10;
constexpr std::chrono::milliseconds kLeastTime{1500};

absl::StatusOr<double> MedianMicroseconds(const std::function<absl::Status()>& step) {
  for (int i = 0; i < kWarmUpSteps; ++i) {
    if (absl::Status status = step(); !status.ok()) return status;
  }
  std::vector<double> times;
  const Clock::time_point end = Clock::now() + kLeastTime;
  while (times.size() < kLeastSteps || Clock::now() < end) {
    const Clock::time_point start = Clock::now();
    if (absl::Status status = step(); !status.ok()) return status;
    times.push_back(std::chrono::duration<double, std::micro>(Clock::now() - start).count());
  }
  std::ranges::sort(times);
  return times[times.size() / 2];
}

absl::Status Report(const NamedWorkload& named, bool traced, const backtape::Device& device) {
  if (absl::Status status = backtape::SetSeed(0); !status.ok()) return status;
  const backtape::benchmarks::Workload workload = named.make(named.dtype);
  std::function<absl::Status()> step;
  if (!traced) {
    step = MakeStep(workload);
  } else if (workload.parameters.empty()) {
    return absl::InvalidArgumentError(named.name +
                                      " has no parameters, so its trace is a constant");
  } else {
    step = [function = MakeTracedStep(workload)] { return function().status(); };
  }
  const absl::StatusOr<double> time = MedianMicroseconds([&] {
    const absl::Status status = step();
    return status.ok() ? backtape::Synchronize(device) : status;
  });
  if (!time.ok()) return time.status();
  std::printf("%s%s %.1f\n", named.name.c_str(), traced ? kTraced : "", *time);
  std::fflush(stdout);
  return absl::OkStatus();
}

absl::Status Run(const std::vector<std::string>& arguments) {
  int threads = 1;
  if (!arguments.empty() && !absl::SimpleAtoi(arguments[0], &threads)) {
    return absl::InvalidArgumentError("usage: steps THREADS [WORKLOAD...]");
  }
  if (absl::Status status = backtape::SetNumThreads(threads); !status.ok()) return status;
  const absl::StatusOr<const backtape::Device*> device = backtape::DefaultDevice();
  if (!device.ok()) return device.status();
  for (const NamedWorkload& workload : backtape::benchmarks::AllWorkloads()) {
    if (arguments.size() <= 1 || std::ranges::count(arguments, workload.name) > 0) {
      if (absl::Status status = Report(workload, /*traced=*/false, **device); !status.ok()) {
        return status;
      }
    }
    if (std::ranges::count(arguments, workload.name + kTraced) > 0) {
      if (absl::Status status = Report(workload, /*traced=*/true, **device); !status.ok()) {
        return status;
      }
    }
  }
  return absl::OkStatus();
}

}  // namespace

int main(int argc, char** argv) {
  const absl::Status status = Run({argv + 1, argv + argc});
  if (!status.ok()) std::fprintf(stderr, "%s\n", std::string(status.message()).c_str());
  return status.ok() ? 0 : 1;
}
