// Rows for the activations, the elementwise losses and their backward ops.

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <numbers>

#include "c/testing/rows/elementwise_row_makers.h"
#include "c/testing/rows/op_table.h"

namespace backtape::internal::op_table {
namespace {

using X = double;

constexpr X kSeluScale = 1.0507009873554804934193349852946;
constexpr X kSeluAlpha = 1.6732632423543772848170429916717;

X SoftplusReference(X x) { return x > 700 ? x : std::log1p(std::exp(x)); }

X SoftsignReference(X x) { return std::isinf(x) ? std::copysign(1, x) : x / (1 + std::abs(x)); }

// x * gate, where the gate reaches 0 sooner than x reaches infinity.
X Gated(X x, long double gate) {
  return gate == 0 ? std::copysign(0, x) : static_cast<X>(x * gate);
}

long double Logistic(long double z) { return 1 / (1 + std::exp(-z)); }

long double NormalMass(long double x) {
  return std::erfc(-x / std::numbers::sqrt2_v<long double>) / 2;
}

X GeluSlope(X x) {
  return static_cast<X>(NormalMass(x)) +
         Gated(x, std::exp(-0.5L * x * x) / std::sqrt(2 * std::numbers::pi));
}

constexpr long double kRootOfEightOverPi = 1.595769121605730711759784L;

long double GeluTanhExponent(long double x) {
  return kRootOfEightOverPi * (x + 0.044715L * x * x * x);
}

X GeluTanhSlope(X x) {
  const long double z = GeluTanhExponent(x);
  const long double bell = Logistic(z) * Logistic(-z);
  if (bell == 0) return z > 0 ? 1 : 0;
  return static_cast<X>(Logistic(z) + x * bell * kRootOfEightOverPi * (1 + 0.134145L * x * x));
}

// On the left the result is about x exp(z), so the rounding of z counts |z| times.
Row GeluTanhRow() {
  Row row = Unary("GeluTanh", [](X x) { return Gated(x, Logistic(GeluTanhExponent(x))); }, 4);
  row.reference = [plain = row.reference](const Arrays& in, Attributes attributes) {
    Arrays out = plain(in, attributes);
    for (size_t i = 0; i < in[0].values.size(); ++i) {
      const X z = static_cast<X>(GeluTanhExponent(std::clamp<X>(in[0].values[i], -40, 0)));
      out[0].magnitudes.push_back(std::abs(out[0].values[i]) * (1 - z));
    }
    return out;
  };
  return row;
}

X SiluSlope(X x) { return static_cast<X>(Logistic(x)) + Gated(x, Logistic(x) * Logistic(-x)); }

// A slope passes through 0, where its terms cancel. Far out, the curvature is 0.
Row GatedBackwardRow(const char* op, X (*reference)(X, X)) {
  return WithCancellation(Binary(op, reference, 4, Only(-2, 2)), 1)
      .With(
          {{Call({Given({}, {1}), Given({4}, {-kInf, -3e38, 3e38, kInf})}), {{2}, {0, 0, 0, 0}}}});
}

double SquaredSech(long double x) { return static_cast<double>(1 / std::cosh(x) / std::cosh(x)); }

// Drawn values of `y` stay clear of saturation, where `x` is not read. Given ones belong together.
Row TanhGradV2Row() {
  const auto reference = [](double y, double dy, double x) {
    return dy * (std::abs(y) > 0.9 ? SquaredSech(x) : std::fma(-y, y, 1));
  };
  Row row = Ternary("TanhGradV2", reference, 4, Between(-0.85, 0.85));
  std::erase_if(row.cases, [](const Case& call) { return !call.inputs[0].values.empty(); });
  const Input x =
      Given({131}, {0, 0.5, 1.5, -3, 6, -8.5, 10, 0.25, -20, 40, 1e30, kInf, -kInf, kNan});
  Input y = x;
  for (double& value : y.values) value = std::tanh(value);
  row.cases.push_back(Call({y, In({131}), x}));
  return row;
}

// weight * value, where a weight of 0 silences an infinite value but not NaN.
X Weighed(X weight, X value) { return weight == 0 && std::isinf(value) ? 0 : weight * value; }

X SigmoidLoss(X x, X label, X weight) {
  return Weighed(weight * label, SoftplusReference(-x)) + Weighed(1 - label, SoftplusReference(x));
}

X SigmoidLossSlope(X x, X label, X weight) {
  return static_cast<X>((1 - label) * Logistic(x) - weight * label * Logistic(-x));
}

// Only the logits take special values.
Row SigmoidLossRow(const char* op, X (*reference)(X, X, X)) {
  Row row = Ternary(op, reference, 6, {}, Between(0, 1), kPositive);
  row.cases.back() = Call(
      {Given({13, 1, 1}, {kInf, -kInf, kNan, 0, -0.0, 1e-20, 17, -17, 80, -80, 200, 1e20, -1e20}),
       Given({3, 1}, {0, 0.25, 1}), Given({3}, {0, 1, 3})});
  return row;
}

X HuberSlopeReference(X x, X label, X delta) {
  return delta >= 0 ? std::clamp(x - label, -delta, delta) : kNan;
}

X HuberReference(X x, X label, X delta) {
  const X slope = std::abs(HuberSlopeReference(x, label, delta));
  return slope * slope / 2 +
         (slope == std::abs(x - label) ? 0 : slope * (std::abs(x - label) - slope));
}

Row HuberRow(const char* op, X (*reference)(X, X, X)) {
  Row row = Ternary(op, reference, 3, {}, {}, kPositive);
  row.cases.back() = Call({Given({8, 1, 1}, {kInf, -kInf, kNan, 0, 1, -1, 3, 1e30}),
                           Given({3, 1}, {0, 2, kInf}), Given({5}, {1, 0.5, kInf, -1, kNan})});
  return row;
}

}  // namespace

Rows ActivationRows() {
  constexpr Domain kAroundSix = {.low = 0.25, .high = 9};
  const Case at_zero = Call({Given({4}, {-40, -0.0, 0, 1})});
  const Case far_out = Call({Given({4}, {-kInf, -1e30, 1e30, kInf})});
  const X tail = std::exp(-40);
  const Case at_kink = Call({Given({4}, {-1, -0.0, 0, 1})});
  const Case at_delta = Call({Given({4}, {-kInf, -1, 1, 3}), Given({}, {1}), Given({}, {2})});
  return {
      Unary("Tanh", std::tanh, 4),
      Unary(
          "Sigmoid", [](X x) { return 1 / (1 + std::exp(-x)); }, 4),
      Unary("Relu", [](X x) { return x > 0 || std::isnan(x) ? x : 0; })
          .With({{at_kink, {{0, 0, 0, 1}}}}),
      Binary(
          "TanhGrad", [](X y, X dy) { return dy * std::fma(-y, y, 1); }, 3, Only(-1, 1)),
      Binary(
          "SigmoidGrad", [](X y, X dy) { return dy * std::fma(-y, y, y); }, 3, Only(0, 1)),
      TanhGradV2Row(),
      Ternary(
          "TanhGradGrad", [](X y, X dy, X g) { return -2 * y * dy * g; }, 2),
      Binary("SigmoidBackward", [](X g, X x) { return g * SquaredSech(x / 2) / 4; }, 4, Only(-4, 4),
             {.high = 8}),
      Binary("ReluGrad", [](X g, X x) { return x > 0 || std::isnan(x) ? g : 0; }),
      Unary(
          "Relu6", [](X x) { return x <= 0 ? 0 : std::min<X>(x, 6); }, 0, kAroundSix)
          .With({{Call({Given({5}, {-1, 0, 3, 6, 7})}), {{0, 0, 1, 0, 0}}}}),
      Binary("LeakyRelu", [](X x, X alpha) { return x > 0 ? x : alpha * x; })
          .With({{Call({Given({3}, {-2, 0, 3}), Given({}, {0.25})}), {{0.25, 0.25, 1}, {-2}}}}),
      Unary(
          "Elu", [](X x) { return x > 0 ? x : std::expm1(x); }, 3)
          .With({{at_zero, {{tail, 1, 1, 1}}}, {far_out, {{0, 0, 1, 1}}}}),
      Unary(
          "Selu", [](X x) { return kSeluScale * (x > 0 ? x : kSeluAlpha * std::expm1(x)); }, 4)
          .With(
              {{at_zero, {{kSeluScale * kSeluAlpha * tail, kSeluScale, kSeluScale, kSeluScale}}}}),
      Unary("Softplus", SoftplusReference, 4).With({{far_out, {{0, 0, 1, 1}}}}),
      Unary("Softsign", SoftsignReference, 2)
          .With({{Call({Given({3}, {0, -0x1p100, kInf})}), {{0x1p100, 0x1p-100, 0}}, {0x1p100}}}),
      Unary(
          "Gelu", [](X x) { return Gated(x, NormalMass(x)); }, 6)
          .With({{far_out, {{0, 0, 1, 1}}}}),
      GeluTanhRow().With({{far_out, {{0, 0, 1, 1}}}}),
      Unary(
          "Silu", [](X x) { return Gated(x, Logistic(x)); }, 4)
          .With({{far_out, {{0, 0, 1, 1}}}}),
      Binary(
          "Relu6Grad", [](X g, X x) { return (x > 0 && x < 6) || std::isnan(x) ? g : 0; }, 0, {},
          kAroundSix),
      Ternary("LeakyReluGrad", [](X g, X x, X alpha) { return x > 0 ? g : alpha * g; }),
      Binary(
          "EluBackward", [](X g, X x) { return x >= 0 ? g : g * std::exp(x); }, 3, Only(-4, 4)),
      Binary(
          "SeluBackward",
          [](X g, X x) { return kSeluScale * (x >= 0 ? g : g * kSeluAlpha * std::exp(x)); }, 4,
          Only(-4, 4)),
      GatedBackwardRow("GeluGrad", [](X g, X x) { return g * GeluSlope(x); }),
      GatedBackwardRow("GeluTanhGrad", [](X g, X x) { return g * GeluTanhSlope(x); }),
      GatedBackwardRow("SiluGrad", [](X g, X x) { return g * SiluSlope(x); }),
      SigmoidLossRow("SigmoidCrossEntropy", SigmoidLoss)
          .With({{Call({Given({5}, {40, -40, 0, kInf, kInf}), Given({5}, {1, 0, 0.25, 1, 0}),
                        Given({}, {1})}),
                  {{-tail, tail, 0.25, 0, 1}}}}),
      WithCancellation(SigmoidLossRow("SigmoidCrossEntropySlope", SigmoidLossSlope), 1)
          .With({{Call({Given({4}, {0, -0.0, 40, -kInf}), Given({}, {1}), Given({}, {2})}),
                  {{0.5, 0.5, 2 * tail, 0}}}}),
      HuberRow("Huber", HuberReference).With({{at_delta, {{-2, -2, 0, 2}}}}),
      HuberRow("HuberSlope", HuberSlopeReference).With({{at_delta, {{0, 1, 1, 1}}}}),
  };
}

}  // namespace backtape::internal::op_table
