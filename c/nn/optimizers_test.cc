#include <backtape/backtape.h>

#include <cmath>
#include <cstddef>
#include <string>
#include <vector>

#include "c/testing/tensor_matchers.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace backtape {
namespace {

TEST(Sgd, FollowsTheLearningRate) {
  const Variable w(Constant({1.0, 2.0}));
  Sgd sgd({w}, {.learning_rate = 0.5});
  ASSERT_OK(sgd.Step({Constant({2.0, 4.0})}));
  ASSERT_OK(sgd.SetLearningRate(2));
  ASSERT_OK(sgd.Step({Constant({1.0, -1.0})}));
  EXPECT_THAT(w.Read(), HasValues({-2, 2}));
}

TEST(Adam, MatchesTheFormulaOverManySteps) {
  const AdamOptions options{.learning_rate = 0.1, .beta1 = 0.8, .beta2 = 0.9, .epsilon = 1e-3};
  const Variable variable(Constant(1.0));
  Adam adam({variable}, options);
  double w = 1, m = 0, v = 0;
  for (int t = 1; t <= 20; ++t) {
    GradientTape tape;
    ASSERT_OK(adam.Step(tape.Gradient(Square(variable), adam.variables())));
    const double g = 2 * w;
    m = 0.8 * m + 0.2 * g;
    v = 0.9 * v + 0.1 * g * g;
    w -= 0.1 * m / (1 - std::pow(0.8, t)) / (std::sqrt(v / (1 - std::pow(0.9, t))) + 1e-3);
  }
  EXPECT_THAT(variable.Read(), HasValues({w}));
}

// With an epsilon that is small beside them, the steps do not depend on the gradients' scale.
TEST(Adam, TakesGradientsWhoseSquaresAreOutOfRange) {
  const std::vector<double> factors = {1, -3, 0, 0.5, 1e4, 2, 0, 1e-3, 7, 1};
  double expected = 0, m = 0, v = 0;
  for (size_t t = 1; t <= factors.size(); ++t) {
    m = 0.9 * m + 0.1 * factors[t - 1];
    v = 0.999 * v + 0.001 * factors[t - 1] * factors[t - 1];
    expected -= m / (1 - std::pow(0.9, t)) / std::sqrt(v / (1 - std::pow(0.999, t)));
  }
  const auto check = [&](const Tensor& scales, double epsilon, double tolerance) {
    const Variable w(ZerosLike(scales));
    Adam adam({w}, {.learning_rate = 1, .epsilon = epsilon});
    for (const double factor : factors) ASSERT_OK(adam.Step({scales * factor}));
    EXPECT_THAT(w.Read(), HasValues(std::vector<double>(w.num_elements(), expected), tolerance));
  };
  check(Constant({1e-28F, 1e-20F, 1e-18F, 1.0F, 1e17F, 1e21F, 1e33F}), 1e-36, 1e-5);
  check(Constant({1.0F, 1e21F}), 1e-8, 1e-5);
  check(Constant({1e-250, 1e-155, 1.0, 1e153, 1e300}), 1e-290, 1e-12);
}

// Adam's first step has the size of the learning rate, whatever the gradient's.
TEST(Adam, SkipsNullGradientsAndUpdatesTiedVariablesOnce) {
  const Variable tied(Constant(1.0));
  const Variable late(Constant(1.0F));
  Adam adam({tied, late, tied}, {.learning_rate = 0.25});
  ASSERT_OK(adam.Step({Constant(5.0), Tensor(), Constant(5.0)}));
  EXPECT_THAT(late.Read(), HasValues({1}));
  ASSERT_OK(adam.Step({Tensor(), Constant(-3.0F), Tensor()}));
  EXPECT_THAT(tied.Read(), HasValues({0.75}, 1e-8));
  EXPECT_THAT(late.Read(), HasValues({1.25}, 1e-6));
}

TEST(Adam, AFailedStepChangesNeitherVariablesNorState) {
  const Variable a(Constant(1.0));
  const Variable b(Constant({1.0}));
  Adam adam({a, b}, {.learning_rate = 0.25});
  const Tensor good = Constant(-100.0);
  EXPECT_THAT(adam.Step({good, Constant({1.0, 2.0})}), IsInvalid("`gradients[1]` (float64[2])"));
  EXPECT_THAT(adam.Step({good, MatMul(b, b)}), IsInvalid("MatMul"));
  EXPECT_THAT(adam.Step({good}), IsInvalid("2 variables, but got 1"));
  EXPECT_THAT(adam.SetLearningRate(std::nan("")), IsInvalid("learning rate"));
  ASSERT_OK(adam.Step({Constant(1.0), Constant({1.0})}));
  EXPECT_THAT(a.Read(), HasValues({0.75}, 1e-8));
}

TEST(Sgd, GathersMomentum) {
  const Variable plain(Constant(0.0)), ahead(Constant(0.0));
  Sgd sgd({plain, plain}, {.learning_rate = 1, .momentum = 0.5});
  Sgd nesterov({ahead}, {.learning_rate = 1, .momentum = 0.5, .nesterov = true});
  for (const Tensor& gradient : {Constant(4.0), Constant(2.0)}) {
    ASSERT_OK(sgd.Step({gradient, gradient}));
    ASSERT_OK(nesterov.Step({gradient}));
  }
  EXPECT_THAT(Pack({plain, ahead}), HasValues({-4 - 4, -6 - 4}));
}

TEST(Optimizer, DecaysOnlyWeightsThatHaveAGradient) {
  const Variable a(Constant(8.0)), b(Constant(8.0)), c(Constant(8.0)), idle(Constant(8.0));
  const std::vector<Tensor> gradients = {Constant(0.0), Tensor()};
  ASSERT_OK(Sgd({a, idle}, {.learning_rate = 0.25, .weight_decay = 0.5}).Step(gradients));
  ASSERT_OK(Adam({b, idle}, {.learning_rate = 0.25, .weight_decay = 2}).Step(gradients));
  ASSERT_OK(AdamW({c, idle}, {.learning_rate = 0.25, .weight_decay = 2}).Step(gradients));
  EXPECT_THAT(Pack({a, b, c, idle}), HasValues({7, 7.75, 4, 8}, 1e-8));
}

TEST(Optimizer, NamesItsState) {
  const Variable a(Ones({2})), b(Ones({}));
  const auto names = [](const Optimizer& optimizer) {
    std::string text;
    for (const NamedVariable& entry : optimizer.State()) text += entry.name + " ";
    return text;
  };
  EXPECT_EQ(names(Sgd({a, b})), "learning_rate ");
  EXPECT_EQ(names(Sgd({a, a, b}, {.momentum = 0.9})),
            "learning_rate variable.0 variable.0.velocity variable.1 variable.1.velocity ");
  EXPECT_EQ(names(AdamW({a}, {.schedule = WarmUp(1)})),
            "learning_rate schedule_step variable.0 variable.0.first_moment "
            "variable.0.second_moment variable.0.step ");
}

template <typename Kind, typename Options>
void ExpectExactResume(const Options& options) {
  const Variable w(Constant({1.0F, -2.0F})), resumed_w(Zeros({2}));
  Kind optimizer({w}, options), resumed({resumed_w}, options);
  const auto train = [](Optimizer& trained) {
    for (int i = 0; i < 4; ++i) ASSERT_OK(trained.Step({Sin(trained.variables()[0])}));
  };
  ASSERT_OK(optimizer.SetLearningRate(0.1));
  train(optimizer);
  const NamedVariables from = optimizer.State(), to = resumed.State();
  for (size_t i = 0; i < from.size(); ++i) ASSERT_OK(to[i].variable.Assign(from[i].variable));
  train(optimizer);
  train(resumed);
  EXPECT_EQ(resumed_w.Read().ToVector<float>().value(), w.Read().ToVector<float>().value());
}

TEST(Optimizer, ResumesFromItsStateBitForBit) {
  ExpectExactResume<Sgd>(SgdOptions{.momentum = 0.9, .schedule = LinearDecay(10)});
  ExpectExactResume<Adam>(AdamOptions{});
  ExpectExactResume<AdamW>(AdamWOptions{.schedule = WarmUp(2, CosineDecay(10))});
}

TEST(Optimizer, BadOptionsSurfaceAtTheFirstStep) {
  const Variable w(Constant(1.0));
  EXPECT_THAT(Sgd({w}, {.learning_rate = -1}).Step({Constant(1.0)}), IsInvalid("learning rate"));
  EXPECT_THAT(Sgd({w}, {.momentum = -1}).Step({Constant(1.0)}), IsInvalid("momentum"));
  EXPECT_THAT(AdamW({w}, {.weight_decay = -1}).Step({Constant(1.0)}), IsInvalid("weight_decay"));
  EXPECT_THAT(Adam({w}, {.beta2 = 1}).Step({Constant(1.0)}), IsInvalid("beta2"));
  EXPECT_THAT(Adam({Variable(Constant(1))}).Step({Constant(1)}), IsInvalid("int32"));
  EXPECT_THAT(w.Read(), HasValues({1}));
}

}  // namespace
}  // namespace backtape
