// Trains a classifier on Fashion-MNIST, and scores it on the test images. The networks are in
// classifiers.h, and a training step is in training.cc.

#include "examples/data/fashion_mnist.h"

#include <backtape/backtape.h>

#include <cstdint>
#include <cstdio>
#include <optional>
#include <string>

#include "absl/flags/flag.h"
#include "absl/strings/str_cat.h"
#include "examples/classifiers.h"
#include "examples/command_line.h"
#include "examples/run_file.h"
#include "examples/training.h"

ABSL_FLAG(std::string, model, "mlp", "The network: mlp or cnn.");
ABSL_FLAG(std::string, checkpoint, "",
          "A file to save to after each epoch. If it exists, the run resumes from it.");
ABSL_FLAG(std::string, data, "",
          "The folder with the four IDX files. By default they are found or fetched.");
ABSL_FLAG(std::optional<int>, epochs, std::nullopt,
          "Passes over the training images. By default 10 for mlp, and 4 for cnn.");
ABSL_FLAG(uint64_t, seed, 0, "Seeds the first weights and the order of the images.");
ABSL_FLAG(int, threads, 0, "Threads to compute with; 0 uses every CPU that the process may.");

namespace backtape::examples {
namespace {

absl::Status Train(Classifier model, const NamedVariables& variables, const Dataset& data,
                   const Recipe& recipe, const RunFile& file) {
  Adam adam(nn::Trainable(variables), recipe.ForAdam(data));
  const TrainingState state = {.model = variables, .optimizer = adam.State()};
  const absl::StatusOr<int> epochs_done = file.Resume(state);
  if (!epochs_done.ok()) return epochs_done.status();

  for (int epoch = *epochs_done; epoch < recipe.epochs;) {
    const absl::StatusOr<EpochResult> result = TrainEpoch(model, adam, data, recipe, ++epoch);
    if (!result.ok()) return result.status();
    if (absl::Status status = file.Save(state, epoch); !status.ok()) return status;
    ReportEpoch(epoch, recipe, *result);
  }
  return absl::OkStatus();
}

RunFile RunFileFor(const Recipe& recipe, const LabelledImages& train) {
  const std::string path = TypedPath(absl::GetFlag(FLAGS_checkpoint));
  if (path.empty()) return {};
  return {path,
          {{"--model", absl::GetFlag(FLAGS_model)},
           {"--epochs", absl::StrCat(recipe.epochs)},
           {"--seed", absl::StrCat(recipe.seed)},
           {"--data", absl::StrCat(train.count, " images with checksum ", Checksum(train))}}};
}

absl::Status TrainAndScore(Classifier model, const NamedVariables& variables, Recipe recipe) {
  recipe.epochs = absl::GetFlag(FLAGS_epochs).value_or(recipe.epochs);
  recipe.seed = absl::GetFlag(FLAGS_seed);
  if (recipe.epochs < 0) return absl::InvalidArgumentError("--epochs must not be negative");
  const absl::StatusOr<FashionMnist> data = LoadImages(TypedPath(absl::GetFlag(FLAGS_data)));
  if (!data.ok()) return data.status();

  const RunFile file = RunFileFor(recipe, data->train);
  if (auto status = Train(model, variables, Dataset(data->train), recipe, file); !status.ok()) {
    return status;
  }
  const absl::StatusOr<double> accuracy = Accuracy(model, Dataset(data->test));
  if (accuracy.ok()) std::printf("test accuracy: %.4f\n", *accuracy);
  return accuracy.status();
}

absl::Status Run() {
  if (auto status = SetNumThreads(absl::GetFlag(FLAGS_threads)); !status.ok()) return status;
  if (auto status = SetSeed(absl::GetFlag(FLAGS_seed)); !status.ok()) return status;
  const std::string name = absl::GetFlag(FLAGS_model);
  if (name == "mlp") {
    const Mlp model;
    return TrainAndScore(model, model.State(), kMlpRecipe);
  }
  if (name == "cnn") {
    const Cnn model;
    return TrainAndScore(model, model.State(), kCnnRecipe);
  }
  return absl::InvalidArgumentError("--model must be mlp or cnn, not \"" + name + "\"");
}

}  // namespace
}  // namespace backtape::examples

int main(int argc, char** argv) {
  return backtape::examples::Main(
      argc, argv, "fashion_mnist",
      "[--model=mlp|cnn] [--checkpoint=FILE] [--data=FOLDER] [--epochs=N] [--seed=N] [--threads=N]",
      backtape::examples::Run);
}
