// A diagnosis says of a replayed backward pass what it says of one on a tape.

#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "c/backtape.h"
#include "c/testing/tensor_matchers.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace backtape {
namespace {

using Arguments = absl::Span<const Tensor>;
using Tensors = std::vector<Tensor>;

TEST(TracedDiagnosis, TracesABackwardNanToTheForwardLine) {
  const std::string line = absl::StrCat(__FILE__, ":", __LINE__ + 1);
  const auto loss = [](Arguments x) { return Sum(Sqrt(x[0]) * 0); };
  const TracedFunction inner([&](Arguments x) { return Gradient(loss, x); });
  const TracedFunction outer([&](Arguments x) { return inner(x); });
  const Tensor x = Constant({1.0, 0.0});
  EXPECT_OK(outer({x}).status());

  const CheckNumericsScope check;
  const absl::Status eager = Gradient(loss, {x}).status();
  EXPECT_THAT(eager, IsInvalid("Sqrt ran at " + line));
  EXPECT_EQ(inner({x}).status(), eager);
  EXPECT_EQ(outer({x}).status(), eager);
  EXPECT_THAT(outer({Constant({1.0, 4.0})}).value()[0], HasValues({0, 0}));
}

TEST(TracedDiagnosis, LetsARuleDiscardABranch) {
  const auto block = [](Arguments in) -> CustomGradientResult {
    return {{Abs(in[0])},
            [x = in[0]](Arguments g) { return Tensors{SelectV2(x > 0, g[0] / x, g[0])}; }};
  };
  const TracedFunction f([&](Arguments x) {
    return Gradient([&](Arguments in) { return CustomGradient(block, in)[0]; }, x);
  });
  const CheckNumericsScope check;
  const absl::StatusOr<Tensors> gradients = f({Constant({2.0, 0.0})});
  ASSERT_OK(gradients.status());
  EXPECT_THAT((*gradients)[0], HasValues({0.5, 1}));
}

TEST(TracedDiagnosis, ARecordedRuleRunsTheOpsThatARecomputationRepeats) {
  const auto slope = [](const Tensor& x) {
    const auto picked = [](Arguments in) { return Square(GatherV2(in[0], Constant({1}))); };
    return Gradient(picked, {x}).value()[0];
  };
  const TracedFunction f([&](Arguments x) { return RecomputeGrad(slope, x[0]); });
  EXPECT_THAT(
      Gradient([&](Arguments x) { return f(x).value()[0]; }, {Constant({1.0, 5.0})}).value()[0],
      HasValues({0, 2}));
}

}  // namespace
}  // namespace backtape
