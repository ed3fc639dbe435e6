// What the op table cannot say about the fused ops: third derivatives, memory, and dropout's
// stream.

#include <cmath>
#include <cstdint>
#include <functional>
#include <limits>
#include <vector>

#include "c/backtape.h"
#include "c/testing/gradient_matchers.h"
#include "c/testing/tensor_matchers.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace backtape {
namespace {

using Tensors = std::vector<Tensor>;
using Inputs = absl::Span<const Tensor>;

constexpr double kInf = std::numeric_limits<double>::infinity();

Tensors Draw(const std::vector<Shape>& shapes) {
  const Generator generator(7);
  Tensors tensors;
  for (const Shape& shape : shapes) tensors.push_back(generator.Normal(shape, DType::kFloat64));
  return tensors;
}

// The gradients of Sum(Sin(function)).
Tensors GradientsOf(const std::function<Tensor(Inputs)>& function, Inputs x) {
  GradientTape tape;
  tape.Watch(x);
  return tape.Gradient(Sin(function(x)), x).value();
}

void ExpectRightToThirdOrder(const std::function<Tensor(Inputs)>& function,
                             const std::vector<Shape>& shapes) {
  const auto gradients = [&](Inputs x) { return GradientsOf(function, x); };
  EXPECT_THAT(gradients, HasCorrectGradientsAt(Draw(shapes), {.order = 2}));
}

TEST(ThirdOrderTest, Activations) {
  for (const auto activation : {Gelu, GeluTanh, Silu}) {
    ExpectRightToThirdOrder([&](Inputs x) { return activation(x[0]); }, {{5}});
  }
}

TEST(ThirdOrderTest, LayerNorm) {
  ExpectRightToThirdOrder([](Inputs x) { return LayerNorm(x[0], x[1], x[2], 0.1); },
                          {{2, 3}, {3}, {3}});
}

TEST(ThirdOrderTest, BatchNormWithItsStatistics) {
  const auto function = [](Inputs x) {
    const auto [y, mean, variance] = BatchNorm(x[0], x[1], x[2], 0.1);
    return y + BatchNormInference(x[0], x[2], x[1], mean, variance, 0.5);
  };
  ExpectRightToThirdOrder(function, {{3, 2}, {2}, {2}});
}

TEST(ThirdOrderTest, AttentionWithAQueryThatSeesNothing) {
  const auto function = [](Inputs x) {
    const Tensor mask = x[3] + Constant({-kInf, 0.0, 0.0}, {3, 1});
    return ScaledDotProductAttention(x[0], x[1], x[2],
                                     {.mask = mask, .causal = true, .positions_first = true});
  };
  ExpectRightToThirdOrder(function, {{3, 2, 1}, {2, 2, 1}, {2, 2, 1}, {2}});
}

TEST(ThirdOrderTest, Dropout) {
  ExpectRightToThirdOrder([](Inputs x) { return Generator(1).Dropout(x[0], 0.5); }, {{8}});
}

TEST(AttentionTest, ScalesByTheRootOfTheDepth) {
  const Tensor y = ScaledDotProductAttention(
      Ones({1, 4}, DType::kFloat64), Constant({1.0, 1.0, 1.0, 1.0, 0.0, 0.0, 0.0, 0.0}, {2, 4}),
      Constant({1.0, 0.0}, {2, 1}));
  EXPECT_THAT(y, HasValues({1 / (1 + std::exp(-2))}));
}

TEST(AttentionTest, PassesOnAnErrorInTheMask) {
  const Tensor x = Ones({2, 2});
  EXPECT_THAT(ScaledDotProductAttention(x, x, x, {.mask = Reshape(x, {3})}).status(),
              IsInvalid("Reshape"));
}

TEST(AttentionTest, AQueryThatSeesNothingGivesZerosInGradientsToo) {
  const AttentionOptions options = {.mask = Constant({false, false})};
  const auto attend = [&](Inputs x) {
    return ScaledDotProductAttention(x[0], x[1], x[2], options);
  };
  const Tensors x = Draw({{2, 1}, {2, 1}, {2, 1}});
  EXPECT_THAT(attend(x), HasValues({0, 0}, 0));
  EXPECT_THAT(GradientsOf(attend, x), testing::Each(HasValues({0, 0}, 0)));
  const auto first_gradients = [&](Inputs y) { return AddN(GradientsOf(attend, y)); };
  EXPECT_THAT(GradientsOf(first_gradients, x), testing::Each(HasValues({0, 0}, 0)));
}

// The most bytes that a forward and a backward pass add. On a GPU that counts the kernels' own too.
int64_t BytesToDifferentiate(const std::function<Tensor(Inputs)>& function, const Tensors& x) {
  const Device& device = x[0].device();
  ResetPeakMemory(device);
  const int64_t before = GetMemoryInfo(device).current;
  EXPECT_OK(Sum(GradientsOf(function, x)[0]).Item<double>().status());
  return GetMemoryInfo(device).peak - before;
}

TEST(AttentionTest, PaddingMayHoldAnything) {
  // Position 1 of 3 is padding, in each of two heads.
  const Tensor is_real = Constant({true, false, true}, {3, 1});
  const Tensor mask = LogicalAnd(is_real, Reshape(is_real, {1, 3}));
  const auto results = [&](double padding, bool positions_first) {
    Tensors x = Draw({{2, 3, 4}, {2, 3, 4}, {2, 3, 5}, {2, 3, 5}});
    for (Tensor& each : x) {
      each = SelectV2(is_real, each, padding);
      if (positions_first) each = Transpose(each, {1, 0, 2});
    }
    const auto f = [&](Inputs in) {
      return ScaledDotProductAttention(in[0], in[1], in[2],
                                       {.mask = mask, .positions_first = positions_first});
    };
    const Tensors point = {x[0], x[1], x[2]};
    const VjpResult pulled = Vjp(f, point, x[3]).value();
    Tensors all = pulled.gradients;
    all.push_back(pulled.value);
    all.push_back(Jvp(f, point, point).value().tangent);
    for (Tensor& each : all) each = Reshape(each, {-1});
    return ConcatV2(all, 0);
  };
  for (const bool positions_first : {false, true}) {
    const std::vector<double> expected = results(0, positions_first).ToVector<double>().value();
    for (const double padding : {kInf, std::nan("")}) {
      EXPECT_THAT(results(padding, positions_first), HasValues(expected, 1e-12));
    }
  }
}

TEST(AttentionTest, MemoryIsLinearInTheLength) {
  const auto bytes = [](int64_t length) {
    const AttentionOptions options = {.mask = Fill({length}, true), .causal = true};
    return BytesToDifferentiate(
        [&](Inputs x) { return ScaledDotProductAttention(x[0], x[1], x[2], options); },
        Draw({{length, 2}, {length, 2}, {length, 2}}));
  };
  const int64_t of_short = bytes(300);
  EXPECT_GT(of_short, 0);
  EXPECT_LE(bytes(1200), 4 * of_short);
}

TEST(DropoutTest, FollowsTheGeneratorsUniformNumbers) {
  const Generator generator(3);
  const Generator twin(3);
  for (int draw = 0; draw < 2; ++draw) {
    const Tensor kept = Cast(twin.Uniform({100}) >= 0.75, DType::kFloat64);
    EXPECT_THAT(generator.Dropout(Ones({100}), 0.75),
                HasValues((kept * 4).ToVector<double>().value()));
  }
}

TEST(DropoutTest, SavesNoMask) {
  const Tensor x = Ones({100000});
  GradientTape tape;
  tape.Watch(x);
  const int64_t before = GetMemoryInfo(x.device()).current;
  const Tensor total = Sum(Dropout(x, 0.5));
  EXPECT_LT(GetMemoryInfo(x.device()).current - before, 100);
  EXPECT_NEAR(total.Item<float>().value(), 100000, 2000);
  EXPECT_THAT(Sum(tape.Gradient(total, x).value()[0]), HasValues({total.Item<float>().value()}));
}

}  // namespace
}  // namespace backtape
