// A spatial transformer (Jaderberg et al., 2015) that learns to undo random rotations of the
// Fashion-MNIST images. A small network chooses an angle for each image, and turns the image by it
// before a classifier sees it.
//
// It is never told an angle. It learns from the classifier's loss alone, whose gradient passes
// through the resampling to the transform. The same classifier is also trained without it.

#include <backtape/backtape.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <numbers>
#include <string>
#include <vector>

#include "absl/flags/flag.h"
#include "examples/classifiers.h"
#include "examples/command_line.h"
#include "examples/data/png.h"
#include "examples/training.h"

ABSL_FLAG(std::string, picture, "spatial_transformer.png",
          "Gets three rows of test images: as they were, turned at random, and turned back.");
ABSL_FLAG(double, degrees, 90, "Images are turned by up to this much either way, from 0 to 180.");
ABSL_FLAG(std::string, data, "",
          "The folder with the four IDX files. By default they are found or fetched.");
ABSL_FLAG(int, epochs, 10, "Passes over the training images, for each of the two models.");
ABSL_FLAG(uint64_t, seed, 0, "Seeds the first weights, the order of the images and the angles.");
ABSL_FLAG(int, threads, 0, "Threads to compute with; 0 uses every CPU that the process may.");

namespace backtape::examples {
namespace {

constexpr double kRadiansPerDegree = std::numbers::pi / 180;
constexpr int64_t kPictureColumns = 16;
constexpr int64_t kTiltSamples = 10000;

Tensor Turn(const Tensor& images, const Tensor& angles) {
  return ImageProjectiveTransformV2(images, RotationTransforms(angles, kSide, kSide),
                                    {kSide, kSide}, Interpolation::kBilinear);
}

// One for each image, in radians, of up to `degrees` either way.
Tensor RandomAngles(const Tensor& images, double degrees, const Generator& generator) {
  return (2 * generator.Uniform({images.size(0)}) - 1) * (degrees * kRadiansPerDegree);
}

struct SpatialTransformer {
  // The sides go from 28 to 14, 10, 5 and 3.
  static constexpr int64_t kFeatures = int64_t{3} * 3 * 32;

  nn::Conv2D first{1, 16, {5, 5}, {.initializer = nn::HeNormal}};
  nn::Conv2D second{16, 32, {3, 3}, {.initializer = nn::HeNormal}};
  nn::Dense hidden{kFeatures, 64, {.initializer = nn::HeNormal}};
  // It starts by turning nothing.
  nn::Dense angle{64, 1, {.bias = false, .initializer = nn::Normal(0)}};

  Tensor Angles(const Tensor& images) const {
    Tensor h = Relu(MaxPool(first(AvgPool(images, {2, 2})), {2, 2}));
    h = Relu(hidden(Reshape(Relu(second(h)), {-1, kFeatures})));
    return Reshape(angle(h), {-1});
  }
  Tensor operator()(const Tensor& images) const { return Turn(images, Angles(images)); }
  NamedVariables State() const {
    return nn::Collect(
        {{"first", first}, {"second", second}, {"hidden", hidden}, {"angle", angle}});
  }
};

struct Experiment {
  Dataset train, test;
  Recipe recipe;
  double degrees;

  // Every model gets the same images, in the same order and at the same angles.
  absl::StatusOr<double> TrainAndScore(Classifier model, const NamedVariables& variables) const {
    const Generator generator(recipe.seed + 1);
    double range = 0;
    const auto on_turned = [&](const Tensor& images) {
      return model(Turn(images, RandomAngles(images, range, generator)));
    };
    Adam adam(nn::Trainable(variables), recipe.ForAdam(train));
    for (int epoch = 0; epoch < recipe.epochs;) {
      // Any one tilt would suit the classifier. The angles grow from none over the first half of
      // the run, so it learns upright images first, and the transformer is drawn to those.
      range = degrees * std::min(1.0, 2.0 * epoch / recipe.epochs);
      const auto result = TrainEpoch(on_turned, adam, train, recipe, ++epoch);
      if (!result.ok()) return result.status();
      ReportEpoch(epoch, recipe, *result);
    }
    range = degrees;
    return Accuracy(on_turned, test);
  }

  Tensor FirstTestImages(int64_t count) const {
    std::vector<int64_t> positions = test.Positions();
    positions.resize(std::min(count, test.count()));
    return test.Take(positions).images;
  }

