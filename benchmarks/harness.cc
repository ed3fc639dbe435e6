#include "benchmarks/harness.h"

#include <backtape/backtape.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "benchmarks/timing.h"

namespace backtape::benchmarks {
namespace {

// Takes all but the names out of `arguments`.
absl::Status Configure(std::vector<std::string>& arguments) {
  if (std::erase(arguments, "--avx2") > 0) {
    absl::Status status = Runtime::Default().SetInstructionSet(InstructionSet::kAvx2);
    if (!status.ok()) return status;
  }
  int threads = 1;
  if (!arguments.empty()) {
    if (!absl::SimpleAtoi(arguments.front(), &threads)) {
      return absl::InvalidArgumentError("the arguments are THREADS [--avx2] [NAME...]");
    }
    arguments.erase(arguments.begin());
  }
  return SetNumThreads(threads);
}

absl::Status Report(const Benchmark& benchmark, std::chrono::milliseconds least_time) {
  const absl::StatusOr<const Device*> device = DefaultDevice();
  if (!device.ok()) return device.status();
  absl::Status status = SetSeed(0);
  const Step step = benchmark.make_step();
  // A step that fails at once would otherwise repeat millions of times.
  status.Update(step());
  if (!status.ok()) return status;
  const double time = MedianMicroseconds(
      [&] {
        status.Update(step());
        status.Update(Synchronize(**device));
      },
      least_time);
  if (status.ok()) std::printf("%s %.1f\n", benchmark.name.c_str(), time);
  std::fflush(stdout);
  return status;
}

}  // namespace

int RunBenchmarks(const std::vector<Benchmark>& benchmarks, std::vector<std::string> arguments,
                  std::chrono::milliseconds least_time) {
  absl::Status status = Configure(arguments);
  for (const Benchmark& benchmark : benchmarks) {
    const bool chosen = arguments.empty() ? !benchmark.runs_only_by_name
                                          : std::ranges::count(arguments, benchmark.name) > 0;
    if (status.ok() && chosen) status = Report(benchmark, least_time);
  }
  if (std::ranges::count(arguments, kPeakMemoryName) > 0) PrintPeakMemory();
  if (!status.ok()) std::fprintf(stderr, "%s\n", std::string(status.message()).c_str());
  return status.ok() ? 0 : 1;
}

}  // namespace backtape::benchmarks
