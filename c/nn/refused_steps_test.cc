// Steps that would do nothing, or harm, and so fail and change nothing.

#include <backtape/backtape.h>

#include <cmath>
#include <limits>
#include <string>
#include <vector>

#include "c/testing/simulator/simulated_gpu.h"
#include "c/testing/tensor_matchers.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace backtape {
namespace {

constexpr float kNan = std::numeric_limits<float>::quiet_NaN();
constexpr float kInfinity = std::numeric_limits<float>::infinity();

// The step's error, which a GPU reports at the next wait.
absl::Status Outcome(absl::Status step) {
  step.Update(Synchronize(Zeros({1}).device()));
  return step;
}

std::string StateOf(const Optimizer& optimizer) {
  std::string text;
  for (const NamedVariable& entry : optimizer.State()) text += entry.variable.Read().ToString();
  return text;
}

class RefusedSteps : public testing::Test {
 protected:
  const Variable w_{Constant({1.0F, 2.0F})};
  const Variable b_{Constant(3.0F)};
};

TEST_F(RefusedSteps, NeedSomeGradient) {
  Adam adam({w_, b_}, {.schedule = LinearDecay(10)});
  const std::string before = StateOf(adam);
  EXPECT_THAT(adam.Step({Tensor(), Tensor()}), IsInvalid("no gradient for any of its 2 variables"));
  EXPECT_EQ(StateOf(adam), before);
  EXPECT_THAT(Sgd({}).Step(std::vector<Tensor>()), IsInvalid("any of its 0 variables"));
}

TEST_F(RefusedSteps, NeedAFiniteNormToClip) {
  AdamW adam({w_, b_}, {.learning_rate = 0.5,
                        .weight_decay = 0,
                        .max_gradient_norm = 1,
                        .schedule = LinearDecay(10)});
  const std::string before = StateOf(adam);
  for (const float bad : {kNan, kInfinity, -kInfinity}) {
    EXPECT_THAT(Outcome(adam.Step({Constant({1.0F, bad}), Constant(1.0F)})),
                IsInvalid("global norm is not finite"));
    EXPECT_EQ(StateOf(adam), before);
  }
  ASSERT_OK(Outcome(adam.Step({Constant({3e38F, -3e38F}), Tensor()})));
  EXPECT_THAT(w_.Read(), HasValues({0.5, 2.5}, 1e-6));
}

TEST_F(RefusedSteps, AreFoundOnAGpuWithoutAWait) {
  if (&w_.device() == &CpuDevice()) GTEST_SKIP() << "the CPU reports errors at once";
  const internal::SimulatedGpu gpu = *internal::SimulatedGpu::Of(w_.device());
  Sgd sgd({w_, w_}, {.max_gradient_norm = 1, .schedule = LinearDecay(10)});
  const std::vector<Tensor> gradients = {Constant({kNan, 1.0F}), Constant({kNan, 1.0F})};
  const auto waits = gpu.counts().waits;
  EXPECT_OK(sgd.Step(gradients));
  EXPECT_EQ(gpu.counts().waits, waits);
  EXPECT_THAT(w_.Read().ToVector<float>().status(), IsInvalid("global norm is not finite"));
  EXPECT_THAT(w_.Read(), HasValues({1, 2}, 0));
}

TEST_F(RefusedSteps, FailEachReplayOfATrace) {
  Sgd sgd({b_}, {.learning_rate = 1, .max_gradient_norm = 1});
  const TracedFunction step([&](absl::Span<const Tensor> x) {
    const absl::Status status = sgd.Step({x[0]});
    return status.ok() ? x[0] : Tensor(status);
  });
  ASSERT_OK(Outcome(step({Constant(5.0F)}).status()));
  EXPECT_THAT(Outcome(step({Constant(kNan)}).status()), IsInvalid("global norm is not finite"));
  EXPECT_THAT(b_.Read(), HasValues({2}, 1e-6));
}

TEST_F(RefusedSteps, NeedASoundRateFromTheSchedule) {
  Sgd sgd({b_}, {.learning_rate = 1, .schedule = [](const Tensor& step) { return 0.5 - step; }});
  ASSERT_OK(Outcome(sgd.Step({Constant(2.0F)})));
  EXPECT_THAT(Outcome(sgd.Step({Constant(2.0F)})), IsInvalid("the schedule gave"));
  Sgd infinite({b_}, {.schedule = [](const Tensor& step) { return 1 / step; }});
  EXPECT_THAT(Outcome(infinite.Step({Constant(2.0F)})), IsInvalid("the schedule gave"));
  EXPECT_THAT(b_.Read(), HasValues({2}, 0));
}

TEST_F(RefusedSteps, NeedOneGradientForAVariableThatIsListedTwice) {
  Sgd sgd({w_, b_, w_}, {.learning_rate = 1});
  const Tensor gradient = Constant({1.0F, 2.0F});
  EXPECT_THAT(Outcome(sgd.Step({gradient, Constant(1.0F), Constant({1.0F, 3.0F})})),
              IsInvalid("listed twice"));
  EXPECT_THAT(sgd.Step({gradient, Tensor(), Constant(1.0F)}), IsInvalid("listed twice"));
  EXPECT_THAT(b_.Read(), HasValues({3}, 0));
  ASSERT_OK(sgd.Step({gradient, Tensor(), gradient * 1}));
  ASSERT_OK(sgd.Step({Tensor(), Tensor(), gradient}));
  EXPECT_THAT(w_.Read(), HasValues({-1, -2}, 0));
}

TEST(Clipping, SpreadsNoNaN) {
  const auto clipped = ClipByGlobalNorm({Constant(kNan), Constant(5.0F)}, 1);
  ASSERT_OK(clipped.status());
  EXPECT_TRUE(std::isnan(clipped->norm.Item<double>().value()));
  EXPECT_TRUE(std::isnan(clipped->gradients[0].Item<float>().value()));
  EXPECT_THAT(clipped->gradients[1], HasValues({0}, 0));
}

}  // namespace
}  // namespace backtape
