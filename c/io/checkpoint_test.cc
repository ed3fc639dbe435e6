#include <cstddef>
#include <fstream>
#include <string>
#include <utility>
#include <vector>

#include "c/backtape.h"
#include "c/io/test_files.h"
#include "gmock/gmock.h"

namespace backtape {
namespace {

using Checkpoints = FileTest;

constexpr char kVersion1[] = "c/io/testdata/checkpoint_v1.safetensors";
constexpr char kVersion2[] = "c/io/testdata/checkpoint_v2.safetensors";

// Draws its first weights and every batch from the default stream.
struct Training {
  void Train(int steps) {
    for (int i = 0; i < steps; ++i) {
      const Tensor x = RandomNormal({8, 3});
      GradientTape tape;
      const Tensor loss = Mean(Square(Tanh(MatMul(x, w) + b) - x));
      ASSERT_OK(adam.Step(tape.Gradient(loss, adam.variables())));
    }
  }

  std::string Bits() const { return Exactly(w) + Exactly(b); }

  Variable w{RandomNormal({3, 3})};
  Variable b{RandomNormal({3})};
  Adam adam{{w, b}, {.learning_rate = 0.1}};
  TrainingState state = {.model = {{"w", w}, {"b", b}}, .optimizer = adam.State()};
};

TEST_F(Checkpoints, AResumedRunIsBitIdentical) {
  ASSERT_OK(SetSeed(1));
  Training whole;
  whole.Train(5);
  ASSERT_OK(whole.adam.SetLearningRate(0.03));
  ASSERT_OK(SaveCheckpoint(Path(), whole.state, {{"step", "5"}}));
  whole.Train(5);

  ASSERT_OK(SetSeed(2));
  Training resumed;
  const absl::StatusOr<FileMetadata> metadata = LoadCheckpoint(Path(), resumed.state);
  ASSERT_OK(metadata.status());
  EXPECT_EQ(*metadata, (FileMetadata{{"step", "5"}}));
  EXPECT_NE(resumed.Bits(), whole.Bits());
  resumed.Train(5);
  EXPECT_EQ(resumed.Bits(), whole.Bits());
}

TEST_F(Checkpoints, AnotherOptimizerChangesNothingButNoneWillDo) {
  const Training saved;
  ASSERT_OK(SaveCheckpoint(Path(), saved.state));
  const Training other;
  const std::string before = other.Bits();
  const Generator generator(9);
  EXPECT_THAT(
      LoadCheckpoint(Path(), {other.state.model, Sgd({other.w}).State(), &generator}).status(),
      IsInvalid("extra: \"optimizer.w.first_moment\""));
  EXPECT_EQ(other.Bits(), before);
  EXPECT_THAT(generator.state().Read(), HasValues({9, 0}));
  ASSERT_OK(LoadCheckpoint(Path(), {.model = other.state.model}).status());
  EXPECT_EQ(other.Bits(), saved.Bits());
}

TEST_F(Checkpoints, OptimizerStateFollowsItsVariablesName) {
  const Variable a(Constant(0.0)), b(Constant(0.0)), c(Constant(0.0));
  const auto state_of = [&](const NamedVariables& model, const Sgd& main, const Sgd& other) {
    return TrainingState{model, nn::Collect({{"main", main}, {"other", other}})};
  };
  constexpr double kMomentum = 0.5;
  const auto sgd = [&](std::vector<Variable> variables) {
    return Sgd(std::move(variables), {.learning_rate = 1, .momentum = kMomentum});
  };
  Sgd main = sgd({a, b}), other = sgd({c});
  ASSERT_OK(main.Step({Constant(2.0), Constant(4.0)}));
  ASSERT_OK(other.Step({Constant(8.0)}));
  const NamedVariables model = {{"a", a}, {"variable.0", b}, {"tied", a}, {"c", c}};
  ASSERT_OK(SaveCheckpoint(Path(), state_of(model, main, other)));

  const NamedVariables reversed(model.rbegin(), model.rend());
  Sgd swapped = sgd({b, a});
  ASSERT_OK(LoadCheckpoint(Path(), state_of(reversed, swapped, other)).status());
  ASSERT_OK(swapped.Step({Constant(0.0), Constant(0.0)}));
  EXPECT_THAT(Pack({a, b}), HasValues({-2 - 2 * kMomentum, -4 - 4 * kMomentum}));

  EXPECT_THAT(LoadCheckpoint(Path(), state_of(model, sgd({a, c}), sgd({b}))).status(),
              IsInvalid("missing: \"optimizer.main.c.velocity\""));
  EXPECT_THAT(SaveCheckpoint(Path(), state_of({{"a", a}, {"c", c}}, main, other)),
              IsInvalid("not in the model: its \"main.variable.1\""));
}

TEST_F(Checkpoints, LbfgsNeedsItsVariablesInTheSameOrder) {
  const Variable a(Constant(1.0)), b(Constant(2.0));
  const NamedVariables model = {{"a", a}, {"b", b}};
  ASSERT_OK(SaveCheckpoint(Path(), {model, Lbfgs({a, b}).State()}));
  EXPECT_THAT(LoadCheckpoint(Path(), {model, Lbfgs({b, a}).State()}).status(),
              IsInvalid("\"variable.0\" is \"b\", but was \"a\""));
  const absl::StatusOr<FileMetadata> loaded =
      LoadCheckpoint(Path(), {model, Lbfgs({a, b}).State()});
  ASSERT_OK(loaded.status());
  EXPECT_EQ(*loaded, FileMetadata{});
}

TEST_F(Checkpoints, EveryVersionLoadsAndTheLastIsWhatWeWrite) {
  for (const char* path : {kVersion1, kVersion2}) {
    const Variable w(Zeros({2}));
    const Adam adam({w});
    const Generator generator;
    const TrainingState state = {{{"w", w}}, adam.State(), &generator};
    const absl::StatusOr<FileMetadata> metadata = LoadCheckpoint(path, state);
    ASSERT_OK(metadata.status());
    EXPECT_EQ(*metadata, (FileMetadata{{"step", "3"}}));
    EXPECT_THAT(w.Read(), HasValues({1.5, -2}));
    EXPECT_THAT(adam.learning_rate().Read(), HasValues({0.25}));
    EXPECT_THAT(generator.state().Read(), HasValues({7, 4}));
    ASSERT_OK(SaveCheckpoint(Path(), state, *metadata));
    EXPECT_EQ(Contents(Path()), Contents(kVersion2));
  }
}

TEST_F(Checkpoints, AnyChangedByteIsRefused) {
  const Training saved, other;
  ASSERT_OK(SaveCheckpoint(Path(), saved.state, {{"a key that sorts first", "5"}}));
  const std::string whole = Contents(Path()), before = other.Bits();
  for (size_t i = 0; i < whole.size(); ++i) {
    // Among these, version 2 becomes 1, and a space of padding becomes other white space.
    for (const int flipped : {0x01, 0x03, 0x2A}) {
      std::string changed = whole;
      changed[i] = static_cast<char>(changed[i] ^ flipped);
      std::ofstream(Path()) << changed;
      // Without an optimizer, a part of the file is skipped.
      ASSERT_EQ(LoadCheckpoint(Path(), {.model = other.state.model}).status().code(),
                absl::StatusCode::kDataLoss)
          << "byte " << i;
      ASSERT_FALSE(ParseSafetensors(changed).ok()) << "byte " << i;
    }
  }
  EXPECT_EQ(other.Bits(), before);
  const auto has_changed = FailsWith(absl::StatusCode::kDataLoss, "has changed");
  EXPECT_THAT(LoadSafetensors(Path()).status(), has_changed);
  EXPECT_THAT(LoadWeights(Path(), {{"model.w", other.w}}, {.allow_extra = true}), has_changed);
}

TEST_F(Checkpoints, MayBeEditedAsSafetensors) {
  const Variable large(Zeros({100'000}));
  ASSERT_OK(SaveCheckpoint(Path(), {.model = {{"large", large}}}));
  absl::StatusOr<TensorFile> file = LoadSafetensors(Path());
  ASSERT_OK(file.status());
  file->tensors["model.large"] = Ones({100'000});
  ASSERT_OK(SaveSafetensors(Path(), file->tensors, file->metadata));
  ASSERT_OK(LoadCheckpoint(Path(), {.model = {{"large", large}}}).status());
  EXPECT_THAT(Sum(large), HasValues({100'000}));
}

TEST_F(Checkpoints, OtherVersionsAreRefused) {
  const auto load = [&](const FileMetadata& metadata) {
    EXPECT_OK(SaveSafetensors(Path(), {}, metadata));
    return LoadCheckpoint(Path(), {}).status();
  };
  constexpr char kKey[] = "backtape.checkpoint_version";
  EXPECT_THAT(load({{kKey, "3"}}), FailsWith(absl::StatusCode::kUnimplemented, "version 3"));
  EXPECT_THAT(load({{kKey, "2"}}), FailsWith(absl::StatusCode::kDataLoss, "lost its checksum"));
  EXPECT_THAT(load({{kKey, "one"}}), FailsWith(absl::StatusCode::kDataLoss, "\"one\""));
  EXPECT_THAT(load({}), IsInvalid("not a checkpoint"));
  EXPECT_THAT(SaveCheckpoint(Path(), {}, {{kKey, "2"}}), IsInvalid("reserved"));
}

}  // namespace
}  // namespace backtape
