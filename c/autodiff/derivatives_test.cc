// Jacobians on tapes, and the function forms.

#include <backtape/backtape.h>

#include <functional>
#include <utility>
#include <vector>

#include "c/testing/tensor_matchers.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace backtape {
namespace {

using Inputs = absl::Span<const Tensor>;
using Tensors = std::vector<Tensor>;

TEST(TapeJacobian, UsesUpAOneShotTapeUnlessTheArgumentsAreBad) {
  const Variable w(Constant({1.0, 2.0, 3.0}));
  const Tensor a = Constant({2.0, 5.0}, {2, 1});
  const Tensor unused = Constant({1.0});
  GradientTape tape;
  tape.Watch({a, unused});
  const Tensor y = a * Square(w);
  EXPECT_THAT(tape.Jacobian(y, Constant(1)).status(), IsInvalid("Jacobian: source 0 is int32"));
  EXPECT_THAT(tape.Jacobian(Tensor(), w).status(), IsInvalid("the target is null"));

  const Tensors jacobians = tape.Jacobian(y, {w, a, unused}).value();
  EXPECT_EQ(jacobians[0].shape(), Shape({2, 3, 3}));
  EXPECT_THAT(jacobians[0], HasValues({4, 0, 0, 0, 8, 0, 0, 0, 12, 10, 0, 0, 0, 20, 0, 0, 0, 30}));
  EXPECT_THAT(jacobians[1], HasValues({1, 0, 4, 0, 9, 0, 0, 1, 0, 4, 0, 9}));
  EXPECT_TRUE(jacobians[2].is_null());
  EXPECT_FALSE(tape.is_recording());
  EXPECT_THAT(tape.Jacobian(y, w).status(),
              FailsWith(absl::StatusCode::kFailedPrecondition, "only once"));
}

TEST(TapeJacobian, EmptyAndUnconnectedTensors) {
  const Tensor x = Constant({1.0, 2.0});
  const Tensor empty = Zeros({0}, DType::kFloat64);
  GradientTape tape({.persistent = true});
  tape.Watch({x, empty});
  EXPECT_EQ(tape.Jacobian(empty * Sum(x), x).value()[0].shape(), Shape({0, 2}));
  EXPECT_EQ(tape.Jacobian(x + Sum(empty), empty).value()[0].shape(), Shape({2, 0}));
  EXPECT_THAT(tape.Jacobian(Constant({1.0}), x, UnconnectedGradients::kZero).value()[0],
              HasValues({0, 0}));
}

TEST(TapeJacobian, BatchJacobianCanBeDifferentiated) {
  const Tensor x = Constant({1.0, 2.0, 3.0, 4.0}, {2, 2});
  GradientTape outer;
  outer.Watch(x);
  GradientTape tape;
  tape.Watch(x);
  const Tensor y = x * Sum(x, 1, /*keep_dims=*/true);
  EXPECT_THAT(tape.BatchJacobian(Sum(y, 1), x).status(), IsInvalid("two or more axes"));
  const Tensor jacobian = tape.BatchJacobian(y, x);
  EXPECT_EQ(jacobian.shape(), Shape({2, 2, 2}));
  EXPECT_THAT(jacobian, HasValues({4, 1, 2, 5, 10, 3, 4, 11}));
  EXPECT_THAT(outer.Gradient(jacobian, x).value()[0], HasValues({4, 4, 4, 4}));
}

TEST(FunctionForms, TellApartInputsThatAreOneTensor) {
  const Tensor x = Constant({1.0, 2.0});
  const auto f = [&](Inputs in) { return in[0] * Square(in[1]) * x; };
  const VjpResult both = ValueAndGradient(f, {x, x, x}).value();
  EXPECT_THAT(both.value, HasValues({1, 16}));
  EXPECT_THAT(both.gradients,
              testing::ElementsAre(HasValues({1, 8}), HasValues({2, 16}), HasValues({0, 0})));
  EXPECT_THAT(Gradient(f, {x, x}).value()[1], HasValues({2, 16}));
  EXPECT_THAT(Vjp(f, {x, x}, Constant({3.0, -1.0})).value().gradients[0], HasValues({3, -8}));
  EXPECT_THAT(Jvp(f, {x, x}, {x, -x}).value().tangent, HasValues({-1, -16}));

  EXPECT_THAT(Gradient(f, {x, Constant(1)}).status(), IsInvalid("Gradient: input 1 is int32"));
  EXPECT_THAT(Vjp(f, {x, x}, Constant(1.0)).status(), IsInvalid("output gradient is float64[]"));
  EXPECT_THAT(Jvp(f, {x, x}, {x}).status(), IsInvalid("2 primals, but 1 tangents"));
  EXPECT_THAT(Hessian(f, {x, Constant({1.0, 2.0, 3.0})}).status(), IsInvalid("Mul"));
  EXPECT_THAT(Jacobian(nullptr, {x}).status(), IsInvalid("`function` is null"));
}

TEST(FunctionForms, HessianHasABlockPerPairOfInputs) {
  const auto f = [](Inputs x) { return Sum(Square(x[0])) * x[1]; };
  const std::vector<Tensors> blocks = Hessian(f, {Constant({1.0, 2.0}), Constant(3.0)}).value();
  EXPECT_THAT(blocks[0], testing::ElementsAre(HasValues({6, 0, 0, 6}), HasValues({2, 4})));
  EXPECT_THAT(blocks[1], testing::ElementsAre(HasValues({2, 4}), HasValues({0})));
}

// The identity, with a gradient that goes through `rule`.
Tensor Through(const Tensor& x, const std::function<Tensor(const Tensor&)>& rule) {
  return CustomGradient(
      [&](Inputs in) -> CustomGradientResult {
        return {{in[0]}, [rule](Inputs g) { return Tensors{rule(g[0])}; }};
      },
      {x})[0];
}

TEST(FunctionForms, JacobianPicksTheModeByShape) {
  int backward_passes = 0;
  const auto count = [&](const Tensor& g) {
    ++backward_passes;
    return g;
  };
  const Tensor times = Constant({1.0, 2.0, 3.0}, {3, 1});
  const auto tall = [&](Inputs x) { return Through(Square(x[0]), count) * times; };
  const Tensor jacobian = Jacobian(tall, {Constant({1.0, 5.0})}).value()[0];
  EXPECT_EQ(jacobian.shape(), Shape({3, 2, 2}));
  EXPECT_THAT(jacobian, HasValues({2, 0, 0, 10, 4, 0, 0, 20, 6, 0, 0, 30}));
  EXPECT_EQ(std::exchange(backward_passes, 0), 1);

  const auto wide = [&](Inputs x) { return Sum(Through(Square(x[0]), count), 1); };
  EXPECT_THAT(Jacobian(wide, {Constant({1.0, 2.0, 3.0, 4.0}, {2, 2})}).value()[0],
              HasValues({2, 4, 0, 0, 0, 0, 6, 8}));
  EXPECT_EQ(backward_passes, 2);
}

TEST(FunctionForms, JacobianGoesInReverseThroughAGradientThatHasNoDerivative) {
  const auto opaque = [](const Tensor& g) { return StopGradient(g); };
  const auto f = [&](Inputs x) { return (Through(x[0], opaque) + x[0]) * Constant({1.0, 2.0}); };
  EXPECT_THAT(Jacobian(f, {Constant(3.0)}).value()[0], HasValues({2, 4}));
}

TEST(FunctionForms, AGradientThatIsNotLinearGivesNoTangentButAJacobian) {
  const std::pair<std::function<Tensor(const Tensor&)>, double> rules_and_slopes[] = {
      {[](const Tensor& g) { return ClipByValue(g, -0.5, 0.5); }, 0.5},
      {[](const Tensor& g) { return g * g; }, 1},
      {[](const Tensor& g) { return g + 1; }, 2},
      {[](const Tensor& g) { return g + StopGradient(g); }, 2},
      {[](const Tensor& g) { return OnesLike(g); }, 1}};
  const Tensor point = Constant(3.0);
  for (const auto& entry : rules_and_slopes) {
    const auto f = [&](Inputs x) { return Through(x[0], entry.first) * Constant({1.0, 1.0}); };
    const auto jvp = [&](Inputs x) {
      const auto result = Jvp(f, x, x);
      return result.ok() ? result->tangent : Tensor(result.status());
    };
    const auto jacobian = [&](Inputs x) { return Jacobian(f, x).value()[0]; };
    const auto refused = FailsWith(absl::StatusCode::kFailedPrecondition, "no tangent follows");
    EXPECT_THAT(jvp({point}).status(), refused);
    EXPECT_THAT(TracedFunction(jvp)({point}).status(), refused);
    EXPECT_THAT(jacobian({point}), HasValues({entry.second, entry.second}));
    EXPECT_THAT(TracedFunction(jacobian)({point}).value()[0],
                HasValues({entry.second, entry.second}));
  }
}

TEST(FunctionForms, AGradientMayBeZeroOrMeasureItsUpstream) {
  const auto f = [](Inputs x) {
    const auto measuring = [](const Tensor& g) { return EuclideanNorm(g).ok() ? g * 2 : Tensor(); };
    return Through(x[0], measuring) + Through(x[0], [](const Tensor& g) { return ZerosLike(g); });
  };
  const TracedFunction jvp([&](Inputs x) { return Jvp(f, x, x).value().tangent; });
  EXPECT_THAT(jvp({Constant(3.0)}).value()[0], HasValues({6}));
}

TEST(FunctionForms, ARegisteredGradientThatClipsGivesNoTangent) {
  GradientRegistry registry = Runtime::Default().gradients();
  ASSERT_OK(registry.Replace("Sin", [](const ForwardOperation& op) {
    return MakeGradient(op, [](const Tensor& g) { return Minimum(g, 0.5); });
  }));
  const Tensor point = Constant(0.0);
  EXPECT_THAT(Jvp([](Inputs x) { return Sin(x[0]); }, {point}, {point}, {&registry}).status(),
              FailsWith(absl::StatusCode::kFailedPrecondition, "goes through Minimum"));
}

}  // namespace
}  // namespace backtape
