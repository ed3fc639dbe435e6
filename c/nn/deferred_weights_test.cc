// A layer computes a large weight at its first use, and nothing but memory and time shows that.

#include <backtape/backtape.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <thread>
#include <vector>

#include "c/testing/tensor_matchers.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace backtape {
namespace {

using Tensors = std::vector<Tensor>;

constexpr int64_t kDeferredSide = 100;

Variable DeferredWeight() {
  return nn::Dense(kDeferredSide, kDeferredSide, {.generator = Generator(5)}).weight;
}

Tensor FirstValue() {
  return nn::GlorotUniform({kDeferredSide, kDeferredSide}, DType::kFloat32, Generator(5));
}

bool HaveSameValues(const Tensor& a, const Tensor& b) {
  return a.ToVector<float>().value() == b.ToVector<float>().value();
}

TEST(DeferredWeights, TakeNoMemoryAndKeepTheirPlaceInTheStream) {
  const Device& device = *DefaultDevice().value();
  for (const nn::Initializer& initializer : std::vector<nn::Initializer>{
           nn::GlorotUniform, nn::GlorotNormal, nn::HeUniform, nn::HeNormal, nn::LeCunUniform,
           nn::LeCunNormal, nn::Uniform(2), nn::Normal(3)}) {
    const Generator generator(1);
    const Generator twin(1);
    const int64_t before = GetMemoryInfo(device).current;
    const nn::Dense layer(70, 90, {false, initializer, DType::kFloat64, generator});
    EXPECT_LT(GetMemoryInfo(device).current - before, 100);
    const Tensor next = generator.Uniform({4});
    ASSERT_OK(generator.Seed(2));
    EXPECT_EQ(layer.weight.Read().ToVector<double>().value(),
              initializer({90, 70}, DType::kFloat64, twin).ToVector<double>().value());
    EXPECT_TRUE(HaveSameValues(next, twin.Uniform({4})));
    EXPECT_EQ(&layer.weight.Read().device(), &device);
    EXPECT_TRUE(layer.weight.trainable());
  }
}

TEST(DeferredWeights, BadArgumentsAreStillRefusedAtOnce) {
  EXPECT_THAT(nn::Dense(100, 100, {.initializer = nn::Normal(-1)}).weight.status(),
              IsInvalid("standard_deviation"));
  EXPECT_THAT(nn::Dense(100, 100, {.dtype = DType::kInt32}).weight.status(), IsInvalid("dtype"));
  EXPECT_EQ(nn::Dense(int64_t{1} << 28, int64_t{1} << 28, {.bias = false}).weight.status().code(),
            absl::StatusCode::kResourceExhausted);
}

TEST(DeferredWeights, AnyFirstUseFindsTheValue) {
  const std::function<Tensor(const Variable&)> uses[] = {
      [](const Variable& w) { return w.resource(); },
      [](const Variable& w) {
        EXPECT_OK(w.AssignAdd(1));
        return w.Read();
      },
      [](const Variable& w) {
        GradientTape tape;
        return tape.Gradient(Sum(Square(w)), {w}).value()[0];
      },
      [](const Variable& w) {
        const TracedFunction twice(
            [&](absl::Span<const Tensor>) -> absl::StatusOr<Tensors> { return Tensors{w * 2}; });
        return twice().value()[0];
      },
      [](const Variable& w) {
        const CheckNumericsScope check;
        EXPECT_OK(Adam({w}).Step(Tensors{Ones(w.shape())}));
        return w.Read();
      },
  };
  for (const auto& use : uses) {
    EXPECT_TRUE(HaveSameValues(use(DeferredWeight()), use(Variable(FirstValue()))));
  }
}

TEST(DeferredWeights, ALayerMayBeMadeInATrace) {
  Variable weight;
  const TracedFunction lazy([&](absl::Span<const Tensor>) -> absl::StatusOr<Tensors> {
    if (!weight.ok()) weight = DeferredWeight();
    return Tensors{weight.Read()};
  });
  EXPECT_TRUE(HaveSameValues(lazy().value()[0], FirstValue()));
}

TEST(DeferredWeights, ThreadsThatRaceToUpdateOneLoseNothing) {
  constexpr int kThreads = 4;
  Tensor expected = FirstValue();
  for (int i = 0; i < kThreads; ++i) expected = expected + 1;
  for (int round = 0; round < 10; ++round) {
    const Variable weight = DeferredWeight();
    std::vector<std::jthread> threads(kThreads);
    for (std::jthread& thread : threads) {
      thread = std::jthread([&] { EXPECT_OK(weight.AssignAdd(1)); });
    }
    threads.clear();
    EXPECT_TRUE(HaveSameValues(weight, expected));
  }
}

TEST(DeferredWeights, KeepTheInstructionSetAndOutliveTheRuntime) {
  Variable weight;
  Tensor expected;
  {
    const auto runtime = Runtime::Create({.instruction_set = InstructionSet::kBaseline}).value();
    const ContextScope scope(runtime->context());
    const DeviceScope on_host(CpuDevice());
    weight = nn::Embedding(100, 100, {.generator = Generator(5)}).weight;
    expected = nn::Normal(1)({100, 100}, DType::kFloat32, Generator(5));
  }
  EXPECT_TRUE(HaveSameValues(weight, expected));
}

TEST(DeferredWeights, AForkedChildComputesTheSame) {
  const DeviceScope on_host(CpuDevice());
  ASSERT_OK(SetSeed(5));
  const Variable weight = nn::Dense(kDeferredSide, kDeferredSide).weight;
  const pid_t child = fork();
  if (child == 0) _exit(HaveSameValues(weight, FirstValue()) ? 0 : 1);
  int status = -1;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  EXPECT_EQ(status, 0);
}

}  // namespace
}  // namespace backtape
