#include <backtape/backtape.h>

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include "c/testing/tensor_matchers.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace backtape {
namespace {

using RecurrentResults = std::vector<Tensor>;

nn::RecurrentOptions TwoLayersBothWays() {
  return {.layers = 2, .bidirectional = true, .dtype = DType::kFloat64, .generator = Generator(1)};
}

Tensor NormalDoubles(const Shape& shape, uint64_t seed) {
  return Generator(seed).Normal(shape, DType::kFloat64);
}

testing::Matcher<const Tensor&> HasValuesOf(const Tensor& expected) {
  EXPECT_EQ(expected.status(), absl::OkStatus());
  return HasValues(expected.ToVector<double>().value_or(std::vector<double>()));
}

// [2, 3, 1], with lengths of 2 and 3.
Tensor PaddedWith(double padding) {
  return Constant({0.5, -1.0, padding, 2.0, 0.25, -0.75}, {2, 3, 1});
}

TEST(RecurrentLayers, HavePyTorchsNamesAndShapes) {
  const auto listing = [](const NamedVariables& state) {
    std::string text;
    for (const auto& [name, variable] : state) text += name + variable.shape().ToString() + " ";
    return text;
  };
  EXPECT_EQ(listing(nn::Lstm(5, 2, {.bidirectional = true}).State()),
            "weight_ih_l0[8, 5] weight_hh_l0[8, 2] bias_ih_l0[8] bias_hh_l0[8] "
            "weight_ih_l0_reverse[8, 5] weight_hh_l0_reverse[8, 2] bias_ih_l0_reverse[8] "
            "bias_hh_l0_reverse[8] ");
  EXPECT_EQ(listing(nn::Gru(5, 2, {.layers = 2, .bidirectional = true, .bias = false}).State()),
            "weight_ih_l0[6, 5] weight_hh_l0[6, 2] weight_ih_l0_reverse[6, 5] "
            "weight_hh_l0_reverse[6, 2] weight_ih_l1[6, 4] weight_hh_l1[6, 2] "
            "weight_ih_l1_reverse[6, 4] weight_hh_l1_reverse[6, 2] ");
}

TEST(RecurrentLayers, StartAsPyTorchsDoUnlessGivenAnInitializer) {
  for (const auto& [name, variable] : nn::Gru(3, 64, {.generator = Generator(2)}).State()) {
    EXPECT_THAT(Max(Abs(variable)), HasValues({0.12}, 0.005)) << name;
  }
  const nn::Lstm lstm(3, 2, {.initializer = [](const Shape& shape, DType, const Generator&) {
                        return Ones(shape);
                      }});
  EXPECT_THAT(Mean(lstm.weights[0].weight_hh), HasValues({1}));
  EXPECT_THAT(Max(Abs(lstm.weights[0].bias_hh)), HasValues({0}));
}

TEST(RecurrentLayers, StackLayersAndDirectionsInTheOrderOfTheStates) {
  const nn::Lstm lstm(1, 2, TwoLayersBothWays());
  const Tensor h0 = NormalDoubles({4, 2, 2}, 3);
  const Tensor c0 = NormalDoubles({4, 2, 2}, 4);
  const Tensor lengths = Constant({2, 3});
  const LstmResult all = lstm(PaddedWith(0), {.h0 = h0, .c0 = c0, .lengths = lengths});
  const auto expect_direction = [&](const Tensor& x, int64_t i) {
    const nn::RecurrentWeights& w = lstm.weights[i];
    const LstmResult one =
        Lstm(x, w.weight_ih, w.weight_hh,
             {w.bias_ih, w.bias_hh, Index(h0, {i}), Index(c0, {i}), lengths, i % 2 == 1});
    EXPECT_THAT(Index(all.h, {i}), HasValuesOf(one.h));
    EXPECT_THAT(Index(all.c, {i}), HasValuesOf(one.c));
    return one.y;
  };
  Tensor y = PaddedWith(0);
  for (const int64_t i : {0, 2})
    y = ConcatV2({expect_direction(y, i), expect_direction(y, i + 1)}, -1);
  EXPECT_EQ(all.y.shape(), Shape({2, 3, 4}));
  EXPECT_THAT(all.y, HasValuesOf(y));
}

TEST(RecurrentLayers, GiveAPaddedRowWhatItGetsAloneInEitherLayout) {
  nn::RecurrentOptions options = TwoLayersBothWays();
  options.time_first = true;
  const GruResult padded =
      nn::Gru(1, 2, options)(Transpose(PaddedWith(7), {1, 0, 2}), {.lengths = Constant({2, 3})});
  const GruResult alone = nn::Gru(1, 2, TwoLayersBothWays())(Constant({0.5, -1.0}, {1, 2, 1}));
  EXPECT_THAT(Index(padded.y, {kAll, 0}), HasValuesOf(Pad(alone.y, {{0, 0}, {0, 1}, {0, 0}})));
  EXPECT_THAT(Index(padded.h, {kAll, 0}), HasValuesOf(alone.h));
}

// Every variable and argument is watched at once, through both directions and some padding.
template <typename Layer, typename Call>
void ExpectRightSecondDerivatives(size_t states, const Call& call) {
  nn::RecurrentOptions options = TwoLayersBothWays();
  options.layers = 1;
  const Layer layer(1, 2, options);
  std::vector<Tensor> inputs = {PaddedWith(7)};
  for (size_t s = 0; s < states; ++s) inputs.push_back(NormalDoubles({2, 2, 2}, 5 + s));
  for (const auto& [name, variable] : layer.State()) inputs.push_back(variable.resource());
  const auto report = CheckGradients([&](absl::Span<const Tensor> x) { return call(layer, x); },
                                     inputs, {.order = 2});
  ASSERT_OK(report.status());
  EXPECT_TRUE(report->passed) << *report;
}

TEST(RecurrentLayers, HaveRightSecondDerivatives) {
  ExpectRightSecondDerivatives<nn::Lstm>(2, [](const nn::Lstm& lstm, absl::Span<const Tensor> x) {
    const auto [y, h, c] = lstm(x[0], {.h0 = x[1], .c0 = x[2], .lengths = Constant({2, 3})});
    return RecurrentResults{Sum(Square(y)), Sum(h * c)};
  });
  ExpectRightSecondDerivatives<nn::Gru>(1, [](const nn::Gru& gru, absl::Span<const Tensor> x) {
    const auto [y, h] = gru(x[0], {.h0 = x[1], .lengths = Constant({2, 3})});
    return RecurrentResults{Sum(Square(y)), Sum(Square(h))};
  });
}

TEST(RecurrentLayers, KeepNanInThePaddingOutOfEveryDerivative) {
  const nn::Lstm lstm(1, 2, TwoLayersBothWays());
  const std::vector<Variable> variables = nn::Trainable(lstm.State());
  const auto derivatives = [&](double padding) {
    const Tensor x = PaddedWith(padding);
    GradientTape outer;
    GradientTape inner;
    const ForwardAccumulator accumulator({x}, {x});
    const Tensor y = lstm(x, {.lengths = Constant({2, 3})}).y;
    RecurrentResults all = {y, accumulator.Jvp(y)};
    // The gradient of `y` has the padding too.
    const auto first = inner.Gradient(y, variables, {.output_gradients = {x * OnesLike(y)}});
    EXPECT_EQ(first.status(), absl::OkStatus());
    if (!first.ok()) return all;
    const auto second = outer.Gradient(*first, variables);
    EXPECT_EQ(second.status(), absl::OkStatus());
    all.insert(all.end(), first->begin(), first->end());
    if (second.ok()) all.insert(all.end(), second->begin(), second->end());
    return all;
  };
  const RecurrentResults expected = derivatives(0);
  const RecurrentResults actual = derivatives(std::numeric_limits<double>::quiet_NaN());
  ASSERT_EQ(actual.size(), expected.size());
  for (size_t i = 0; i < actual.size(); ++i) EXPECT_THAT(actual[i], HasValuesOf(expected[i])) << i;
}

TEST(RecurrentLayers, DropOutOnlyBetweenLayersAndWhileTraining) {
  nn::RecurrentOptions options = TwoLayersBothWays();
  options.dropout = 1;
  const nn::Gru gru(1, 2, options);
  const Tensor x = PaddedWith(1);
  const GruResult plain = nn::Gru(1, 2, TwoLayersBothWays())(x);
  EXPECT_THAT(gru(x, {.training = false}).y, HasValuesOf(plain.y));
  EXPECT_THAT(gru(x).y.status(), IsInvalid("Gru: the layer has dropout, so a call must set"));

  const GruResult dropped = gru(x, {.training = true});
  EXPECT_THAT(Slice(dropped.h, {0, 0, 0}, {2, 2, 2}),
              HasValuesOf(Slice(plain.h, {0, 0, 0}, {2, 2, 2})));
  nn::Gru last_layer = gru;
  last_layer.weights = {gru.weights[2], gru.weights[3]};
  EXPECT_THAT(dropped.y,
              HasValuesOf(last_layer(Zeros({2, 3, 4}, DType::kFloat64), {.training = true}).y));
}

TEST(RecurrentLayers, TakeEmptyInputs) {
  const nn::Lstm lstm(1, 2, TwoLayersBothWays());
  const Tensor h0 = NormalDoubles({4, 3, 2}, 7);
  const LstmResult no_steps = lstm(Zeros({3, 0, 1}, DType::kFloat64), {.h0 = h0});
  EXPECT_EQ(no_steps.y.shape(), Shape({3, 0, 4}));
  EXPECT_THAT(no_steps.h, HasValuesOf(h0));
  EXPECT_EQ(lstm(Zeros({0, 3, 1}, DType::kFloat64)).c.shape(), Shape({4, 0, 2}));
}

TEST(RecurrentLayers, SayWhatIsWrong) {
  const nn::Lstm lstm(1, 2, {.layers = 2});
  const Tensor x = Ones({3, 4, 1});
  EXPECT_THAT(lstm(Ones({4, 1})).c.status(),
              IsInvalid("Lstm: `input` is float32[4, 1], but must be float32[batch, steps, 1]"));
  EXPECT_THAT(lstm(x, {.c0 = Ones({3, 2})}).y.status(),
              IsInvalid("Lstm: `c0` is float32[3, 2], but must be float32[2, 3, 2]"));
  EXPECT_THAT(lstm(x, {.lengths = Constant({4, 4})}).h.status(), IsInvalid("`lengths` (int32[2])"));
  EXPECT_THAT(nn::Gru(1, 2, {.layers = 0})(x).h.status(), IsInvalid("Gru: `layers` is 0"));
  EXPECT_THAT(nn::Gru(1, 2, {.dropout = 2})(x).y.status(), IsInvalid("Gru: `dropout` is 2"));
  EXPECT_THAT(nn::Gru(1, 2, {.dtype = DType::kInt32})(x).y.status(), IsInvalid("Gru: "));
  const nn::Lstm failed(1, std::numeric_limits<int64_t>::max());
  EXPECT_THAT(Sgd(nn::Trainable(failed.State())).Step({x, x}), IsInvalid("Lstm: cannot have"));
}

}  // namespace
}  // namespace backtape
