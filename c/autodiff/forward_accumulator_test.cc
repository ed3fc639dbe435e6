#include <backtape/backtape.h>

#include <cmath>
#include <complex>
#include <cstdint>
#include <functional>
#include <thread>
#include <utility>
#include <vector>

#include "absl/base/config.h"
#include "c/autodiff/forward_context.h"
#include "c/testing/tensor_matchers.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace backtape {
namespace {

TEST(ForwardAccumulator, SumsOverPrimalsAndBroadcasts) {
  const Tensor x = Constant({1.0, 2.0});
  const Tensor a = Constant(3.0);
  const Tensor other = Constant({5.0});
  ForwardAccumulator accumulator({x, a}, {Constant({1.0, 10.0}), Constant(100.0)});
  EXPECT_THAT(accumulator.Jvp(x * x * a), HasValues({106, 520}));
  EXPECT_THAT(accumulator.Jvp(x), HasValues({1, 10}));
  EXPECT_THAT(accumulator.Jvp(a + Zeros({2}, DType::kFloat64)), HasValues({100, 100}));
  EXPECT_TRUE(accumulator.Jvp(other * StopGradient(a)).is_null());
  EXPECT_THAT(accumulator.Jvp(other, UnconnectedGradients::kZero), HasValues({0}));

  accumulator.Stop();
  const Tensor constant = x * 2;
  accumulator.Resume();
  EXPECT_THAT(accumulator.Jvp(constant * x), HasValues({2, 40}));
}

TEST(ForwardAccumulator, GivesHessianVectorProductsOfAVariable) {
  const Variable w(Constant({1.0, 2.0}));
  const ForwardAccumulator accumulator(w, {Constant({1.0, -1.0})});
  GradientTape tape;
  const Tensor gradient = tape.Gradient(Sum(w * w * w), w).value()[0];
  EXPECT_THAT(accumulator.Jvp(gradient), HasValues({6, -12}));
  EXPECT_THAT(accumulator.Jvp(w), HasValues({1, -1}));
}

TEST(ForwardAccumulator, ComplexTangentsAreNotConjugated) {
  using Complex = std::complex<double>;
  const Complex z(1, 2);
  const Complex v(0.5, -3);
  const Tensor primal = Constant(z);
  const ForwardAccumulator accumulator(primal, {Constant(v)});
  EXPECT_EQ(accumulator.Jvp(primal * primal).Item<Complex>().value(), 2.0 * z * v);
  EXPECT_EQ(accumulator.Jvp(Conj(primal)).Item<Complex>().value(), std::conj(v));
  EXPECT_THAT(accumulator.Jvp(ComplexAbs(primal)), HasValues({-5.5 / std::sqrt(5.0)}));
}

TEST(ForwardAccumulator, TangentsFollowTheirTensorsAcrossDevices) {
  const Tensor x = Constant({1.0, 2.0});
  const ForwardAccumulator accumulator(x, {CopyToDevice(Constant({3.0, 4.0}), CpuDevice())});
  EXPECT_EQ(&accumulator.Jvp(x * x).device(), &x.device());
  const Tensor on_host = accumulator.Jvp(CopyToDevice(x * x, CpuDevice()));
  EXPECT_EQ(&on_host.device(), &CpuDevice());
  EXPECT_THAT(on_host, HasValues({6, 16}));
}

TEST(ForwardAccumulator, RefusesBadPrimals) {
  const Tensor x = Constant({1.0, 2.0});
  const Tensor count = Constant({1, 2});
  EXPECT_THAT(ForwardAccumulator(x, {}).Jvp(x).status(), IsInvalid("1 primals, but 0 tangents"));
  EXPECT_THAT(ForwardAccumulator(x, {Constant(1.0)}).Jvp(x).status(),
              IsInvalid("primal 0 is float64[2], but its tangent is float64[]"));
  EXPECT_THAT(ForwardAccumulator({x, x}, {x, x}).Jvp(x).status(), IsInvalid("listed twice"));
  EXPECT_THAT(ForwardAccumulator(count, {count}).Jvp(x).status(), IsInvalid("primal 0 is int32"));
  EXPECT_THAT(ForwardAccumulator(x, {Tensor()}).Jvp(x).status(), IsInvalid("tangent 0 is null"));
}

TEST(ForwardAccumulator, AFailedRuleSpoilsOnlyTheTangentsThatDependOnIt) {
  GradientRegistry registry = Runtime::Default().gradients();
  ASSERT_OK(registry.Replace("Sin", [](const ForwardOperation& op) {
    return MakeGradient(op, [](const Tensor& g) { return StopGradient(g); });
  }));
  const Tensor x = Constant(0.0);
  const ForwardAccumulator accumulator(x, {Constant(1.0)}, {&registry});
  const Tensor y = Exp(Sin(x));
  EXPECT_THAT(y, HasValues({1}));
  EXPECT_THAT(accumulator.Jvp(y).status(),
              FailsWith(absl::StatusCode::kFailedPrecondition, "tangent of Sin: the gradient is"));
  EXPECT_THAT(accumulator.Jvp(StopGradient(y) * x), HasValues({1}));
}

TEST(ForwardContext, HoldsConstantMemoryOverAMillionSteps) {
#if defined(ABSL_HAVE_ADDRESS_SANITIZER) || defined(ABSL_HAVE_THREAD_SANITIZER)
  constexpr int kSteps = 20'000;
#else
  constexpr int kSteps = 1'000'000;
#endif
  const DeviceScope on_host(CpuDevice());
  const Tensor start = Constant(0.0);
  const Tensor step = Constant(0.5);
  internal::ForwardContext context(CurrentContext(), Runtime::Default().gradients());
  ASSERT_OK(context.SetPrimals({step.handle()}, {Constant(1.0)}));
  const ContextScope scope(&context);
  Tensor x = start + step;
  const int64_t handles = internal::LiveHandleCount();
  const int64_t bytes = GetMemoryInfo(CpuDevice()).current;
  for (int i = 1; i < kSteps; ++i) x = std::move(x) + step;
  EXPECT_EQ(context.num_tangents(), 2);
  EXPECT_EQ(internal::LiveHandleCount(), handles + 1);  // The tangent of `x` is no longer shared.
  EXPECT_LE(GetMemoryInfo(CpuDevice()).current, bytes + 64);
  EXPECT_THAT(context.TangentOf(x.handle()), HasValues({kSteps}));

  std::thread([last = std::move(x)]() mutable { last = Tensor(); }).join();
  EXPECT_EQ(context.num_tangents(), 1);
}

TEST(ForwardAccumulator, NeitherItNorATapeServesATraceThatBeganLater) {
  const Tensor x = Constant(2.0);
  GradientTape tape;
  tape.Watch(x);
  ForwardAccumulator accumulator(x, {x});
  const std::function<void(const Tensor&)> uses[] = {
      [&](const Tensor& y) { tape.Watch(y); },
      [&](const Tensor& /*y*/) { tape.Stop(); },
      [&](const Tensor& /*y*/) { tape.Resume(); },
      [&](const Tensor& y) { EXPECT_FALSE(tape.Gradient(y, x).ok()); },
      [&](const Tensor& y) { EXPECT_FALSE(tape.Jacobian(y, x).ok()); },
      [&](const Tensor& /*y*/) { accumulator.Stop(); },
      [&](const Tensor& y) { EXPECT_FALSE(accumulator.Jvp(y).ok()); }};
  for (const auto& use : uses) {
    const TracedFunction traced([&](absl::Span<const Tensor> in) {
      use(in[0] * in[0]);
      return in[0];
    });
    EXPECT_THAT(traced({x}).status(), FailsWith(absl::StatusCode::kFailedPrecondition,
                                                "made outside the traced function"));
  }
  EXPECT_THAT(tape.Gradient(x * x, x).value()[0], HasValues({4}));
}

}  // namespace
}  // namespace backtape
