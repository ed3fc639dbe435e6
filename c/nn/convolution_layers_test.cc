#include <backtape/backtape.h>

#include "c/testing/tensor_matchers.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace backtape {
namespace {

using internal::ConvolutionLayer;

// Sets a layer's weight to 1, 10, 100 and so on.
template <typename Layer>
Layer WithPowersOfTen(Layer layer) {
  const Tensor exponents = Range(0.0, static_cast<double>(layer.weight.num_elements()));
  const Tensor powers = Cast(Round(Pow(10, exponents)), layer.weight.dtype());
  EXPECT_EQ(layer.weight.Assign(Reshape(powers, layer.weight.shape())), absl::OkStatus());
  return layer;
}

TEST(ConvolutionLayers, HavePyTorchsShapes) {
  EXPECT_EQ(nn::Conv1D(4, 6, 3, {.groups = 2}).weight.shape(), Shape({6, 2, 3}));
  EXPECT_EQ(nn::Conv3D(4, 6, {1, 2, 3}).weight.shape(), Shape({6, 4, 1, 2, 3}));
  EXPECT_EQ(nn::Conv1DTranspose(4, 6, 5).weight.shape(), Shape({4, 6, 5}));
  EXPECT_EQ(nn::Conv3DTranspose(4, 6, {1, 2, 3}).weight.shape(), Shape({4, 6, 1, 2, 3}));
  const NamedVariables state = nn::Conv2DTranspose(4, 6, {1, 2}, {.groups = 2}).State();
  ASSERT_EQ(state.size(), 2);
  EXPECT_EQ(state[0].name + state[0].variable.shape().ToString(), "weight[4, 3, 1, 2]");
  EXPECT_EQ(state[1].name + state[1].variable.shape().ToString(), "bias[6]");
  EXPECT_EQ(nn::Conv1D(1, 1, 1, {.bias = false}).State().size(), 1);
}

TEST(ConvolutionLayers, ReadTheirWeightsInPyTorchsOrder) {
  const Tensor signal = Constant({1.0F, 2.0F, 3.0F, 4.0F}, {1, 2, 2});
  const nn::Conv1D conv(2, 1, 2);
  ASSERT_OK(conv.bias.Assign(0.5));
  EXPECT_THAT(WithPowersOfTen(conv)(signal), HasValues({4231.5}));
  EXPECT_THAT(WithPowersOfTen(nn::Conv3D(2, 1, {2, 1, 1}))(Reshape(signal, {1, 2, 1, 1, 2})),
              HasValues({4231}));
  EXPECT_THAT(WithPowersOfTen(nn::Conv1DTranspose(2, 1, 2))(signal), HasValues({201, 2413, 4030}));
  EXPECT_THAT(WithPowersOfTen(nn::Conv1DTranspose(2, 2, 2, {.groups = 2}))(signal),
              HasValues({1, 200, 13, 2400, 30, 4000}));
}

TEST(ConvolutionLayers, FollowMembersThatAreAssigned) {
  nn::Conv2D conv(1, 1, {1, 1});
  conv.geometry.strides = {1, 2};
  conv.weight = Variable(Ones({1, 1, 2, 1}));
  EXPECT_THAT(conv(Ones({1, 2, 4, 1})), HasValues({2, 2}));
}

TEST(TransposedLayers, CropPaddingAndAddOutputPadding) {
  const Tensor x = Constant({1.0F, 2.0F}, {1, 2, 1});
  const auto result = [&](const nn::Conv1DTransposeOptions& options) {
    const nn::Conv1DTranspose layer(1, 1, 2, options);
    EXPECT_EQ(layer.bias.Assign(0.5), absl::OkStatus());
    return WithPowersOfTen(layer)(x) - 0.5;
  };
  EXPECT_THAT(result({.strides = {2}, .output_padding = {1}}), HasValues({1, 10, 2, 20, 0}));
  EXPECT_THAT(result({.strides = {3}, .padding = Padding::kSame}), HasValues({1, 10, 0, 2, 20, 0}));
  EXPECT_THAT(result({{2}, Padding::kExplicit, {1, 1}}), HasValues({10, 2}));
  EXPECT_THAT(result({{2}, Padding::kExplicit, {1, 1}, {1}, {1}}), HasValues({10, 2, 20}));
  // A dilation allows more than a stride of it.
  EXPECT_THAT(result({{1}, Padding::kExplicit, {0, 1}, {4}, {3}}),
              HasValues({1, 2, 0, 0, 10, 20, 0, 0}));
}

TEST(TransposedLayers, GiveEachAxisItsOwnSize) {
  const nn::Conv3DTranspose layer(
      2, 3, {1, 2, 3}, {.strides = {3, 2, 1}, .dilations = {1, 1, 2}, .output_padding = {2, 0, 1}});
  EXPECT_EQ(layer(Ones({5, 2, 3, 4, 2})).shape(), Shape({5, 6, 6, 9, 3}));
  EXPECT_EQ(layer(Ones({0, 2, 3, 4, 2})).shape(), Shape({0, 6, 6, 9, 3}));
}

TEST(ConvolutionLayers, HaveRightGradients) {
  ASSERT_OK(SetSeed(1));
  const nn::Conv2D down(2, 2, {2, 1}, {.strides = {2, 1}, .dtype = DType::kFloat64});
  const nn::Conv2DTranspose up(
      2, 2, {2, 1},
      {.dilations = {2, 1}, .output_padding = {1, 0}, .groups = 2, .dtype = DType::kFloat64});
  const auto model = [&](absl::Span<const Tensor> x) { return up(Tanh(down(x[0]))); };
  const auto report =
      CheckGradients(model,
                     {RandomNormal({1, 4, 1, 2}, DType::kFloat64), down.weight.resource(),
                      up.weight.resource(), up.bias.resource()},
                     {.order = 2});
  ASSERT_OK(report.status());
  EXPECT_TRUE(report->passed) << *report;
}

TEST(ConvolutionLayers, SayWhatIsWrong) {
  EXPECT_THAT(nn::Conv1D(1, 1, 0).weight.status(), IsInvalid("Conv1D: `window` is [0]"));
  EXPECT_THAT(nn::Conv3D(1, 1, {1, 1, 1}, {.strides = {1, 0, 1}}).weight.status(),
              IsInvalid("Conv3D: `strides` is"));
  EXPECT_THAT(nn::Conv2DTranspose(2, 3, {1, 1}, {.groups = 2})(Ones({1, 1, 1, 2})).status(),
              IsInvalid("Conv2DTranspose: `groups` is 2"));
  EXPECT_THAT(nn::Conv1DTranspose(1, 1, 1, {.strides = {2}, .output_padding = {2}}).weight.status(),
              IsInvalid("`output_padding` holds 2"));
  EXPECT_THAT(nn::Conv1DTranspose(1, 1, 1, {{2}, Padding::kSame, {}, {1}, {1}}).weight.status(),
              IsInvalid("but must be 0"));

  const nn::Conv1DTranspose layer(2, 1, 2, {{1 << 30}, Padding::kExplicit, {2, 2}});
  EXPECT_THAT(layer(Ones({1, 1, 4})).status(), IsInvalid("must be float32[..., 2]"));
  EXPECT_THAT(layer(Ones({1, 2})).status(), IsInvalid("must have 3 axes"));
  EXPECT_THAT(layer(Ones({1, 1, 2})).status(), IsInvalid("would have size -2"));
  EXPECT_THAT(layer(Ones({0, int64_t{1} << 44, 2})).status(), IsInvalid("too large an output"));
}

TEST(ConvolutionLayer, IsTheTypedLayerOfItsRank) {
  const auto generic = ConvolutionLayer::Make(
      2, 3, {2, 3}, {.transposed = true, .strides = {2, 1}, .generator = Generator(7)});
  const nn::Conv2DTranspose typed(2, 3, {2, 3}, {.strides = {2, 1}, .generator = Generator(7)});
  const Tensor x = Generator(8).Uniform({1, 2, 2, 2});
  EXPECT_EQ(generic(x).ToVector<float>().value(), typed(x).ToVector<float>().value());

  EXPECT_THAT(ConvolutionLayer::Make(1, 1, {})(x).status(), IsInvalid("`window` is []"));
  EXPECT_THAT(ConvolutionLayer::Make(1, 1, {1, 1, 1, 1}).weight.status(),
              IsInvalid("one to three"));
  EXPECT_THAT(ConvolutionLayer::Make(1, 1, {1}, {.dilations = {1, 1}}).weight.status(),
              IsInvalid("`dilations` is [1, 1], but must have 1 number"));
  EXPECT_THAT(
      ConvolutionLayer::Make(1, 1, {1}, {.strides = {2}, .output_padding = {1}}).weight.status(),
      IsInvalid("unless the layer is transposed"));
}

}  // namespace
}  // namespace backtape
