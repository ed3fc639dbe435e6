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

TEST(Convolutions, TakeSignalsAndVolumes) {
  const Tensor signal = Reshape(Range(0.0, 4.0), {1, 4, 1});
  const Tensor taps = Constant({1.0, 10.0}, {2, 1, 1});
  EXPECT_THAT(Conv1D(signal, taps, {.dilations = {2}}), HasValues({20, 31}));
  EXPECT_THAT(Conv1DTranspose(signal, taps, {1, 8, 1}, {.strides = {2}}),
              HasValues({0, 0, 1, 10, 2, 20, 3, 30}));

  const Tensor volume = Reshape(signal, {1, 2, 1, 2, 1});
  const Tensor deep_taps = Reshape(taps, {2, 1, 1, 1, 1});
  const ConvOptions3D in_front = {.padding = Padding::kExplicit, .explicit_paddings = {1}};
  EXPECT_THAT(Conv3D(volume, deep_taps, in_front), HasValues({0, 10, 20, 31}));
  EXPECT_THAT(Conv3DTranspose(volume, deep_taps, {1, 3, 1, 2, 1}),
              HasValues({0, 1, 2, 13, 20, 30}));
  EXPECT_THAT(Conv3D(signal, deep_taps).status(),
              IsInvalid("Conv3D: `input` ([1, 4, 1]) must have 5 axes"));
}

TEST(Convolutions, TakeAFilterWithItsOutputsFirst) {
  const Tensor filter = Constant({1.0, 10.0, 100.0, 1000.0}, {2, 1, 1, 2});
  const Tensor y = Conv2D(Counting(1, 2) + 1, filter, {}, FilterFormat::kOutputsFirst);
  EXPECT_THAT(y, HasValues({21, 2100}));
  EXPECT_THAT(Conv2DTranspose(OnesLike(y), filter, {1, 1, 2, 1}, {}, FilterFormat::kOutputsFirst),
              HasValues({101, 1010}));
  EXPECT_THAT(Conv2D(y, filter, {}, static_cast<FilterFormat>(2)).status(),
              IsInvalid("`filter_format`"));
}

TEST(Pooling, DilatesRoundsUpAndCountsPadding) {
  const Tensor x = Reshape(Range(1.0, 7.0), {1, 6, 1});
  EXPECT_THAT(MaxPool1D(x, 2, {.dilations = {3}}), HasValues({4, 6}));
  EXPECT_THAT(MaxPool1D(x, 4, {.ceil_mode = true}), HasValues({4, 6}));
  // The last window has the input's end, one tap on padding, and one beyond that.
  const PoolOptions1D counted = {.strides = {{2}},
                                 .padding = Padding::kExplicit,
                                 .explicit_paddings = {1, 1},
                                 .ceil_mode = true,
                                 .count_include_pad = true};
  EXPECT_THAT(AvgPool1D(x, 3, counted), HasValues({1, 3, 5, 3}));

  const Tensor volume = Reshape(x, {1, 2, 3, 1, 1});
  EXPECT_THAT(MaxPool3D(volume, {2, 1, 1}), HasValues({4, 5, 6}));
  EXPECT_THAT(AvgPool3D(volume, {1, 3, 1}), HasValues({2, 5}));
}

TEST(Pooling, AdaptsItsWindowsToTheOutput) {
  const Tensor x = Counting(2, 5);
  EXPECT_THAT(AdaptiveAvgPool(x, {1, 3}), HasValues({3, 4.5, 6}));
  EXPECT_THAT(AdaptiveMaxPool(x, {3, 1}), HasValues({4, 9, 9}));
  EXPECT_THAT(AdaptiveMaxPool(x, {1, 1, 1, 1}).status(), IsInvalid("one to three sizes"));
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
