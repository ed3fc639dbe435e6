#include <backtape/backtape.h>

#include <cmath>
#include <cstdint>
#include <vector>

#include "c/testing/tensor_matchers.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace backtape {
namespace {

Tensor At(const Schedule& schedule, const std::vector<int64_t>& steps) {
  return schedule(Constant(steps));
}

TEST(Schedules, FollowTheirCurves) {
  EXPECT_THAT(At(LinearDecay(4, 0.2), {0, 1, 4, 9}), HasValues({1, 0.8, 0.2, 0.2}));
  EXPECT_THAT(At(CosineDecay(6, 0.2), {0, 2, 6, 9}), HasValues({1, 0.8, 0.2, 0.2}));
  EXPECT_THAT(At(ExponentialDecay(2, 0.25), {0, 1, 4}), HasValues({1, 0.5, 0.0625}));
  EXPECT_THAT(At(StepDecay(49, 0.1), {0, 48, 49, 98}), HasValues({1, 1, 0.1, 0.01}));
  EXPECT_THAT(At(PiecewiseConstant({2, 5}, {1, 0.3, 2}), {0, 1, 2, 4, 5}),
              HasValues({1, 1, 0.3, 0.3, 2}));
  EXPECT_THAT(At(PiecewiseConstant({}, {0.3}), {0, 7}), HasValues({0.3, 0.3}));
}

TEST(Schedules, WarmUpComesFirst) {
  EXPECT_THAT(At(WarmUp(4), {0, 1, 4, 9}), HasValues({0, 0.25, 1, 1}));
  EXPECT_THAT(At(WarmUp(2, LinearDecay(4)), {0, 1, 2, 3, 6}), HasValues({0, 0.5, 1, 0.75, 0}));
  EXPECT_THAT(At(WarmUp(0, LinearDecay(4)), {0, 1}), HasValues({1, 0.75}));
}

TEST(Schedules, RefuseBadArguments) {
  const auto error = [](const Schedule& schedule) { return At(schedule, {0}).status(); };
  EXPECT_THAT(error(WarmUp(1, CosineDecay(0))), IsInvalid("CosineDecay: `steps` is 0"));
  EXPECT_THAT(error(StepDecay(1, std::nan(""))), IsInvalid("StepDecay: a factor is nan"));
  EXPECT_THAT(error(WarmUp(-1)), IsInvalid("WarmUp: `steps` is -1"));
  EXPECT_THAT(error(PiecewiseConstant({1}, {1})), IsInvalid("need 2 `factors`"));
  EXPECT_THAT(error(PiecewiseConstant({2, 2}, {1, 1, 1})), IsInvalid("must rise"));
  EXPECT_THAT(error(PiecewiseConstant({2}, {1, -1})), IsInvalid("a factor is -1"));
}

TEST(Schedules, ScaleTheRateAndCountOnlyStepsThatSucceed) {
  const Variable w(Constant(0.0));
  Sgd sgd({w}, {.learning_rate = 2, .schedule = ExponentialDecay(1, 10)});
  ASSERT_OK(sgd.Step({Constant(-1.0)}));
  EXPECT_THAT(sgd.Step({Constant({1.0, 2.0})}), IsInvalid("same shape"));
  ASSERT_OK(sgd.Step({Constant(-1.0)}));
  EXPECT_THAT(sgd.Step({Tensor()}), IsInvalid("no gradient"));
  ASSERT_OK(sgd.SetLearningRate(3));
  ASSERT_OK(sgd.Step({Constant(-1.0)}));
  EXPECT_THAT(w.Read(), HasValues({322}));
}

TEST(Schedules, OfYourOwnMustGiveAScalar) {
  const Variable w(Constant(0.0));
  const auto step_with = [&](const Tensor& factor) {
    const Schedule schedule = [&](const Tensor& /*step*/) { return factor; };
    return Sgd({w}, {.learning_rate = 1, .schedule = schedule}).Step({Constant(-1.0)});
  };
  EXPECT_THAT(step_with(Ones({1})), IsInvalid("gave float32[1], but must give a scalar"));
  EXPECT_THAT(step_with(Tensor()), IsInvalid("gave nothing"));
  EXPECT_THAT(step_with(Ones({-1})), IsInvalid("Fill"));
  ASSERT_OK(step_with(Constant(0.5F)));
  EXPECT_THAT(w.Read(), HasValues({0.5}));
}

}  // namespace
}  // namespace backtape
