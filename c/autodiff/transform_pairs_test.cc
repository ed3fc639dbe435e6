// Every transform around every other, against a closed form.

#include <backtape/backtape.h>

#include <cmath>
#include <cstddef>
#include <functional>
#include <iterator>
#include <string>
#include <tuple>
#include <vector>

#include "c/testing/tensor_matchers.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace backtape {
namespace {

// Works on each element by itself.
using Elementwise = std::function<Tensor(const Tensor&)>;

Elementwise ByTape(const Elementwise& f) {
  return [f](const Tensor& x) {
    GradientTape tape;
    tape.Watch(x);
    const absl::StatusOr<std::vector<Tensor>> gradients = tape.Gradient(f(x), x);
    return gradients.ok() ? (*gradients)[0] : Tensor(gradients.status());
  };
}

Elementwise ByForwardMode(const Elementwise& f) {
  return [f](const Tensor& x) {
    const ForwardAccumulator accumulator(x, {OnesLike(x)});
    return accumulator.Jvp(f(x));
  };
}

// The value hides its gradient, so only the custom one can be right.
Elementwise WithCustomGradient(const Elementwise& f) {
  const auto block = [f](absl::Span<const Tensor> inputs) -> CustomGradientResult {
    return {{f(StopGradient(inputs[0]))}, [f, x = inputs[0]](absl::Span<const Tensor> upstream) {
              return std::vector{upstream[0] * ByTape(f)(x)};
            }};
  };
  return [block](const Tensor& x) { return CustomGradient(block, {x})[0]; };
}

Elementwise Recomputed(const Elementwise& f) {
  return [f](const Tensor& x) { return RecomputeGrad(f, x); };
}

Elementwise Traced(const Elementwise& f) {
  return [traced = TracedFunction([f](absl::Span<const Tensor> x) { return f(x[0]); })](
             const Tensor& x) {
    const absl::StatusOr<std::vector<Tensor>> results = traced({x});
    return results.ok() ? (*results)[0] : Tensor(results.status());
  };
}

struct Transform {
  const char* name;
  // How many times it differentiates the function.
  int order;
  Elementwise (*apply)(const Elementwise&);
};

constexpr Transform kTransforms[] = {
    {"Tape", 1, ByTape},
    {"ForwardMode", 1, ByForwardMode},
    {"CustomGradient", 0, WithCustomGradient},
    {"Recomputation", 0, Recomputed},
    {"Tracing", 0, Traced},
};

constexpr double kRate = 0.75;

Tensor Curve(const Tensor& x) { return x * Exp(kRate * x); }

std::vector<double> DerivativeOfCurve(int order, std::vector<double> points) {
  for (double& x : points) {
    x = std::pow(kRate, order) * (x + order / kRate) * std::exp(kRate * x);
  }
  return points;
}

class TransformPair : public testing::TestWithParam<std::tuple<size_t, size_t>> {};

TEST_P(TransformPair, MatchesTheClosedFormAndSoDoItsDerivatives) {
  const Transform& outer = kTransforms[std::get<0>(GetParam())];
  const Transform& inner = kTransforms[std::get<1>(GetParam())];
  const Elementwise f = outer.apply(inner.apply(Curve));
  const int order = outer.order + inner.order;
  // A second point shows anything that was kept from the first.
  for (const std::vector<double>& points : {std::vector{-1.5, 0.0, 0.5}, {0.25, 2.0, -3.0}}) {
    const Tensor x = Constant(points);
    EXPECT_THAT(f(x), HasValues(DerivativeOfCurve(order, points)));
    EXPECT_THAT(ByTape(f)(x), HasValues(DerivativeOfCurve(order + 1, points)));
    EXPECT_THAT(ByForwardMode(f)(x), HasValues(DerivativeOfCurve(order + 1, points)));
    EXPECT_THAT(ByTape(ByTape(f))(x), HasValues(DerivativeOfCurve(order + 2, points)));
  }
}

INSTANTIATE_TEST_SUITE_P(All, TransformPair,
                         testing::Combine(testing::Range<size_t>(0, std::size(kTransforms)),
                                          testing::Range<size_t>(0, std::size(kTransforms))),
                         [](const auto& test) {
                           return std::string(kTransforms[std::get<0>(test.param)].name) + "Over" +
                                  kTransforms[std::get<1>(test.param)].name;
                         });

}  // namespace
}  // namespace backtape
