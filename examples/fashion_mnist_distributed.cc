// fashion_mnist.cc on any number of ranks, each of which takes a part of every batch:
//
//   mpirun -n 2 fashion_mnist_distributed --model=cnn

#include <backtape/backtape.h>
#include <backtape/distributed.h>

#include <chrono>
#include <cstdint>
#include <cstdio>
#include <optional>
#include <string>
#include <vector>

#include "absl/flags/flag.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "examples/classifiers.h"
#include "examples/command_line.h"
#include "examples/data/fashion_mnist.h"
#include "examples/training.h"

ABSL_FLAG(std::string, model, "mlp", "The network: mlp or cnn.");
ABSL_FLAG(std::string, checkpoint, "",
          "A file to save to after each epoch. Any number of ranks resumes from it.");
ABSL_FLAG(std::string, data, "",
          "The folder with the four IDX files. By default they are found or fetched.");
ABSL_FLAG(std::optional<int>, epochs, std::nullopt,
          "Passes over the training images. By default 10 for mlp, and 4 for cnn.");
ABSL_FLAG(std::optional<int64_t>, batch, std::nullopt,
          "Images per step, over all ranks. By default 128 for mlp, and 64 for cnn.");
ABSL_FLAG(uint64_t, seed, 0, "Seeds the first weights and the order of the images.");

namespace backtape::examples {
namespace {

constexpr char kEpochKey[] = "epochs_done";
constexpr char kSettingsKey[] = "settings";

// All ranks shuffle alike, and each takes its shard of every batch.
absl::StatusOr<EpochResult> TrainShards(const Communicator& world, DataParallel& parallel,
                                        Classifier model, Adam& adam, const Dataset& data,
                                        const Recipe& recipe, int epoch) {
  const auto start = std::chrono::steady_clock::now();
  const std::vector<int64_t> order = data.ShuffledPositions(recipe.seed, epoch);
  Tensor total_loss = Constant(0.0);
  for (int64_t first = 0; first < data.count(); first += recipe.batch_size) {
    const auto positions = absl::MakeConstSpan(order).subspan(first, recipe.batch_size);
    const Shard shard = world.ShardOf(std::ssize(positions));
    GradientTape tape;
    Tensor loss;
    if (shard.size > 0) {
      const Batch batch = data.Take(positions.subspan(shard.begin, shard.size));
      loss = Mean(SparseSoftmaxCrossEntropy(model(batch.images), batch.labels));
    }
    if (auto status = adam.Step(parallel.Gradient(tape, loss, shard.size)); !status.ok()) {
      return status;
    }
    if (shard.size > 0) total_loss = total_loss + Cast(loss, DType::kFloat64) * shard.size;
  }
  const absl::StatusOr<double> sum = world.AllReduce(total_loss).Item<double>();
  if (!sum.ok()) return sum.status();
  const std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - start;
  return EpochResult{*sum / data.count(), data.count() / seconds.count()};
}

absl::Status Train(const Communicator& world, Classifier model, const NamedVariables& variables,
                   const LabelledImages& images, const Recipe& recipe) {
  absl::StatusOr<DataParallel> parallel = DataParallel::Create(world, variables);
  if (!parallel.ok()) return parallel.status();
  const Dataset data(images);
  Adam adam(parallel->variables(), recipe.ForAdam(data));

  // All that decides the result, which the number of ranks does not.
  const std::string settings =
      absl::StrCat("--epochs=", recipe.epochs, " --batch=", recipe.batch_size,
                   " --seed=", recipe.seed, " on images with checksum ", Checksum(images));
  const std::string path = TypedPath(absl::GetFlag(FLAGS_checkpoint));
  const auto save = [&](int epochs_done) {
    if (path.empty()) return absl::OkStatus();
    return parallel->SaveCheckpoint(
        path, adam.State(), {{kSettingsKey, settings}, {kEpochKey, absl::StrCat(epochs_done)}});
  };

  int epoch = 0;
  if (!path.empty()) {
    absl::StatusOr<FileMetadata> saved = parallel->LoadCheckpoint(path, adam.State());
    if (!saved.ok()) {
      // Saving now has a path that cannot be written fail before any work is lost.
      if (auto status = absl::IsNotFound(saved.status()) ? save(0) : saved.status(); !status.ok()) {
        return status;
      }
    } else if ((*saved)[kSettingsKey] != settings ||
               !absl::SimpleAtoi((*saved)[kEpochKey], &epoch)) {
      return absl::FailedPreconditionError(path + " belongs to another run than " + settings);
    } else if (world.rank() == 0) {
      std::fprintf(stderr, "resuming after epoch %d\n", epoch);
    }
  }
  while (epoch < recipe.epochs) {
    const auto result = TrainShards(world, *parallel, model, adam, data, recipe, ++epoch);
    if (!result.ok()) return result.status();
    if (absl::Status status = save(epoch); !status.ok()) return status;
    if (world.rank() == 0) ReportEpoch(epoch, recipe, *result);
  }
  return absl::OkStatus();
}

absl::Status TrainAndScore(Classifier model, const NamedVariables& variables, Recipe recipe) {
  recipe.epochs = absl::GetFlag(FLAGS_epochs).value_or(recipe.epochs);
  recipe.batch_size = absl::GetFlag(FLAGS_batch).value_or(recipe.batch_size);
  recipe.seed = absl::GetFlag(FLAGS_seed);
  if (recipe.epochs < 0) return absl::InvalidArgumentError("--epochs must not be negative");
  if (recipe.batch_size < 1 || recipe.batch_size > 1'000'000) {
    return absl::InvalidArgumentError("--batch must be from 1 to a million");
  }
  const absl::StatusOr<Communicator> world = Communicator::Create();
  if (!world.ok()) return world.status();
  const absl::StatusOr<FashionMnist> data = LoadImages(TypedPath(absl::GetFlag(FLAGS_data)));
  if (absl::Status status = world->Agree(data.status()); !status.ok()) return status;

  if (auto status = Train(*world, model, variables, data->train, recipe); !status.ok()) {
    return status;
  }
  if (world->rank() != 0) return absl::OkStatus();
  const absl::StatusOr<double> accuracy = Accuracy(model, Dataset(data->test));
  if (accuracy.ok()) std::printf("test accuracy: %.4f\n", *accuracy);
  return accuracy.status();
}

absl::Status Run() {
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
      argc, argv, "fashion_mnist_distributed",
      "[--model=mlp|cnn] [--checkpoint=FILE] [--data=FOLDER] [--epochs=N] [--batch=N] [--seed=N]",
      backtape::examples::Run);
}
