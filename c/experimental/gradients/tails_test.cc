// Values, slopes and curvatures keep their relative accuracy where a textbook formula would cancel
// or leave the range: in the tails, at zero, and beside a large mean.

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <numbers>
#include <utility>
#include <vector>

#include "c/backtape.h"
#include "c/testing/tensor_matchers.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace backtape {
namespace {

using Function = std::function<Tensor(const Tensor&)>;
using Values = std::vector<double>;
using Exact = long double;

// The gradient of the sum of `f`.
Function Slope(Function f) {
  return [f = std::move(f)](const Tensor& x) {
    GradientTape tape;
    tape.Watch(x);
    const auto gradients = tape.Gradient(f(x), x);
    return gradients.ok() ? gradients->front() : Tensor(gradients.status());
  };
}

Function Element(Function f, int64_t i) {
  return
      [f = std::move(f), i](const Tensor& x) { return GatherV2(Reshape(f(x), {-1}), Constant(i)); };
}

Values ValuesOf(const Tensor& x) {
  absl::StatusOr<Values> values = Cast(x, DType::kFloat64).ToVector<double>();
  EXPECT_OK(values.status());
  return std::move(values).value_or(Values());
}

class TailsTest : public testing::TestWithParam<DType> {
 protected:
  static bool IsSingle() { return GetParam() == DType::kFloat32; }

  static Tensor Make(const Values& values) { return Cast(Constant(values), GetParam()); }

  // Each element is within `epsilons` of its own size, however small that is.
  static void ExpectClose(const Tensor& actual, const std::vector<Exact>& expected,
                          double epsilons = 8) {
    const Values values = ValuesOf(actual);
    ASSERT_EQ(values.size(), expected.size());
    const double tolerance = epsilons * (IsSingle() ? 0x1p-23 : 0x1p-52);
    for (size_t i = 0; i < values.size(); ++i) {
      const auto wanted = static_cast<double>(expected[i]);
      EXPECT_NEAR(values[i], wanted, std::abs(wanted) * tolerance) << "element " << i;
    }
  }

