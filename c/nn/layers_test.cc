#include <backtape/backtape.h>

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
