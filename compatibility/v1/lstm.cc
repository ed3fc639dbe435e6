// Trains an LSTM to tell whether the first of six numbers is positive, with Adam, a schedule and
// clipping, and restores it from a checkpoint.

#include <backtape/backtape.h>

#include <cstdlib>
#include <filesystem>
#include <iostream>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"

namespace {

namespace bt = backtape;
namespace nn = bt::nn;

constexpr int kBatch = 32;
constexpr int kLength = 6;
constexpr int kWidth = 8;
constexpr int kSteps = 150;

struct Lstm {
  nn::Dense gates{1 + kWidth, 4 * kWidth};
  nn::Dense output{kWidth, 2};

  // From [length, batch, 1] to the logits, [batch, 2].
  bt::Tensor operator()(const bt::Tensor& x) const {
    bt::Tensor h = bt::Zeros({x.size(1), kWidth});
    bt::Tensor c = h;
    for (int t = 0; t < kLength; ++t) {
      const bt::Tensor joined = bt::ConcatV2({Index(x, {t}), h}, /*axis=*/1);
      const std::vector<bt::Tensor> z = Split(gates(joined), /*num_split=*/4, /*axis=*/1);
      c = Sigmoid(z[0] + 1) * c + Sigmoid(z[1]) * Tanh(z[2]);
      h = Sigmoid(z[3]) * Tanh(c);
    }
    return output(h);
  }
  bt::NamedVariables State() const { return nn::Collect({{"gates", gates}, {"output", output}}); }
};

bt::Tensor Loss(const Lstm& model, const bt::Tensor& x) {
  const bt::Tensor labels = Cast(Greater(Index(x, {0, bt::kAll, 0}), 0), bt::DType::kInt32);
  return Mean(SparseSoftmaxCrossEntropy(model(x), labels));
}

bt::Adam MakeOptimizer(const Lstm& model) {
  return bt::Adam(nn::Trainable(model.State()),
                  {.learning_rate = 0.05,
                   .max_gradient_norm = 1,
                   .schedule = bt::WarmUp(10, bt::CosineDecay(kSteps - 10))});
}

absl::Status Run(const std::string& path) {
  if (absl::Status status = bt::SetSeed(1); !status.ok()) return status;
  const bt::Tensor held_out = bt::RandomNormal({kLength, 256, 1});
  const Lstm model;
  bt::Adam adam = MakeOptimizer(model);

  const absl::StatusOr<float> before = Loss(model, held_out).Item<float>();
  if (!before.ok()) return before.status();
  for (int step = 0; step < kSteps; ++step) {
    bt::GradientTape tape;
    const bt::Tensor loss = Loss(model, bt::RandomNormal({kLength, kBatch, 1}));
    absl::Status status = adam.Step(tape.Gradient(loss, adam.variables()));
    if (!status.ok()) return status;
  }
  const absl::StatusOr<float> after = Loss(model, held_out).Item<float>();
  if (!after.ok()) return after.status();
  const std::string losses = absl::StrCat("the loss went from ", *before, " to ", *after);
  if (!(*after < *before / 2)) return absl::InternalError(losses);
  std::cout << losses << '\n';

  const bt::TrainingState state = {.model = model.State(), .optimizer = adam.State()};
  const bt::FileMetadata notes = {{"task", "first sign"}};
  if (absl::Status status = bt::SaveCheckpoint(path, state, notes); !status.ok()) return status;

  const Lstm restored;
  const bt::Adam restored_adam = MakeOptimizer(restored);
  const absl::StatusOr<bt::FileMetadata> metadata =
      bt::LoadCheckpoint(path, {.model = restored.State(), .optimizer = restored_adam.State()});
  if (!metadata.ok()) return metadata.status();
  if (*metadata != notes) return absl::InternalError("the metadata differs");

  const absl::StatusOr<std::vector<float>> expected = model(held_out).ToVector<float>();
  if (!expected.ok()) return expected.status();
  const absl::StatusOr<std::vector<float>> actual = restored(held_out).ToVector<float>();
  if (!actual.ok()) return actual.status();
  if (*actual != *expected) return absl::InternalError("the restored model's output differs");
  return absl::OkStatus();
}

}  // namespace

int main() {
  const char* const folder = std::getenv("TEST_TMPDIR");
  std::filesystem::path path = folder != nullptr ? folder : std::filesystem::temp_directory_path();
  path /= "backtape_lstm.safetensors";
  const absl::Status status = Run(path.string());
  std::filesystem::remove(path);
  if (!status.ok()) std::cerr << status << '\n';
  return status.ok() ? 0 : 1;
}