  // At points on both sides of 0, from tiny ones up to `farthest`.
  static void ExpectEverywhere(const Function& f, Exact (*reference)(Exact), double farthest,
                               double epsilons = 8) {
    Values points;
    for (const double size : {0x1p-60, 0x1p-20, 0.25, 0.5, 1.0, 1.75, 3.0, 0.21 * farthest,
                              0.43 * farthest, farthest}) {
      points.insert(points.end(), {size, -size});
    }
    const Tensor x = Make(points);
    std::vector<Exact> expected;
    for (const double point : ValuesOf(x)) expected.push_back(reference(point));
    ExpectClose(f(x), expected, epsilons);
  }
};

template <Tensor (*kOp)(Operand)>
Tensor Apply(const Tensor& x) {
  return kOp(x);
}

Exact SquaredSech(Exact x) { return 1 / std::cosh(x) / std::cosh(x); }
Exact Bell(Exact x) { return SquaredSech(x / 2) / 4; }
Exact Logistic(Exact x) { return 1 / (1 + std::exp(-x)); }

TEST_P(TailsTest, Tanh) {
  const Function slope = Slope(Apply<Tanh>);
  ExpectEverywhere(slope, SquaredSech, 40);
  ExpectEverywhere(Slope(slope), [](Exact x) { return -2 * std::tanh(x) * SquaredSech(x); }, 40);
  ExpectEverywhere(
      Slope(Slope(slope)), [](Exact x) { return SquaredSech(x) * (4 - 6 * SquaredSech(x)); }, 40,
      16);
}

TEST_P(TailsTest, SigmoidAndSoftplus) {
  const auto curvature = [](Exact x) { return -std::tanh(x / 2) * Bell(x); };
  ExpectEverywhere(Slope(Apply<Sigmoid>), Bell, 80);
  ExpectEverywhere(Slope(Slope(Apply<Sigmoid>)), curvature, 80);
  ExpectEverywhere(Slope(Apply<Softplus>), Logistic, 80);
  ExpectEverywhere(Slope(Slope(Apply<Softplus>)), Bell, 80);
  ExpectEverywhere(Slope(Slope(Slope(Apply<Softplus>))), curvature, 80);
  ExpectEverywhere(
      Slope([](const Tensor& x) { return Log(Sigmoid(x)); }), [](Exact x) { return Logistic(-x); },
      80);
}

TEST_P(TailsTest, Silu) {
  const Function curvature = Slope(Slope(Apply<Silu>));
  ExpectEverywhere(curvature, [](Exact x) { return Bell(x) * (2 - x * std::tanh(x / 2)); }, 80);
  ExpectClose(Slope(curvature)(Make({0x1p-40})), {-0x1p-41L});
}

Exact ErfSlope(Exact x) { return 2 * std::numbers::inv_sqrtpi_v<Exact> * std::exp(-x * x); }

TEST_P(TailsTest, Erf) {
  ExpectEverywhere(Slope(Apply<Erf>), ErfSlope, 9.1, 4);
  ExpectEverywhere(Slope(Slope(Apply<Erfc>)), [](Exact x) { return 2 * x * ErfSlope(x); }, 9.1, 4);
}

TEST_P(TailsTest, ForwardModeThroughSaturation) {
  const Tensor x = Make({-30, 12});
  ForwardAccumulator accumulator({x}, {OnesLike(x)});
  const Tensor y = Tanh(x) + Sigmoid(x);
  ExpectClose(accumulator.Jvp(y), {SquaredSech(30) + Bell(30), SquaredSech(12) + Bell(12)});
}

// The gaps between the greatest logit and the others: small, where rounding bites, and beyond.
constexpr double kGaps[] = {0.5, 3, 8, 15, 19, 36, 70};

// Logits of [-gap, 0, -gap - 1] have the probabilities a, b and c.
struct ThreeClasses {
  explicit ThreeClasses(double gap)
      : logits{-gap, 0, -gap - 1},
        rest(std::exp(-Exact{gap}) + std::exp(-Exact{gap} - 1)),
        a(std::exp(-Exact{gap}) / (1 + rest)),
        b(1 / (1 + rest)),
        c(std::exp(-Exact{gap} - 1) / (1 + rest)) {}

  // The gradient of b, which is also the middle row of LogSumExp's Hessian.
  std::vector<Exact> SlopeOfB() const { return {-a * b, b * (a + c), -c * b}; }

