// Trains and scores a classifier of images: any function from a batch of them to its logits.

#ifndef BACKTAPE_EXAMPLES_TRAINING_H_
#define BACKTAPE_EXAMPLES_TRAINING_H_

#include <backtape/backtape.h>

#include <cstdint>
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
  explicit Dataset(const LabelledImages& data);

  int64_t count() const { return count_; }

  Batch Take(absl::Span<const int64_t> positions) const;

  std::vector<int64_t> Positions() const;

  // The order depends on nothing else, so a run that resumes needs no earlier epoch's.
  std::vector<int64_t> ShuffledPositions(uint64_t seed, int epoch) const;

 private:
  int64_t count_;
  Tensor pixels_, labels_;
};

// As `LoadFashionMnist`, but an error if there is nothing to train on or to score.
absl::StatusOr<FashionMnist> LoadImages(const std::string& folder);

struct Recipe {
  int epochs;
  int64_t batch_size;
  double learning_rate;
  uint64_t seed = 0;  // Of the order of the images.

  // The rate falls along a line, to 0 at the end of the last epoch.
  AdamOptions ForAdam(const Dataset& data) const;
};

inline constexpr Recipe kMlpRecipe = {.epochs = 10, .batch_size = 128, .learning_rate = 2e-3};
inline constexpr Recipe kCnnRecipe = {.epochs = 4, .batch_size = 64, .learning_rate = 2e-3};

// Returns the batch's loss.
absl::StatusOr<float> TrainStep(Classifier model, Optimizer& optimizer, const Batch& batch);

struct EpochResult {
  double mean_loss;
  double images_per_second;
};

// One pass over `data`. `epoch` counts from 1. A terminal shows how far it has got.
absl::StatusOr<EpochResult> TrainEpoch(Classifier model, Optimizer& optimizer, const Dataset& data,
                                       const Recipe& recipe, int epoch);

void ReportEpoch(int epoch, const Recipe& recipe, const EpochResult& result);

// The share of the images whose greatest logit is their label's.
absl::StatusOr<double> Accuracy(Classifier model, const Dataset& data);

}  // namespace backtape::examples

#endif  // BACKTAPE_EXAMPLES_TRAINING_H_
