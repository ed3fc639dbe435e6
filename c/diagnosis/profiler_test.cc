#include "c/diagnosis/profiler.h"

#include <cstddef>
#include <string>
#include <vector>

#include "absl/strings/str_split.h"
#include "c/autodiff/gradient_tape.h"
#include "c/ops/formula_ops.h"
#include "c/ops/gather_ops.h"
#include "c/runtime/devices.h"
#include "c/testing/tensor_matchers.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace backtape {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

size_t CountEvents(const std::string& trace) {
  return std::vector<std::string>(absl::StrSplit(trace, R"("ph": "X")")).size() - 1;
}

TEST(ProfilerTest, CountsEachOpInEachPass) {
  const Tensor x = Constant({1.0, 2.0});
  Profiler profiler;
  GradientTape tape;
  tape.Watch(x);
  ASSERT_OK(tape.Gradient(Exp(Exp(x)), {x}).status());
  profiler.Stop();
  ASSERT_OK(Log(x).status());

  const std::string table = *profiler.Table();
  EXPECT_THAT(table, ContainsRegex("\nExp +forward +2 "));
  EXPECT_THAT(table, ContainsRegex("\nMul +gradient of Exp +2 "));
  EXPECT_THAT(table, ContainsRegex("\nOnesLike +backward +1 "));
  EXPECT_THAT(table, ContainsRegex("\ntotal +5 "));
  EXPECT_THAT(table, Not(HasSubstr("Log")));
  EXPECT_EQ(CountEvents(*profiler.ChromeTrace()), 5);
  EXPECT_THAT(*profiler.ChromeTrace(), HasSubstr(R"({"name": "Mul", "cat": "backward")"));
}

TEST(ProfilerTest, BoundsTheTraceButNotTheTable) {
  const Profiler profiler({.max_events = 3});
  Tensor x = Constant(1.0);
  for (int i = 0; i < 10; ++i) x = Tanh(x);
  EXPECT_THAT(*profiler.Table(), ContainsRegex("\nTanh +forward +10 "));
  EXPECT_EQ(CountEvents(*profiler.ChromeTrace()), 3);
  EXPECT_THAT(*profiler.ChromeTrace(), HasSubstr(R"("dropped_events": 7)"));
}

TEST(ProfilerTest, WaitsForTheDeviceAndPassesOnWhatThatFinds) {
  const Profiler profiler;
  // A GPU reports a bad index only when it is waited for.
  EXPECT_THAT(GatherV2(Constant({1.0}), Constant({5}), 0).status(), IsInvalid("GatherV2"));
  EXPECT_OK(Synchronize(**DefaultDevice()));
  EXPECT_THAT(*profiler.Table(), ContainsRegex("\ntotal +0 +0.0 +0.00 +0.0%"));
}

}  // namespace
}  // namespace backtape
