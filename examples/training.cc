#include "examples/training.h"

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <numeric>
#include <random>

namespace backtape::examples {

Dataset::Dataset(const LabelledImages& data)
    : count_(data.count),
      pixels_(Constant(data.pixels, {count_, LabelledImages::kSide, LabelledImages::kSide, 1})),
      labels_(Cast(Constant(data.labels), DType::kInt64)) {}

Batch Dataset::Take(absl::Span<const int64_t> positions) const {
  const Tensor indices = Constant(positions, {std::ssize(positions)});
  return {Cast(GatherV2(pixels_, indices), DType::kFloat32) / 255, GatherV2(labels_, indices)};
}

std::vector<int64_t> Dataset::Positions() const {
  std::vector<int64_t> positions(count_);
  std::iota(positions.begin(), positions.end(), 0);
  return positions;
}

std::vector<int64_t> Dataset::ShuffledPositions(uint64_t seed, int epoch) const {
  std::vector<int64_t> positions = Positions();
  std::seed_seq seeds = {seed, seed >> 32, static_cast<uint64_t>(epoch)};
  std::shuffle(positions.begin(), positions.end(), std::mt19937_64(seeds));
  return positions;
}

AdamOptions Recipe::ForAdam(const Dataset& data) const {
  const int64_t steps_per_epoch = (data.count() + batch_size - 1) / batch_size;
  return {.learning_rate = learning_rate, .schedule = LinearDecay(epochs * steps_per_epoch)};
}

absl::StatusOr<FashionMnist> LoadImages(const std::string& folder) {
  absl::StatusOr<FashionMnist> data = LoadFashionMnist(folder);
  if (data.ok() && (data->train.count == 0 || data->test.count == 0)) {
    return absl::InvalidArgumentError("the training or the test files hold no images");
  }
  return data;
}

absl::StatusOr<float> TrainStep(Classifier model, Optimizer& optimizer, const Batch& batch) {
  GradientTape tape;
  const Tensor loss = Mean(SparseSoftmaxCrossEntropy(model(batch.images), batch.labels));
  const absl::Status status = optimizer.Step(tape.Gradient(loss, optimizer.variables()));
  return status.ok() ? loss.Item<float>() : status;
}

absl::StatusOr<EpochResult> TrainEpoch(Classifier model, Optimizer& optimizer, const Dataset& data,
                                       const Recipe& recipe, int epoch) {
  const auto start = std::chrono::steady_clock::now();
  const bool on_terminal = isatty(STDERR_FILENO) != 0;
  const std::vector<int64_t> order = data.ShuffledPositions(recipe.seed, epoch);
  double total_loss = 0;
  for (int64_t first = 0; first < data.count(); first += recipe.batch_size) {
    const auto positions = absl::MakeConstSpan(order).subspan(first, recipe.batch_size);
    const absl::StatusOr<float> loss = TrainStep(model, optimizer, data.Take(positions));
    if (!loss.ok()) return loss.status();
    total_loss += *loss * static_cast<double>(positions.size());
    if (on_terminal) std::fprintf(stderr, "%3.0f%%\r", 100.0 * first / data.count());
  }
  const std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - start;
  return EpochResult{total_loss / data.count(), data.count() / seconds.count()};
}

void ReportEpoch(int epoch, const Recipe& recipe, const EpochResult& result) {
  std::fprintf(stderr, "epoch %d/%d: loss %.4f, %.0f images/s\n", epoch, recipe.epochs,
               result.mean_loss, result.images_per_second);
}

absl::StatusOr<double> Accuracy(Classifier model, const Dataset& data) {
  constexpr int64_t kBatchSize = 250;  // All at once, the CNN's activations would take a gigabyte.
  const std::vector<int64_t> positions = data.Positions();
  Tensor hits = Constant(0.0);
  for (int64_t first = 0; first < data.count(); first += kBatchSize) {
    const Batch batch = data.Take(absl::MakeConstSpan(positions).subspan(first, kBatchSize));
    hits = hits + Sum(Cast(Equal(ArgMax(model(batch.images), -1), batch.labels), DType::kFloat64));
  }
  return (hits / data.count()).Item<double>();
}

}  // namespace backtape::examples
