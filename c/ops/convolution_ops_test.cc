// What the op table cannot say about convolutions and poolings: their typed functions, orders above
// the second, and images too large for one chunk of a GPU's patches.

#include <backtape/backtape.h>
#include <backtape/gradient_matchers.h>

#include <vector>

#include "c/testing/tensor_matchers.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace backtape {
namespace {

// One image of one channel, which counts from 0.
Tensor Counting(int64_t height, int64_t width) {
  return Reshape(Range(0.0, height * width), {1, height, width, 1});
}

Tensor Normal(const Shape& shape) { return RandomNormal(shape, DType::kFloat64); }

TEST(Conv2D, TakesItsOptionsHeightFirst) {
  const Tensor x = Counting(3, 4);
  const Tensor pair = Ones({1, 2, 1, 1}, x.dtype());
  EXPECT_THAT(Conv2D(x, pair, {.strides = {2, 1}}), HasValues({1, 3, 5, 17, 19, 21}));
  EXPECT_THAT(Conv2D(x, pair, {.dilations = {1, 3}}), HasValues({3, 11, 19}));
  EXPECT_THAT(Conv2D(x, pair, {.strides = {3, 1}, .padding = Padding::kSame}),
              HasValues({1, 3, 5, 3}));
  EXPECT_THAT(
      Conv2D(x, pair,
             {.strides = {2, 2}, .padding = Padding::kExplicit, .explicit_paddings = {1, 0, 1, 0}}),
      HasValues({0, 0, 4, 11}));
  EXPECT_THAT(Conv2D(x, pair, {.explicit_paddings = {1, 0, 0, 0}}).status(),
              IsInvalid("must be empty when `padding` is VALID"));
}

TEST(Conv2DTranspose, PutsACopyOfTheFilterAtEachPixel) {
  const Tensor filter = Reshape(Constant({1.0, 10.0}), {1, 2, 1, 1});
  const Tensor x = Counting(1, 2) + 1;
  EXPECT_THAT(Conv2DTranspose(x, filter, {1, 1, 5, 1}, {.strides = {1, 2}}),
              HasValues({1, 10, 2, 20, 0}));
  EXPECT_THAT(Conv2DTranspose(x, filter, {1, 1, 5, 1}).status(), IsInvalid("[1, 1, 4, 1]"));
}

TEST(DepthwiseConv2dNative, KeepsEachChannelsOutputsTogether) {
  const Tensor x = Reshape(Constant({1.0, 10.0}), {1, 1, 1, 2});
  EXPECT_THAT(DepthwiseConv2dNative(x, Reshape(Range(1.0, 5.0), {1, 1, 2, 2})),
              HasValues({1, 2, 30, 40}));
}

TEST(Pooling, StepsByItsWindowUnlessToldOtherwise) {
  const Tensor x = Counting(2, 3);
  EXPECT_THAT(MaxPool(x, {1, 2}), HasValues({1, 4}));
  EXPECT_THAT(MaxPool(x, {2, 2}, {.strides = {{2, 1}}}), HasValues({4, 5}));
  EXPECT_THAT(AvgPool(x, {2, 2}, {.padding = Padding::kSame}), HasValues({2, 3.5}));
}

TEST(Convolutions, HaveRightThirdDerivatives) {
  ASSERT_OK(SetSeed(1));
  const auto gradients = [](absl::Span<const Tensor> x) -> Tensor {
    GradientTape tape;
    tape.Watch(x);
    const Tensor h = Tanh(Conv2D(x[0], x[1], {.strides = {2, 1}, .padding = Padding::kSame}));
    const Tensor loss = Sum(Square(AvgPool(Square(MaxPool(h, {2, 1})), {1, 2})));
    const absl::StatusOr<std::vector<Tensor>> g = tape.Gradient(loss, {x[0], x[1]});
    return g.ok() ? Sum(Square((*g)[0])) + Sum(Square((*g)[1])) : Tensor(g.status());
  };
  EXPECT_THAT(gradients, HasCorrectGradientsAt({Normal({1, 3, 2, 1}), Normal({2, 2, 1, 2}) / 2},
                                               {.order = 2}));
}

// On a GPU the patches of three images take two chunks, which meet within the second image.
TEST(Conv2D, GivesABatchWhatItGivesEachImage) {
  ASSERT_OK(SetSeed(2));
  const Tensor x = Round(RandomNormal({3, 40, 41, 16}));
  const Tensor filter = Round(RandomNormal({15, 15, 16, 1}));
  const Tensor weights = Round(RandomNormal({3, 40, 41, 1}));
  const auto results = [&](bool apart) {
    GradientTape tape;
    tape.Watch({x, filter});
    const auto convolve = [&](int64_t first, int64_t count) {
      return Conv2D(Slice(x, {first, 0, 0, 0}, {count, 40, 41, 16}), filter,
                    {.padding = Padding::kSame});
    };
    const Tensor y = apart ? ConcatV2({convolve(0, 1), convolve(1, 2)}, 0) : convolve(0, 3);
    std::vector<Tensor> all = tape.Gradient(y * weights, {x, filter}).value();
    all.push_back(y);
    return all;
  };
  const std::vector<Tensor> together = results(false);
  const std::vector<Tensor> apart = results(true);
  // Sums of small integers are exact in any order.
  for (size_t i = 0; i < apart.size(); ++i) {
    EXPECT_THAT(Sum(Abs(together[i] - apart[i])), HasValues({0})) << "result " << i;
  }
}

}  // namespace
}  // namespace backtape
