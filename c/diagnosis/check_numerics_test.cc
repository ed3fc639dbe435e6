#include "c/diagnosis/check_numerics.h"

#include <complex>
#include <limits>
#include <optional>
#include <source_location>
#include <string>
#include <thread>
#include <vector>

#include "absl/strings/str_cat.h"
#include "c/autodiff/blocks/blocks.h"
#include "c/autodiff/forward_accumulator.h"
#include "c/autodiff/gradient_tape.h"
#include "c/nn/layers.h"
#include "c/nn/optimizers.h"
#include "c/ops/array_ops.h"
#include "c/ops/elementwise_ops.h"
#include "c/ops/formula_ops.h"
#include "c/ops/reduction_ops.h"
#include "c/ops/softmax_ops.h"
#include "c/testing/tensor_matchers.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace backtape {
namespace {

using testing::EndsWith;

constexpr double kInf = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

std::string NextLine(std::source_location place = std::source_location::current()) {
  return absl::StrCat(place.file_name(), ":", place.line() + 1);
}

std::string MessageOf(const absl::Status& status) { return std::string(status.message()); }

TEST(CheckNumericsTest, NamesTheOpTheElementAndTheLine) {
  const Tensor x = Constant({1.0, 4.0, 9.0, -1.0}, {2, 2});
  {
    const CheckNumericsScope check;
    const std::string line = NextLine();
    const Tensor y = Sqrt(x);
    EXPECT_THAT(
        Sum(y).status(),
        IsInvalid("Sqrt: the result (float64[2, 2]) has NaN at [1, 1]; Sqrt ran at " + line));
    EXPECT_THAT(Log(Constant(0.0F)).status(), IsInvalid("(float32[]) is an infinity"));
    EXPECT_THAT((Constant({std::complex(1.0), std::complex(1.0, 1e300)}) * 1e300).status(),
                IsInvalid("has an infinity at [1]"));
    EXPECT_THAT((Constant({std::complex(1.0F), std::complex(1.0F, 1e30F)}) * 1e30).status(),
                IsInvalid("has an infinity at [1]"));
    EXPECT_THAT(Cast(Constant({1.0F, 1e5F}), DType::kFloat16).status(),
                IsInvalid("has an infinity at [1]"));
    EXPECT_OK(Cast(Constant({1.0F, 3e38F}), DType::kBFloat16).status());
    EXPECT_THAT(Cast(Constant({1.0, 1e300}), DType::kBFloat16).status(),
                IsInvalid("has an infinity at [1]"));
    EXPECT_THAT((Constant({kNan}) + 1).status(), IsInvalid("input 0 had NaN already"));
    EXPECT_THAT(Exp(Zeros({0, 3})), HasValues({}));
    std::thread([&] { EXPECT_OK(Sqrt(x).status()); }).join();
  }
  EXPECT_OK(Sqrt(x).status());
}

TEST(CheckNumericsTest, TracesABackwardNanToTheForwardLineInAnyNesting) {
  const Tensor x = Constant({1.0, 0.0});
  // The check begins before two tapes, between them, after them, or after the forward pass.
  for (int begins = 0; begins < 4; ++begins) {
    std::optional<CheckNumericsScope> check;
    if (begins == 0) check.emplace();
    GradientTape outer;
    if (begins == 1) check.emplace();
    GradientTape inner;
    if (begins == 2) check.emplace();
    outer.Watch(x);
    inner.Watch(x);
    const std::string line = NextLine();
    const Tensor root = Sqrt(x);
    const Tensor y = Sum(root * 0);
    if (begins == 3) check.emplace();
    for (GradientTape* tape : {&inner, &outer}) {
      EXPECT_THAT(tape->Gradient(y, {x}).status(),
                  IsInvalid("gradient of Sqrt: the gradient of input 0 (float64[2]) has NaN at "
                            "[1], first from Div; Sqrt ran at " +
                            line));
    }
  }
}

TEST(CheckNumericsTest, TracesASecondDerivativeToTheForwardLine) {
  const CheckNumericsScope check;
  const Tensor x = Constant(0.0);
  GradientTape outer;
  GradientTape inner;
  outer.Watch(x);
  inner.Watch(x);
  const std::string line = NextLine();
  const Tensor y = Pow(x, 1.5);
  const absl::StatusOr<std::vector<Tensor>> slope = inner.Gradient(y, {x});
  ASSERT_OK(slope.status());
  EXPECT_THAT(MessageOf(outer.Gradient(slope->front(), {x}).status()),
              EndsWith("ran in the gradient of Pow, which ran at " + line));
}

TEST(CheckNumericsTest, FollowsForwardModeAndRecomputation) {
  const CheckNumericsScope check;
  const Tensor x = Constant(0.0);
  const std::string line = NextLine();
  const auto block = [](const Tensor& input) { return Sqrt(input) * 0; };
  {
    const ForwardAccumulator accumulator({x}, {Constant(1.0)});
    EXPECT_THAT(accumulator.Jvp(block(x)).status(), IsInvalid("ran at " + line));
  }
  GradientTape tape;
  tape.Watch(x);
  EXPECT_THAT(tape.Gradient(RecomputeGrad(block, x), {x}).status(),
              IsInvalid("Sqrt ran at " + line));
}

TEST(CheckNumericsTest, ChecksTheTapesOwnSums) {
  const CheckNumericsScope check;
  const Tensor x = Constant(0.0);
  GradientTape tape;
  tape.Watch(x);
  const std::string line = NextLine();
  const Tensor first = x * 1e308;
  EXPECT_THAT(MessageOf(tape.Gradient(first + x * 1e308, {x}).status()),
              EndsWith("Add ran in the gradient of Mul, which ran at " + line));
}

TEST(CheckNumericsTest, NamesTheUsersLineForOpsInsideTheLibrary) {
  const CheckNumericsScope check;
  Tensor x = Constant({1e308, -1e308});
  std::string line = NextLine();
  const Tensor variance = Variance(x);
  EXPECT_THAT(MessageOf(variance.status()), EndsWith("Square ran at " + line));

  line = NextLine();
  const Tensor copy = Identity(x);
  EXPECT_THAT(MessageOf(AddN({x, copy}).status()), EndsWith("AddN ran next after " + line));

  line = NextLine();
  x *= 10;
  EXPECT_THAT(MessageOf(x.status()), EndsWith("Mul ran at " + line));
}

TEST(CheckNumericsTest, NamesTheLineThatCalledALayerOrAnOptimizer) {
  const CheckNumericsScope check;
  nn::Dense dense(1, 1, {.dtype = DType::kFloat64});
  ASSERT_OK(dense.weight.Assign(1e300));
  const Tensor x = Constant({1e-300});
  GradientTape tape;
  tape.Watch(x);
  std::string line = NextLine();
  const Tensor y = dense(x);
  EXPECT_THAT(MessageOf(tape.Gradient(y * 1e300, {x}).status()), EndsWith("MatMul ran at " + line));

  line = NextLine();
  const absl::Status step = Sgd({dense.bias}).Step({Constant({kNan})});
  EXPECT_THAT(MessageOf(step), EndsWith(" ran at " + line));

  dense.bias = Variable(Constant({kNan}));
  line = NextLine();
  const Tensor spoiled = dense(x);
  EXPECT_THAT(MessageOf(spoiled.status()), EndsWith("had NaN already; BiasAdd ran at " + line));
}

TEST(CheckNumericsTest, LetsMasksPassButNotAnOverflowBesideThem) {
  const CheckNumericsScope check;
  const Tensor x = Constant({1.0, 2.0, 3.0, 4.0}, {2, 2});
  const Tensor mask = Constant({0.0, -kInf});
  GradientTape tape;
  tape.Watch(x);
  const Tensor masked = Reshape(SelectV2(x > 0, x + mask, -kInf) * 2, {1, 2, 2});
  const auto gradients = tape.Gradient(Sum(Softmax(masked) * x), {x});
  ASSERT_OK(gradients.status());
  EXPECT_THAT(gradients->front(), HasValues({1, 0, 1, 0}));

  EXPECT_THAT((Constant({1.0, 1.0, 1e308, 1.0}, {2, 2}) + Constant({1e308, -kInf})).status(),
              IsInvalid("an infinity at [1, 0]"));
  EXPECT_THAT((mask * 0).status(), IsInvalid("NaN at [1]"));
}

TEST(CheckNumericsTest, JudgesARuleByItsResultsAlone) {
  const CheckNumericsScope check;
  const Tensor x = Constant({kInf, 1.0});
  GradientTape tape;
  tape.Watch(x);
  // The rule computes inf - inf, and does not select it.
  const auto gradients = tape.Gradient(LogSumExp(x), {x});
  ASSERT_OK(gradients.status());
  EXPECT_THAT(gradients->front(), HasValues({1, 0}));
}

TEST(CheckNumericsTest, UndoesAnUpdateThatFails) {
  const CheckNumericsScope check;
  const Variable w(Constant({1.0, 1e308}));
  const std::string line = NextLine();
  const absl::Status status = w.AssignAdd(Constant({1.0, 1e308}));
  EXPECT_THAT(status, IsInvalid("the new value of input 0 (float64[2]) has an infinity at [1]"));
  EXPECT_THAT(MessageOf(status), EndsWith(line));
  EXPECT_THAT(w.Assign(kNan), IsInvalid("NaN"));
  Adam adam({w}, {.learning_rate = 0.5});
  EXPECT_THAT(adam.Step({Constant({1.0, kNan})}), IsInvalid("NaN at [1]"));
  EXPECT_THAT(w.Read(), HasValues({1, 1e308}));
  // Adam's first step is as long as the learning rate, so its moments and count were put back too.
  EXPECT_OK(adam.Step({Constant({3.0, 0.0})}));
  EXPECT_THAT(w.Read(), HasValues({0.5, 1e308}, 1e-8));
}

}  // namespace
}  // namespace backtape
