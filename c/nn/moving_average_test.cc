#include <backtape/backtape.h>

#include <vector>

#include "c/testing/tensor_matchers.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace backtape {
namespace {

TEST(MovingAverage, FollowsTheVariablesAlsoInATrace) {
  const Variable w(Constant({8.0F, 0.0F})), b(Constant(4.0));
  const ExponentialMovingAverage average({w, b, w}, {.decay = 0.75});
  const TracedFunction step([&](absl::Span<const Tensor> /*x*/) {
    EXPECT_OK(w.AssignAdd(16));
    EXPECT_OK(average.Update());
    return Tensor();
  });
  for (int i = 0; i < 2; ++i) ASSERT_OK(step().status());
  ASSERT_EQ(average.averages().size(), 2);
  EXPECT_THAT(average.averages()[0].Read(), HasValues({19, 11}, 0));
  EXPECT_THAT(average.averages()[1].Read(), HasValues({4}, 0));
}

TEST(MovingAverage, ASwapDoesNotHideAnAssignmentFromATape) {
  const Variable w(Constant(0.0));
  const ExponentialMovingAverage average({w});
  const Tensor x = Constant(3.0);
  GradientTape tape;
  tape.Watch(x);
  ASSERT_OK(w.Assign(2 * x));
  ASSERT_OK(average.Swap());
  EXPECT_THAT(tape.Gradient(average.averages()[0] * x, x).status(),
              FailsWith(absl::StatusCode::kFailedPrecondition, "assigned to a variable"));
}

TEST(MovingAverage, WarmsUp) {
  const Variable w(Constant(0.0));
  const ExponentialMovingAverage average({w}, {.decay = 0.2, .warm_up = true});
  ASSERT_OK(w.Assign(1));
  for (int i = 0; i < 3; ++i) ASSERT_OK(average.Update());
  EXPECT_THAT(1 - average.averages()[0], HasValues({1.0 / 10 * 2 / 11 * 0.2}, 1e-12));
}

TEST(MovingAverage, IsSwappedInAndOutAndNotUpdatedMeanwhile) {
  const Variable w(Constant(0.0));
  const ExponentialMovingAverage average({w}, {.decay = 0.5});
  ASSERT_OK(w.Assign(8));
  ASSERT_OK(average.Update());
  const Tensor snapshot = w;
  ASSERT_OK(average.Swap());
  EXPECT_THAT(Pack({w, snapshot}), HasValues({4, 8}, 0));
  absl::Status refused = average.Update();
  refused.Update(Synchronize(w.device()));
  EXPECT_THAT(refused, IsInvalid("swap them back"));
  ASSERT_OK(average.Swap());
  ASSERT_OK(average.Update());
  EXPECT_THAT(Pack({w, average.averages()[0]}), HasValues({8, 6}, 0));
}

TEST(MovingAverage, ReportsBadArguments) {
  const Variable w(Constant(0.0));
  EXPECT_THAT(ExponentialMovingAverage({w}, {.decay = 2}).Update(), IsInvalid("`decay` is 2"));
  EXPECT_THAT(ExponentialMovingAverage({w, Variable(Constant(1))}).Swap(),
              IsInvalid("`variables[1]` is int32"));
  EXPECT_THAT(ExponentialMovingAverage(std::vector<Variable>()).State()[0].variable.status(),
              IsInvalid("no variables"));
}

}  // namespace
}  // namespace backtape