  Values logits;
  Exact rest, a, b, c;
};

TEST_P(TailsTest, SoftmaxAndLogSoftmax) {
  for (const double gap : kGaps) {
    SCOPED_TRACE(gap);
    const ThreeClasses p(gap);
    const Tensor x = Make(p.logits);
    const Function b = Element(Apply<Softmax>, 1);
    const Function log_b = Element(Apply<LogSoftmax>, 1);
    ExpectClose(Slope(b)(x), p.SlopeOfB());
    ExpectClose(log_b(x), {-std::log1p(p.rest)});
    // The logarithms that these come from are rounded in proportion to their size.
    ExpectClose(Slope(log_b)(x), {-p.a, p.a + p.c, -p.c}, 8 + gap);
    ExpectClose(-Slope(Element(Slope(log_b), 1))(x), p.SlopeOfB(), 8 + gap);
    if (gap < 1) continue;  // The curvature of b changes its sign near there.
    const Exact bend = 1 - 2 * p.b;
    ExpectClose(Slope(Element(Slope(b), 1))(x),
                {-p.a * p.b * bend, p.b * (p.a + p.c) * bend, -p.c * p.b * bend});
  }
}

TEST_P(TailsTest, ConfidentCrossEntropies) {
  const Function sparse = [](const Tensor& x) { return SparseSoftmaxCrossEntropy(x, Constant(1)); };
  const Function dense = [](const Tensor& x) { return SoftmaxCrossEntropy(x, Make({0, 1, 0})); };
  for (const double gap : kGaps) {
    SCOPED_TRACE(gap);
    const ThreeClasses p(gap);
    const Tensor x = Make(p.logits);
    for (const Function& loss : {sparse, dense}) {
      ExpectClose(loss(x), {std::log1p(p.rest)});
      ExpectClose(Slope(loss)(x), {p.a, -p.a - p.c, p.c});
      ExpectClose(Slope(Element(Slope(loss), 1))(x), p.SlopeOfB());
    }
  }
}

TEST_P(TailsTest, TinyLabelsCountBesideALargeOne) {
  const ThreeClasses p(70);
  constexpr double kTiny = 0x1p-70;
  const Tensor labels = Make({kTiny, 1, 0});
  const Function fused = [&](const Tensor& x) { return SoftmaxCrossEntropy(x, labels); };
  const Function composed = [&](const Tensor& x) { return -labels * LogSoftmax(x); };
  for (const Function& loss : {fused, composed}) {
    ExpectClose(Slope(loss)(Make(p.logits)), {p.a - kTiny, kTiny - p.a - p.c, p.c});
  }
}

TEST_P(TailsTest, LogSumExpAlongEitherAxis) {
  for (const double gap : kGaps) {
    SCOPED_TRACE(gap);
    const ThreeClasses p(gap);
    const Tensor x = Make(p.logits);
    const Function along = [](const Tensor& v) { return LogSumExp(v); };
    const Function down =
        Element([](const Tensor& v) { return LogSumExp(Pack({v, v + 1}, 1), 0); }, 0);
    for (const Function& f : {along, down}) {
      ExpectClose(f(x), {std::log1p(p.rest)});
      ExpectClose(Slope(Element(Slope(f), 1))(x), p.SlopeOfB());
    }
  }
}

TEST_P(TailsTest, DominantTermInALongRow) {
  Values logits(200'001, -60);
  logits[123'456] = 0;
  const Exact rest = 200'000 * std::exp(-60.0L);
  // In float64, a plain Sum of so many equal terms is off by as much.
  const double epsilons = IsSingle() ? 8 : 2048;
  ExpectClose(LogSumExp(Make(logits)), {rest}, epsilons);
  ExpectClose(SparseSoftmaxCrossEntropy(Make(logits), Constant(123'456)), {rest}, epsilons);
}

TEST_P(TailsTest, VarianceOfAConstantIsZero) {
  const Function variance = [](const Tensor& x) { return Variance(x); };
  for (const double value : {0.1, -1e-30, 3.3e37, IsSingle() ? 1e9 : 1.1e300}) {
    for (const size_t count : {3, 7, 1001}) {
      const Tensor x = Make(Values(count, value));
      ExpectClose(variance(x), {0});
      ExpectClose(Slope(variance)(x), std::vector<Exact>(count, 0));
    }
  }
  ExpectClose(Slope(Element(Slope(variance), 0))(Make({0.1, 0.1, 0.1})),
              {4 / 9.0L, -2 / 9.0L, -2 / 9.0L});
}

TEST_P(TailsTest, VarianceOfNeighbouringNumbers) {
  const double base = IsSingle() ? 0x1p23 : 0x1p52;
  const Tensor x = Make({base, base, base + 1});
  const Function plain = [](const Tensor& v) { return Variance(v); };
  const Function of_batch = [](const Tensor& v) {
    return BatchNorm(Reshape(v, {3, 1}), Make({1}), Make({0})).variance;
  };
  for (const Function& variance : {plain, of_batch}) {
    ExpectClose(variance(x), {2 / 9.0L});
    ExpectClose(Slope(variance)(x), {-2 / 9.0L, -2 / 9.0L, 4 / 9.0L});
  }
}

TEST_P(TailsTest, VarianceOfManyTinyNumbers) {
  // The squares are normal numbers and their sum is exact, but a 4096th of one loses digits.
  const double size = IsSingle() ? 0x1.004p-62 : 0x1.000008p-510;
  const Tensor x = Tile(Make({size, -size}), {512});
  ExpectClose(Variance(x), {size * size}, 0);
}

// Normalising does not depend on the scale of x, so the curvature at s * x is that at x over s^2.
TEST_P(TailsTest, NormalizationsCurveAtAnyScale) {
  const Function layer = [](const Tensor& x) { return LayerNorm(x, OnesLike(x), ZerosLike(x), 0); };
  const Function batch = [](const Tensor& x) {
    return Reshape(BatchNorm(Reshape(x, {4, 1}), Make({1}), Make({0}), 0).y, {4});
  };
  for (const Function& normalize : {layer, batch}) {
    const auto curvature = [&](double scale) {
      const Function slope =
          Slope([&](const Tensor& x) { return normalize(x) * Make({scale, 0, 0, 0}); });
      const Function weighted = [&](const Tensor& x) { return slope(x) * Make({0, scale, 0, 0}); };
      return Slope(weighted)(Make({scale, -2 * scale, 3 * scale, 0.5 * scale}));
    };
    const Values expected = ValuesOf(curvature(1));
    const int most = IsSingle() ? 120 : 900;
    for (const int exponent : {-most, 67, most}) {
      SCOPED_TRACE(exponent);
      ExpectClose(curvature(std::ldexp(1.0, exponent)), {expected.begin(), expected.end()});
    }
  }
}

TEST_P(TailsTest, AveragesFitWhereSumsDoNot) {
  const double huge = IsSingle() ? 0x1.8p127 : 0x1.8p1023;
  const double tiny = IsSingle() ? 0x1p-140 : 0x1p-1060;
  for (const int64_t side : {2, 3, 70}) {
    const Tensor images = BroadcastTo(Tile(Make({huge, tiny, -huge}), {7}), {1, side, side, 21});
    ExpectClose(Slice(Reshape(AvgPool(images, {side, side}), {21}), {15}, {6}),
                {huge, tiny, -huge, huge, tiny, -huge}, 0);
  }
  ExpectClose(SegmentMean(Make({huge, huge, tiny, tiny}), Constant({0, 0, 1, 1})), {huge, tiny}, 0);
}

// With scores [0, x] and values [3, 5], attention gives 3 + 2 sigmoid(x).
TEST_P(TailsTest, AttentionToOneDominantKey) {
  const Function attend = [](const Tensor& x) {
    return ScaledDotProductAttention(Reshape(x, {1, 1}), Reshape(Make({0, 1}), {2, 1}),
                                     Reshape(Make({3, 5}), {2, 1}), {.scale = 1});
  };
  for (const double x : {0.5, 19.0, 45.0, -45.0}) {
    SCOPED_TRACE(x);
    const Exact high = 1 / (1 + std::exp(-Exact{x}));
    const Exact low = 1 / (1 + std::exp(Exact{x}));
    ExpectClose(Slope(attend)(Make({x})), {2 * high * low});
    ExpectClose(Slope(Slope(attend))(Make({x})), {2 * high * low * (low - high)});
  }
}

TEST_P(TailsTest, SpecialValues) {
  constexpr double kInf = std::numeric_limits<double>::infinity();
  const double nan = std::nan("");
  const Tensor zeros = Make({0.0, -0.0});
  EXPECT_EQ(ValuesOf(Digamma(zeros)), Values({-kInf, kInf}));
  EXPECT_EQ(ValuesOf(Slope(Apply<Lgamma>)(zeros)), Values({-kInf, kInf}));
  EXPECT_EQ(ValuesOf(Polygamma(2, zeros)), Values({-kInf, kInf}));
  EXPECT_EQ(ValuesOf(internal::Hypot(Make({kInf, nan}), Make({nan, -kInf}))), Values(2, kInf));
}

INSTANTIATE_TEST_SUITE_P(Floats, TailsTest, testing::Values(DType::kFloat32, DType::kFloat64));

}  // namespace
}  // namespace backtape
