// Trains and scores a classifier of images: any function from a batch of them to its logits.

#ifndef BACKTAPE_EXAMPLES_TRAINING_H_
#define BACKTAPE_EXAMPLES_TRAINING_H_

#include <backtape/backtape.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <numeric>
#include <random>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "examples/data/fashion_mnist.h"

namespace backtape::examples {

using Classifier = absl::FunctionRef<Tensor(const Tensor& images)>;

struct Batch {
  Tensor images;  // float32 [size, 28, 28, 1], from 0 to 1.
  Tensor labels;  // int64 [size]
};

// Images and their labels, on the current device.
class Dataset {
 public:
  explicit Dataset(const LabelledImages& data)
      : count_(data.count),
        pixels_(Constant(data.pixels, {count_, LabelledImages::kSide, LabelledImages::kSide, 1})),
        labels_(Cast(Constant(data.labels), DType::kInt64)) {}

  int64_t count() const { return count_; }

  Batch Take(absl::Span<const int64_t> positions) const {
    const Tensor indices = Constant(positions, {std::ssize(positions)});
    return {Cast(GatherV2(pixels_, indices), DType::kFloat32) / 255, GatherV2(labels_, indices)};
  }

  std::vector<int64_t> Positions() const {
    std::vector<int64_t> positions(count_);
    std::iota(positions.begin(), positions.end(), 0);
    return positions;
  }

  // The order depends on nothing else, so a run that resumes needs no earlier epoch's.
  std::vector<int64_t> ShuffledPositions(uint64_t seed, int epoch) const {
    std::vector<int64_t> positions = Positions();
    std::seed_seq seeds = {seed, seed >> 32, static_cast<uint64_t>(epoch)};
    std::shuffle(positions.begin(), positions.end(), std::mt19937_64(seeds));
    return positions;
  }

 private:
  int64_t count_;
  Tensor pixels_, labels_;
};

// As `LoadFashionMnist`, but an error if there is nothing to train on or to score.
inline absl::StatusOr<FashionMnist> LoadImages(const std::string& folder) {
  absl::StatusOr<FashionMnist> data = LoadFashionMnist(folder);
  if (data.ok() && (data->train.count == 0 || data->test.count == 0)) {
    return absl::InvalidArgumentError("the training or the test files hold no images");
  }
  return data;
}

struct Recipe {
  int epochs;
  int64_t batch_size;
  double learning_rate;
  uint64_t seed = 0;  // Of the order of the images.

  // The rate falls along a line, to 0 at the end of the last epoch.
  AdamOptions ForAdam(const Dataset& data) const {
    const int64_t steps_per_epoch = (data.count() + batch_size - 1) / batch_size;
    return {.learning_rate = learning_rate, .schedule = LinearDecay(epochs * steps_per_epoch)};
  }
};

inline constexpr Recipe kMlpRecipe = {.epochs = 10, .batch_size = 128, .learning_rate = 2e-3};
inline constexpr Recipe kCnnRecipe = {.epochs = 4, .batch_size = 64, .learning_rate = 2e-3};

// Returns the batch's loss.
inline absl::StatusOr<float> TrainStep(Classifier model, Optimizer& optimizer, const Batch& batch) {
  GradientTape tape;
  const Tensor loss = Mean(SparseSoftmaxCrossEntropy(model(batch.images), batch.labels));
  const absl::Status status = optimizer.Step(tape.Gradient(loss, optimizer.variables()));
  return status.ok() ? loss.Item<float>() : status;
}

struct EpochResult {
  double mean_loss;
  double images_per_second;
};

// One pass over `data`. `epoch` counts from 1. A terminal shows how far it has got.
inline absl::StatusOr<EpochResult> TrainEpoch(Classifier model, Optimizer& optimizer,
                                              const Dataset& data, const Recipe& recipe,
                                              int epoch) {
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

inline void ReportEpoch(int epoch, const Recipe& recipe, const EpochResult& result) {
  std::fprintf(stderr, "epoch %d/%d: loss %.4f, %.0f images/s\n", epoch, recipe.epochs,
               result.mean_loss, result.images_per_second);
}

// The share of the images whose greatest logit is their label's.
inline absl::StatusOr<double> Accuracy(Classifier model, const Dataset& data) {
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

#endif  // BACKTAPE_EXAMPLES_TRAINING_H_