  // Prints how far from upright the test images are, before the transformer and after it.
  absl::Status ReportTilt(const SpatialTransformer& transformer) const {
    const Tensor upright = FirstTestImages(kTiltSamples);
    const Tensor before = RandomAngles(upright, degrees, Generator(recipe.seed + 2));
    const Tensor after = before + transformer.Angles(Turn(upright, before));
    const Tensor both = Pack({before, after});
    const Tensor within_half_a_turn = Atan2(Sin(both), Cos(both));
    const auto means = (Mean(Abs(within_half_a_turn), {1}) / kRadiansPerDegree).ToVector<float>();
    if (!means.ok()) return means.status();
    std::printf("mean tilt in degrees before the transformer: %.1f\n", (*means)[0]);
    std::printf("mean tilt in degrees after the transformer: %.1f\n", (*means)[1]);
    return absl::OkStatus();
  }

  absl::Status Draw(const SpatialTransformer& transformer, const std::string& path) const {
    const Tensor upright = FirstTestImages(kPictureColumns);
    const Tensor turned = Turn(upright, RandomAngles(upright, degrees, Generator(recipe.seed + 2)));
    // [row, column, y, x, 1], with a grey frame around each image.
    const Tensor tiles = PadV2(Pack({upright, turned, transformer(turned)}),
                               {{0, 0}, {0, 0}, {1, 1}, {1, 1}, {0, 0}}, 0.3F);
    const Tensor picture = Cast(Round(255 * Transpose(tiles, {0, 2, 1, 3, 4})), DType::kUInt8);
    const auto pixels = picture.ToVector<uint8_t>();
    if (!pixels.ok()) return pixels.status();
    return WritePng(path, *pixels, picture.size(0) * picture.size(1),
                    picture.size(2) * picture.size(3));
  }
};

absl::Status Compare(const Experiment& experiment, const std::string& picture) {
  // Each classifier is the first draw after the seed, so both start from the same weights.
  if (auto status = SetSeed(experiment.recipe.seed); !status.ok()) return status;
  const Mlp alone;
  if (auto status = SetSeed(experiment.recipe.seed); !status.ok()) return status;
  const Mlp classifier;
  const SpatialTransformer transformer;

  std::fprintf(stderr, "The classifier alone\n");
  const absl::StatusOr<double> without = experiment.TrainAndScore(alone, alone.State());
  if (!without.ok()) return without.status();
  std::printf("test accuracy without the transformer: %.4f\n", *without);

  std::fprintf(stderr, "The classifier after a spatial transformer\n");
  const absl::StatusOr<double> with = experiment.TrainAndScore(
      [&](const Tensor& images) { return classifier(transformer(images)); },
      nn::Collect({{"transformer", transformer}, {"classifier", classifier}}));
  if (!with.ok()) return with.status();
  std::printf("test accuracy with the transformer: %.4f\n", *with);

  if (auto status = experiment.ReportTilt(transformer); !status.ok()) return status;
  if (auto status = experiment.Draw(transformer, picture); !status.ok()) return status;
  std::fprintf(stderr, "Wrote %s\n", picture.c_str());
  return absl::OkStatus();
}

absl::Status Run() {
  Recipe recipe = kMlpRecipe;
  recipe.epochs = absl::GetFlag(FLAGS_epochs);
  recipe.seed = absl::GetFlag(FLAGS_seed);
  const double degrees = absl::GetFlag(FLAGS_degrees);
  const std::string picture = TypedPath(absl::GetFlag(FLAGS_picture));
  if (recipe.epochs < 0) return absl::InvalidArgumentError("--epochs must not be negative");
  if (std::isnan(degrees) || degrees < 0 || degrees > 180) {
    return absl::InvalidArgumentError("--degrees must be from 0 to 180");
  }
  if (picture.empty()) return absl::InvalidArgumentError("--picture must name a file");
  if (auto status = SetNumThreads(absl::GetFlag(FLAGS_threads)); !status.ok()) return status;
  const absl::StatusOr<FashionMnist> data = LoadImages(TypedPath(absl::GetFlag(FLAGS_data)));
  if (!data.ok()) return data.status();
  return Compare({Dataset(data->train), Dataset(data->test), recipe, degrees}, picture);
}

}  // namespace
}  // namespace backtape::examples

int main(int argc, char** argv) {
  return backtape::examples::Main(
      argc, argv, "spatial_transformer",
      "[--picture=FILE] [--degrees=X] [--data=FOLDER] [--epochs=N] [--seed=N] [--threads=N]",
      backtape::examples::Run);
}
