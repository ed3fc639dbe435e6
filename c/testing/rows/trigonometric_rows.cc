// Rows for the trigonometric and hyperbolic functions and their inverses.

#include <cmath>
#include <complex>

#include "c/testing/rows/op_table.h"

namespace backtape::internal::op_table {
namespace {

using X = double;
using Z = ComplexValue;

X HypotReference(X x, X y) {
  return std::isinf(x) || std::isinf(y) ? kInf : std::sqrt(x * x + y * y);
}

X HypotSlopeReference(X x, X y) {
  if (std::isnan(x) || std::isnan(y)) return kNan;
  if (x == 0) return x;
  return std::copysign(std::sin(std::atan2(std::abs(x), std::abs(y))), x);
}

}  // namespace

Rows TrigonometricRows() {
  constexpr Domain kInsideUnit = Between(-0.85, 0.85);
  const Case origin = Call({Given({}, {0}), Given({}, {0})});
  // In float32, the squares are out of range.
  const Case tiny = Call({Given({}, {0x1p-90}), Given({}, {0x1p-90})});
  const Case huge = Call({Given({}, {0x1p90}), Given({}, {-0x1p90})});
  const Case far_out = Call({Given({2}, {0x1p100, kInf})});
  return {
      Unary("Sin", std::sin, 3).WithComplex([](Z z) { return std::sin(z); }, 4),
      Unary("Cos", std::cos, 3).WithComplex([](Z z) { return std::cos(z); }, 4),
      Unary("Tan", std::tan, 4, Between(-1.2, 1.2)),
      Unary("Asin", std::asin, 3, kInsideUnit),
      Unary("Acos", std::acos, 3, kInsideUnit),
      Unary("Atan", std::atan, 3).With({{far_out, {{0x1p-100, 0}}, {0x1p100}}}),
      Binary("Atan2", std::atan2, 3)
          .With({{origin, {{0}, {0}}},
                 {tiny, {{0x1p89}, {-0x1p89}}},
                 {huge, {{-0x1p-91}, {-0x1p-91}}},
                 {Call({Given({2}, {kInf, 1}), Given({2}, {kInf, -kInf})}), {{0, 0}, {0, 0}}}}),
      Unary("Sinh", std::sinh, 3),
      Unary("Cosh", std::cosh, 3),
      Unary("Asinh", std::asinh, 3).With({{far_out, {{0x1p-100, 0}}}}),
      Unary("Acosh", std::acosh, 4, Between(1.25, 4)).With({{far_out, {{0x1p-100, 0}}}}),
      Unary("Atanh", std::atanh, 3, kInsideUnit),

      Binary("Hypot", HypotReference, 3).With({{origin, {{0}, {0}}}}),
      Binary("HypotSlope", HypotSlopeReference, 4).With({{origin, {{0}, {0}}}}),
  };
}

}  // namespace backtape::internal::op_table
