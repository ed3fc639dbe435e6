#include <backtape/backtape.h>

#include <cmath>
#include <string>
#include <vector>

#include "c/testing/tensor_matchers.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace backtape {
namespace {

using ::testing::ElementsAre;

// Such as "bias[3]".
std::vector<std::string> Listing(const NamedVariables& state) {
  std::vector<std::string> listing;
  for (const auto& [name, variable] : state) listing.push_back(name + variable.shape().ToString());
  return listing;
}

TEST(Dense, TakesInputsOfAnyRank) {
  const nn::Dense dense(2, 3);
  ASSERT_OK(dense.weight.Assign(Constant({1.0F, 0.0F, 0.0F, 1.0F, 1.0F, -1.0F}, {3, 2})));
  ASSERT_OK(dense.bias.Assign(Constant({10.0F, 20.0F, 30.0F})));
  const Tensor x = Constant({1.0F, 2.0F, 5.0F, 3.0F}, {2, 2});
  EXPECT_THAT(dense(x), HasValues({11, 22, 29, 15, 23, 32}));
  EXPECT_THAT(dense(Reshape(x, {2, 1, 1, 2})), HasValues({11, 22, 29, 15, 23, 32}));
  EXPECT_EQ(dense(Reshape(x, {2, 1, 1, 2})).shape(), Shape({2, 1, 1, 3}));
  EXPECT_EQ(dense(Ones({2})).shape(), Shape({3}));
  EXPECT_EQ(dense(Ones({4, 0, 2})).shape(), Shape({4, 0, 3}));
  EXPECT_THAT(nn::Dense(0, 1)(Ones({2, 1, 0})), HasValues({0, 0}));
}

TEST(Dense, SaysWhatIsWrong) {
  const Tensor x = Ones({4, 2});
  EXPECT_THAT(nn::Dense(3, 1)(x).status(),
              IsInvalid("Dense: `input` is float32[4, 2], but must be float32[..., 3]"));
  EXPECT_THAT(nn::Dense(2, 1, {.dtype = DType::kFloat64})(x).status(), IsInvalid("be float64"));
  EXPECT_THAT(nn::Dense(2, 1, {.initializer = nullptr})(x).status(), IsInvalid("is null"));
  const auto scalar = [](const Shape&, DType, const Generator&) { return Ones({}); };
  EXPECT_THAT(nn::Dense(2, 1, {.initializer = scalar})(x).status(), IsInvalid("gave float32[]"));
  const nn::Dense failed(2, -1, {.bias = false});
  EXPECT_THAT(failed(x).status(), IsInvalid("Dense: "));
  EXPECT_THAT(Sgd(nn::Trainable(failed.State())).Step({x}), IsInvalid("Dense: "));
}

TEST(Conv2DLayer, ReadsItsWeightInPyTorchsOrder) {
  const nn::Conv2D conv(2, 2, {1, 2}, {.strides = {1, 2}});
  EXPECT_THAT(Listing(conv.State()), ElementsAre("weight[2, 2, 1, 2]", "bias[2]"));
  ASSERT_OK(conv.weight.Assign(
      Constant({1.0F, 10.0F, 100.0F, 1000.0F, 0.0F, 1.0F, 0.0F, 0.0F}, {2, 2, 1, 2})));
  ASSERT_OK(conv.bias.Assign(Constant({0.0F, 0.5F})));
  const Tensor image = Reshape(Cast(Range(1, 9), DType::kFloat32), {1, 1, 4, 2});
  EXPECT_THAT(conv(image), HasValues({4231, 3.5, 8675, 7.5}));
  EXPECT_THAT(conv(Ones({1, 1, 4, 4})).status(), IsInvalid("must be float32[..., 2]"));
}

TEST(Conv2DLayer, KeepsGroupsApart) {
  const nn::Conv2D conv(2, 4, {3, 3}, {.padding = Padding::kSame, .groups = 2, .bias = false});
  ASSERT_OK(conv.weight.Assign(1));
  EXPECT_THAT(conv(Constant({3.0F, 5.0F}, {1, 1, 1, 2})), HasValues({3, 3, 5, 5}));
  EXPECT_THAT(nn::Conv2D(2, 3, {1, 1}, {.groups = 2}).weight.status(), IsInvalid("`groups` is 2"));
  EXPECT_THAT(nn::Conv2D(2, 3, {1, 1}, {.groups = 0}).weight.status(), IsInvalid("`groups` is 0"));
}

TEST(Embedding, LooksRowsUpAndSumsTheirGradients) {
  const nn::Embedding embedding(3, 1);
  ASSERT_OK(embedding.weight.Assign(Constant({5.0F, 6.0F, 7.0F}, {3, 1})));
  GradientTape tape;
  const Tensor rows = embedding(Constant({2, 0, 2, 2}, {2, 2}));
  EXPECT_EQ(rows.shape(), Shape({2, 2, 1}));
  EXPECT_THAT(rows, HasValues({7, 5, 7, 7}));
  EXPECT_THAT(tape.Gradient(rows, embedding.weight).value()[0], HasValues({1, 0, 3}));
  EXPECT_THAT(embedding(Constant(3)).Item<float>().status(), IsInvalid("outside [0, 3)"));
}

TEST(LayerNormLayer, NormalisesItsLastAxes) {
  const Tensor x = Constant({0.0F, 6.0F, 6.0F, 12.0F}, {2, 2});
  const nn::LayerNorm rows(2, {.epsilon = 16});
  ASSERT_OK(rows.weight.Assign(Constant({1.0F, 10.0F})));
  ASSERT_OK(rows.bias.Assign(1));
  EXPECT_THAT(rows(x), HasValues({0.4, 7, 0.4, 7}, 1e-6));
  const nn::LayerNorm whole({2, 2}, {.epsilon = 18});
  EXPECT_THAT(whole(x), HasValues({-1, 0, 0, 1}, 1e-6));
  EXPECT_THAT(Listing(whole.State()), ElementsAre("weight[2, 2]", "bias[2, 2]"));
}

TEST(BatchNormLayer, TracksStatisticsOnlyWhileTraining) {
  const nn::BatchNorm norm(1, {.momentum = 0.25, .epsilon = 16, .dtype = DType::kFloat64});
  const Tensor x = Constant({1.0, 7.0}, {1, 2, 1});
  GradientTape tape;
  const Tensor y = norm(x, /*training=*/true);
  EXPECT_THAT(y, HasValues({-0.6, 0.6}));
  EXPECT_THAT(tape.Gradient(y * x, norm.weight).value()[0], HasValues({3.6}));

  const double deviation = std::sqrt(0.75 + 0.25 * 18 + 16);
  EXPECT_THAT(norm(x, /*training=*/false), HasValues({0, 6 / deviation}));
  EXPECT_OK(norm(Zeros({0, 1}, DType::kFloat64), /*training=*/true).status());
  EXPECT_THAT(norm(Constant({1.0}, {1, 1}), /*training=*/true).status(), IsInvalid("one value"));
  EXPECT_THAT(norm(Ones({2, 1}), /*training=*/true).status(), IsInvalid("dtype"));
  EXPECT_THAT(ConcatV2({norm.running_mean, norm.running_var}), HasValues({1, 0.75 + 0.25 * 18}));
  EXPECT_THAT(norm.num_batches_tracked.Read(), HasValues({1}));
  EXPECT_EQ(norm.State().size(), 5);
  EXPECT_EQ(nn::Trainable(norm.State()).size(), 2);
  EXPECT_THAT(nn::BatchNorm(1, {.momentum = 2})(x, true).status(), IsInvalid("`momentum` is 2"));
}

TEST(BatchNormLayer, ChangesAllItsStatisticsOrNone) {
  const Tensor x = Constant({1.0F, 0.0F, 3.0F, 0x1p-20F}, {2, 2});
  const nn::BatchNorm norm(2, {.momentum = 1});
  nn::BatchNorm misshapen = norm, uncounted = norm;
  misshapen.running_var = Variable(Ones({1}));
  uncounted.num_batches_tracked = Variable();
  EXPECT_FALSE(misshapen(x, /*training=*/true).ok());
  EXPECT_FALSE(uncounted(x, /*training=*/true).ok());
  EXPECT_THAT(ConcatV2({norm.running_mean, norm.running_var}), HasValues({0, 0, 1, 1}));
  EXPECT_THAT(norm.num_batches_tracked.Read(), HasValues({0}));

  ASSERT_OK(norm(x, /*training=*/true).status());
  EXPECT_EQ(ConcatV2({norm.running_mean, norm.running_var}).ToVector<float>().value(),
            (std::vector<float>{2, 0x1p-21F, 2, 0x1p-41F}));
}

// For matrices, one head at a time. `hidden` is added to the scores.
Tensor PlainAttention(const nn::MultiHeadAttention& layer, const std::vector<Tensor>& inputs,
                      const Tensor& hidden) {
  const int64_t width = inputs[0].size(1), depth = width / layer.heads;
  std::vector<Tensor> heads;
  for (int64_t first = 0; first < width; first += depth) {
    const auto project = [&](int64_t i) {
      const Subscript rows = Slice(i * width + first, i * width + first + depth);
      return MatMul(inputs[i], Transpose(Index(layer.in_proj_weight, {rows}))) +
             Index(layer.in_proj_bias, {rows});
    };
    const Tensor scores = MatMul(project(0), Transpose(project(1))) / std::sqrt(depth);
    heads.push_back(MatMul(Softmax(scores + hidden), project(2)));
  }
  return layer.out_proj(ConcatV2(heads, 1));
}

TEST(MultiHeadAttention, AgreesWithPlainOps) {
  const auto draw = [](const Shape& shape) { return RandomNormal(shape, DType::kFloat64); };
  const auto expect_close = [](const Tensor& actual, const Tensor& expected) {
    EXPECT_THAT(actual, HasValues(expected.ToVector<double>().value()));
  };
  const nn::MultiHeadAttention attention(6, 2, {.dtype = DType::kFloat64});
  ASSERT_OK(attention.in_proj_bias.Assign(draw({18})));
  const Tensor x = draw({2, 6}), key = draw({3, 6}), value = draw({3, 6}), mask = draw({2, 3});
  expect_close(attention(x, key, value, {.mask = mask}),
               PlainAttention(attention, {x, key, value}, mask));

  const Tensor batch = attention(Pack({draw({2, 6}), x}), {.causal = true});
  EXPECT_EQ(batch.shape(), Shape({2, 2, 6}));
  expect_close(Index(batch, {1}),
               PlainAttention(attention, {x, x, x}, Constant({0.0, -1e9, 0.0, 0.0}, {2, 2})));
}

TEST(MultiHeadAttention, HasPyTorchsNamesAndSaysWhatIsWrong) {
  EXPECT_THAT(Listing(nn::MultiHeadAttention(4, 2).State()),
              ElementsAre("in_proj_weight[12, 4]", "in_proj_bias[12]", "out_proj.weight[4, 4]",
                          "out_proj.bias[4]"));
  const nn::MultiHeadAttention attention(4, 2, {.bias = false});
  const Tensor x = Ones({3, 4});
  EXPECT_EQ(attention(x, x, x).shape(), x.shape());
  EXPECT_EQ(attention(Ones({2, 0, 4})).shape(), Shape({2, 0, 4}));
  EXPECT_THAT(attention(x, Ones({3, 5}), x).status(), IsInvalid("`key` is float32[3, 5]"));
  EXPECT_THAT(attention(Ones({4})).status(), IsInvalid("needs an axis of positions"));
  EXPECT_THAT(nn::MultiHeadAttention(4, 3)(x).status(), IsInvalid("into 3 equal `heads`"));
  EXPECT_THAT(nn::MultiHeadAttention(4, 0)(x, x, x).status(), IsInvalid("into 0 equal `heads`"));
}

struct TiedModel {
  TiedModel() { head.weight = tokens.weight; }

