// Trains the `cnn` workload with one thread and 64 images per rank and step, and prints the images
// per second of all ranks together. One rank is the baseline, and so goes without the helper.
//
// Usage: mpirun -n RANKS data_parallel

#include <backtape/backtape.h>
#include <backtape/distributed.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <functional>
#include <string>
#include <vector>

#include "benchmarks/workloads.h"

namespace backtape::benchmarks {
namespace {

constexpr int64_t kImagesPerRank = 64;
constexpr int kRounds = 11;
constexpr int kStepsPerRound = 50;

// Over whole rounds, so that slow steps count. The first round warms up.
absl::StatusOr<double> MedianSecondsPerStep(const std::function<absl::Status()>& step) {
  std::vector<double> times;
  for (int round = 0; round <= kRounds; ++round) {
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < kStepsPerRound; ++i) {
      if (absl::Status status = step(); !status.ok()) return status;
    }
    const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
    if (round > 0) times.push_back(time.count() / kStepsPerRound);
  }
  std::ranges::sort(times);
  return times[times.size() / 2];
}

absl::Status Run() {
  if (absl::Status status = SetNumThreads(1); !status.ok()) return status;
  const absl::StatusOr<Communicator> world = Communicator::Create();
  if (!world.ok()) return world.status();
  if (absl::Status status = SetSeed(world->rank()); !status.ok()) return status;
  const DeviceScope on_the_cpu(CpuDevice());
  const std::vector<NamedWorkload> all = AllWorkloads();
  const Workload cnn =
      std::ranges::find(all, "cnn", &NamedWorkload::name)->make(DType::kFloat32, /*scale=*/1);
  absl::StatusOr<DataParallel> parallel =
      DataParallel::Create(*world, nn::Collect({{"cnn", cnn.parameters}}));
  if (!parallel.ok()) return parallel.status();

  Adam adam(cnn.parameters, {.learning_rate = 1e-4});
  const absl::StatusOr<double> seconds = MedianSecondsPerStep([&] {
    GradientTape tape;
    const Tensor loss = cnn.forward({cnn.parameters.begin(), cnn.parameters.end()});
    return adam.Step(world->size() == 1 ? tape.Gradient(loss, cnn.parameters)
                                        : parallel->Gradient(tape, loss, kImagesPerRank));
  });
  if (seconds.ok() && world->rank() == 0) {
    std::printf("%d ranks: %.2f ms per step, %.0f images/s\n", world->size(), *seconds * 1e3,
                static_cast<double>(kImagesPerRank * world->size()) / *seconds);
  }
  return seconds.status();
}

}  // namespace
}  // namespace backtape::benchmarks

int main() {
  const absl::Status status = backtape::benchmarks::Run();
  if (!status.ok()) std::fprintf(stderr, "%s\n", std::string(status.message()).c_str());
  return status.ok() ? 0 : 1;
}
