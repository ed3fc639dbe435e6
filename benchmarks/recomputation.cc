// The memory and time of one gradient of a 64-block residual network, with and without recomputing
// it in 8 groups. It runs on the default device, and each step waits for that.
//
// Usage: recomputation THREADS

#include <backtape/backtape.h>

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <limits>
#include <string>
#include <vector>

#include "absl/strings/numbers.h"

namespace {

namespace bt = backtape;

constexpr size_t kBlocks = 64;
constexpr size_t kGroupSize = 8;
constexpr int64_t kBatch = 2048;
constexpr int64_t kWidth = 128;
constexpr int kRounds = 7;

struct Cost {
  // Beyond the weights and the input, so activations and gradients.
  int64_t peak_bytes = 0;
  // The least of any round.
  double milliseconds = std::numeric_limits<double>::infinity();
};

absl::Status Step(const std::vector<bt::Variable>& weights, const bt::Tensor& input,
                  bool recompute) {
  bt::GradientTape tape;
  bt::Tensor x = input;
  for (size_t first = 0; first < kBlocks; first += kGroupSize) {
    const auto group = [&weights, first](bt::Tensor h) {
      for (size_t i = first; i < first + kGroupSize; ++i) {
        h = h + MatMul(Tanh(MatMul(h, weights[2 * i])), weights[2 * i + 1]);
      }
      return h;
    };
    x = recompute ? bt::RecomputeGrad(group, x) : group(x);
  }
  const absl::Status status = tape.Gradient(Mean(Square(x)), weights).status();
  return status.ok() ? bt::Synchronize(input.device()) : status;
}

absl::Status Measure(const std::vector<bt::Variable>& weights, const bt::Tensor& input,
                     bool recompute, Cost& cost) {
  bt::ResetPeakMemory(input.device());
  const int64_t before = bt::GetMemoryInfo(input.device()).current;
  const auto start = std::chrono::steady_clock::now();
  absl::Status status = Step(weights, input, recompute);
  const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;
  cost = {bt::GetMemoryInfo(input.device()).peak - before,
          std::min(cost.milliseconds, time.count())};
  return status;
}

}  // namespace

int main(int argc, char** argv) {
  int threads = 0;
  if (argc != 2 || !absl::SimpleAtoi(argv[1], &threads) || !bt::SetNumThreads(threads).ok()) {
    std::fprintf(stderr, "usage: %s THREADS\n", argv[0]);
    return 2;
  }
  std::vector<bt::Variable> weights;
  weights.reserve(2 * kBlocks);
  for (size_t i = 0; i < 2 * kBlocks; ++i) {
    weights.emplace_back(bt::RandomNormal({kWidth, kWidth}) * 0.02);
  }
  const bt::Tensor input = bt::RandomNormal({kBatch, kWidth});

  Cost plain;
  Cost recomputed;
  absl::Status status;
  for (int round = 0; round < kRounds && status.ok(); ++round) {
    status = Measure(weights, input, /*recompute=*/false, plain);
    status.Update(Measure(weights, input, /*recompute=*/true, recomputed));
  }
  if (!status.ok()) {
    std::fprintf(stderr, "%s\n", status.ToString().c_str());
    return 1;
  }
  const auto mebibytes = [](const Cost& cost) {
    return static_cast<double>(cost.peak_bytes) / (1 << 20);
  };
  std::printf("%-12s %10s %10s\n", "", "peak MiB", "ms");
  std::printf("%-12s %10.1f %10.1f\n", "plain", mebibytes(plain), plain.milliseconds);
  std::printf("%-12s %10.1f %10.1f\n", "recomputed", mebibytes(recomputed),
              recomputed.milliseconds);
  std::printf("%-12s %10.2f %10.2f\n", "ratio", mebibytes(recomputed) / mebibytes(plain),
              recomputed.milliseconds / plain.milliseconds);
  return 0;
}