  Tensor operator()(const Tensor& ids) const {
    Tensor h = tokens(ids);
    for (const nn::Dense& block : blocks) h += Tanh(block(h));
    return head(h);
  }

  NamedVariables State() const {
    return nn::Collect({{"tokens", tokens}, {"blocks", blocks}, {"head", head}, {"seen", seen}});
  }

  nn::Embedding tokens{5, 4};
  std::vector<nn::Dense> blocks{{4, 4}, {4, 4, {.bias = false}}};
  nn::Dense head{4, 5, {.bias = false}};
  Variable seen{Zeros({}), /*trainable=*/false};
};

TEST(Model, NamesItsPartsUnderPrefixes) {
  const TiedModel model;
  EXPECT_THAT(Listing(nn::Collect({{"", model}})),
              ElementsAre("tokens.weight[5, 4]", "blocks.0.weight[4, 4]", "blocks.0.bias[4]",
                          "blocks.1.weight[4, 4]", "head.weight[5, 4]", "seen[]"));
  EXPECT_EQ(nn::Trainable(model.State()).size(), 4);
  const Sgd sgd({});
  EXPECT_THAT(Listing(nn::Collect({{"a.b", model.head.State()}, {"sgd", sgd}})),
              ElementsAre("a.b.weight[5, 4]", "sgd.learning_rate[]"));
}

TEST(Model, Learns) {
  ASSERT_OK(SetSeed(0));
  const TiedModel model;
  const Tensor ids = Constant({0, 1, 2, 3, 4}), next = Constant({1, 2, 3, 4, 0});
  Adam adam(nn::Trainable(model.State()), {.learning_rate = 0.1});
  for (int step = 0; step < 100; ++step) {
    GradientTape tape;
    const Tensor loss = Mean(SparseSoftmaxCrossEntropy(model(ids), next));
    ASSERT_OK(adam.Step(tape.Gradient(loss, adam.variables())));
  }
  EXPECT_THAT(ArgMax(model(ids), -1), HasValues({1, 2, 3, 4, 0}));
}

}  // namespace
}  // namespace backtape
