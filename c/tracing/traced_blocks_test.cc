// Custom gradients and recomputation keep their meaning inside a trace, and around one.

#include <cstdint>
#include <functional>
#include <vector>

#include "c/backtape.h"
#include "c/testing/tensor_matchers.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace backtape {
namespace {

using Arguments = absl::Span<const Tensor>;
using Tensors = std::vector<Tensor>;
using Unary = std::function<Tensor(const Tensor&)>;

Unary Traced(const Unary& f) {
  return [traced = TracedFunction([f](Arguments x) { return f(x[0]); })](const Tensor& x) {
    const absl::StatusOr<Tensors> results = traced({x});
    return results.ok() ? (*results)[0] : Tensor(results.status());
  };
}

TEST(TracedBlocks, EachCallsGradientSeesThatCallsTensors) {
  const Unary f = Traced([](const Tensor& x) {
    const auto block = [](Arguments in) -> CustomGradientResult {
      // Only the gradient uses it, and returns it as it is.
      const Tensor slope = in[0] * 10;
      return {{Round(in[0])}, [slope](Arguments /*g*/) { return Tensors{slope}; }};
    };
    return CustomGradient(block, {x})[0];
  });
  const Tensor a = Constant({1.25}), b = Constant({2.25});
  GradientTape tape;
  tape.Watch({a, b});
  const Tensor sum = f(a) + f(b);
  EXPECT_THAT(sum, HasValues({3}));
  EXPECT_THAT(tape.Gradient(sum, {a, b}).value(),
              testing::ElementsAre(HasValues({12.5}), HasValues({22.5})));
}

TEST(TracedBlocks, RecomputationRepeatsDrawsAndNotUpdates) {
  const Variable w(Constant({0.5, -1.0, 2.0, 3.0})), count(Constant(0.0));
  const Unary block = [&](const Tensor& x) {
    EXPECT_OK(count.AssignAdd(1));
    return Dropout(Sin(x * w) * Exp(Constant(0.5)), 0.5);
  };
  const auto recomputed = [](const Unary& f) -> Unary {
    return [f](const Tensor& x) { return RecomputeGrad(f, x); };
  };
  const auto gradients = [&](const Unary& f) {
    EXPECT_OK(SetSeed(2));
    EXPECT_OK(count.Assign(0));
    Tensors all;
    for (int call = 0; call < 3; ++call) {
      const Tensor x = RandomNormal({4}, DType::kFloat64);
      GradientTape tape;
      tape.Watch(x);
      const Tensors some = tape.Gradient(f(x), {x, w}).value();
      all.insert(all.end(), some.begin(), some.end());
    }
    EXPECT_THAT(count.Read(), HasValues({3}));
    return ConcatV2(all, 0).ToVector<double>().value();
  };
  const std::vector<double> expected = gradients(block);
  EXPECT_EQ(gradients(Traced(recomputed(block))), expected);
  EXPECT_EQ(gradients(recomputed(Traced(block))), expected);
}

TEST(TracedBlocks, RecomputationStillSavesMemory) {
  const Unary group = [](Tensor x) {
    for (int i = 0; i < 8; ++i) x = Softmax(x);
    return x;
  };
  const auto peak = [&](bool recompute) {
    const Unary gradient = Traced([&](const Tensor& x) {
      GradientTape tape;
      tape.Watch(x);
      Tensor y = x;
      for (int i = 0; i < 8; ++i) y = recompute ? RecomputeGrad(group, y) : group(y);
      return tape.Gradient(y * y, x).value()[0];
    });
    const Tensor x = Ones({1024});
    ResetPeakMemory(x.device());
    const int64_t before = GetMemoryInfo(x.device()).current;
    EXPECT_OK(gradient(x).status());
    return GetMemoryInfo(x.device()).peak - before;
  };
  EXPECT_LT(peak(true), peak(false) / 2);
}

}  // namespace
}  // namespace backtape
