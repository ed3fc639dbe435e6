// Groups of variables, freezing, and a new head on an old model.

#include <backtape/backtape.h>

#include <cmath>
#include <string>
#include <vector>

#include "c/testing/tensor_matchers.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace backtape {
namespace {

class Groups : public testing::Test {
 protected:
  Tensor Values() const { return Pack({a_, b_, c_}); }

  const Variable a_{Constant(8.0)}, b_{Constant(8.0)}, c_{Constant(8.0)};
  const std::vector<Tensor> ones_ = std::vector(3, Constant(1.0));
};
using Freezing = Groups;

TEST_F(Groups, HaveTheirOwnOptionsUnderOneNorm) {
  Sgd sgd({a_}, {.learning_rate = 1, .weight_decay = 0.25, .max_gradient_norm = 3});
  ASSERT_OK(sgd.AddGroup({b_, b_}, {.weight_decay = 0}));
  ASSERT_OK(sgd.AddGroup({c_}, {.learning_rate = 0.5, .momentum = 0.5}));
  ASSERT_OK(sgd.Step({Constant(2.0), Constant(4.0), Constant(4.0), Constant(4.0)}));
  EXPECT_THAT(Values(), HasValues({5, 6, 6}));
  ASSERT_OK(sgd.SetLearningRate(2));
  ASSERT_OK(sgd.SetGroupLearningRate(2, 1));
  ASSERT_OK(sgd.Step({Tensor(), Tensor(), Constant(1.0), Constant(1.0)}));
  EXPECT_THAT(Values(), HasValues({5, 4, 6 - (2 + 1 + 1.5)}));

  std::string names;
  for (const NamedVariable& entry : sgd.State()) names += entry.name + " ";
  EXPECT_EQ(names,
            "learning_rate group.2.learning_rate group.2.member.0 variable.2 variable.2.velocity ");
}

TEST_F(Groups, ShareTheScheduleOrHaveTheirOwn) {
  Sgd sgd({}, {.learning_rate = 1, .schedule = LinearDecay(2)});
  ASSERT_OK(sgd.AddGroup({a_}));
  ASSERT_OK(sgd.AddGroup({b_}, {.learning_rate = 2}));
  ASSERT_OK(sgd.AddGroup({c_}, {.schedule = WarmUp(4)}));
  for (int i = 0; i < 2; ++i) ASSERT_OK(sgd.Step(ones_));
  EXPECT_THAT(Values(), HasValues({6.5, 5, 7.75}));
}

TEST_F(Groups, StepTogetherOrNotAtAll) {
  Adam adam({a_}, {.learning_rate = 0.25});
  ASSERT_OK(adam.AddGroup({b_}, {.beta1 = 0.5}));
  EXPECT_THAT(adam.Step({Constant(1.0), Constant({1.0})}), IsInvalid("same shape"));
  EXPECT_THAT(adam.AddGroup({c_, a_}), IsInvalid("`variables[1]` (float64[]) is in a group"));
  EXPECT_THAT(adam.AddGroup({c_}, {.momentum = 0.5}), IsInvalid("no option `momentum`"));
  EXPECT_THAT(adam.AddGroup({c_}, {.epsilon = 0}), IsInvalid("`epsilon` is 0"));
  EXPECT_THAT(adam.AddGroup({c_}, {.learning_rate = -1}), IsInvalid("learning rate is -1"));
  EXPECT_THAT(adam.SetGroupLearningRate(1, 1), IsInvalid("follows the optimizer's"));
  EXPECT_THAT(adam.SetGroupLearningRate(2, 1), IsInvalid("no group 2"));
  ASSERT_OK(adam.Step({Constant(1.0), Constant(-1.0)}));
  EXPECT_THAT(Values(), HasValues({7.75, 8.25, 8}, 1e-8));
}

TEST_F(Groups, ThatAreAddedLaterReachATracedStep) {
  Sgd sgd({a_}, {.learning_rate = 1, .momentum = 0.5});
  const TracedFunction step([&](absl::Span<const Tensor> /*x*/) {
    GradientTape tape;
    EXPECT_OK(sgd.Step(tape.Gradient(a_ + b_, sgd.variables())));
    return Tensor();
  });
  ASSERT_OK(step().status());
  ASSERT_OK(sgd.AddGroup({b_}));
  ASSERT_OK(step().status());
  EXPECT_THAT(Values(), HasValues({5.5, 7, 8}));
}

TEST_F(Freezing, KeepsAVariableFromStepsDecayAndTheNorm) {
  Sgd sgd({a_, b_},
          {.learning_rate = 1, .momentum = 0.5, .weight_decay = 0.25, .max_gradient_norm = 1});
  ASSERT_OK(a_.SetTrainable(false));
  ASSERT_OK(sgd.Step({Constant(NAN * 1.0), Constant(1.0)}));
  EXPECT_THAT(Values(), HasValues({8, 5, 8}));
  EXPECT_THAT(sgd.Step({Constant(1.0), Tensor()}), IsInvalid("1 of its 2 variables are frozen"));
  ASSERT_OK(a_.SetTrainable(true));
  ASSERT_OK(sgd.Step({Constant(1.0), Tensor()}));
  EXPECT_THAT(Values(), HasValues({5, 5, 8}));
  EXPECT_THAT(Variable(Constant(1)).SetTrainable(true), IsInvalid("int32[] cannot be trainable"));
}

TEST_F(Freezing, IsMoreThanBeingMadeUntrainable) {
  const Variable watched_by_hand(Constant(1.0), /*trainable=*/false);
  EXPECT_FALSE(watched_by_hand.frozen());
  ASSERT_OK(Sgd({watched_by_hand}, {.learning_rate = 1}).Step({Constant(1.0)}));
  EXPECT_THAT(watched_by_hand.Read(), HasValues({0}));
}

TEST_F(Freezing, HasATracedFunctionRecordedOncePerSetting) {
  Sgd sgd({a_, b_}, {.learning_rate = 1});
  int recordings = 0;
  const TracedFunction inner([&](absl::Span<const Tensor> /*x*/) {
    ++recordings;
    GradientTape tape;
    EXPECT_OK(sgd.Step(tape.Gradient(a_ + b_, sgd.variables())));
    return Tensor();
  });
  const TracedFunction outer([&](absl::Span<const Tensor> /*x*/) { return inner(); });
  ASSERT_OK(inner().status());
  for (const bool trains : {true, false, true, false}) {
    ASSERT_OK(b_.SetTrainable(trains));
    ASSERT_OK(c_.SetTrainable(!trains));
    ASSERT_OK(outer().status());
  }
  EXPECT_THAT(Values(), HasValues({3, 5, 8}));
  EXPECT_EQ(recordings, 2);
}

TEST_F(Freezing, InsideATracedFunctionHappensInEachCall) {
  const TracedFunction freeze([&](absl::Span<const Tensor> /*x*/) {
    EXPECT_OK(a_.SetTrainable(false));
    return Tensor();
  });
  for (int i = 0; i < 2; ++i) {
    ASSERT_OK(a_.SetTrainable(true));
    ASSERT_OK(freeze().status());
    EXPECT_TRUE(a_.frozen());
  }
}

TEST_F(Freezing, HoldsAgainstTheHistoryOfLbfgs) {
  Lbfgs lbfgs({a_, b_}, {.max_iterations = 2});
  const auto loss = [&] { return Square(a_ - 2 * b_) + Square(Square(a_ - 1)); };
  ASSERT_OK(lbfgs.Step(loss).status());
  ASSERT_OK(a_.SetTrainable(false));
  const double a = a_.Read().Item<double>().value();
  for (int i = 0; i < 5; ++i) ASSERT_OK(lbfgs.Step(loss).status());
  EXPECT_THAT(a_.Read(), HasValues({a}, 0));
  EXPECT_THAT(b_.Read(), HasValues({a / 2}, 1e-6));
}

TEST(RmsProp, MatchesTheFormulaOverManySteps) {
  const Variable variable(Constant(1.0));
  RmsProp rms(
      {variable},
      {.alpha = 0.9, .epsilon = 1e-3, .weight_decay = 0.1, .momentum = 0.5, .centered = true});
  double w = 1, m = 0, v = 0, u = 0;
  for (int t = 0; t < 20; ++t) {
    ASSERT_OK(rms.Step({Constant(std::sin(t))}));
    const double g = std::sin(t) + 0.1 * w;
    m = 0.9 * m + 0.1 * g;
    v = 0.9 * v + 0.1 * g * g;
    u = 0.5 * u + g / (std::sqrt(v - m * m) + 1e-3);
    w -= 0.01 * u;
  }
  EXPECT_THAT(variable.Read(), HasValues({w}));
}

TEST(RmsProp, StaysFiniteWhereSquaresOverflowOrCancel) {
  const Variable w(Zeros({3}));
  RmsProp rms({w}, {.learning_rate = 1, .alpha = 0.5, .centered = true});
  const Tensor gradient = Constant({1e30F, 0.3F, 0.0F});
  ASSERT_OK(rms.Step({gradient}));
  EXPECT_THAT(w.Read(), HasValues({-2, -2, 0}, 1e-5));
  for (int i = 0; i < 40; ++i) ASSERT_OK(rms.Step({Constant({0.0F, 0.3F, 0.0F})}));
  EXPECT_THAT(Cast(IsFinite(w), DType::kFloat32), HasValues({1, 1, 1}));
}

}  // namespace
}  // namespace backtape
