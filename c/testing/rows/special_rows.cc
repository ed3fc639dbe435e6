// Rows for the error and gamma functions.

#include <cmath>
#include <initializer_list>
#include <numbers>

#include "c/testing/rows/elementwise_row_makers.h"
#include "c/testing/rows/gamma_reference.h"
#include "c/testing/rows/op_table.h"

namespace backtape::internal::op_table {
namespace {

using X = double;

X PolygammaReference(X a, X x) {
  if (a < 0 || a != std::floor(a) || std::isinf(a)) return kNan;
  return static_cast<X>(ReferencePolygamma(static_cast<int>(a), x));
}

Input Orders(const Shape& shape, std::initializer_list<double> values) {
  Input orders = Given(shape, values);
  orders.is_discrete = true;
  return orders;
}

Row PolygammaRow() {
  Row row = Binary("Polygamma", PolygammaReference, 16);
  // Beyond digamma's root, so that no value is close to 0.
  const Domain right = Between(2, 40);
  // Left of 0, and clear of the poles and of the zeros half-way between them.
  const Domain left = Between(-2.3, -2.15);
  row.cases = {
      Call({Orders({}, {1}), In({}, kPositive)}),
      Call({Orders({3, 1}, {1, 2, 3}), In({4}, Between(1, 4))}),
      Call({Orders({0}, {1}), In({2, 1})}),
      Call({Orders({3}, {0, 1, 2}), In(Rank16(), right)}),
      Call({Orders({5, 1}, {0, 1, 2, 7, 20}), In({131}, right)}),
      Call({Orders({4, 1}, {1, 2, 3, 8}), In({131}, left)}),
      Call({Orders({}, {1}), In({33001}, right)}),
      Call({Orders({8, 1}, {0, 1, 2, -1, 0.5, kInf, -kInf, kNan}),
            Given({10}, {0.0, -0.0, -1, -1e20, 1e-20, 1e20, 0.5, kInf, -kInf, kNan})}),
  };
  return row;
}

Row ErfGradRow() {
  const auto reference = [](X x, X dy) {
    const long double square = static_cast<long double>(x) * x;
    return dy * static_cast<X>(2 * std::numbers::inv_sqrtpi_v<long double> * std::exp(-square));
  };
  Row row = Binary("ErfGrad", reference, 4);
  row.cases.push_back(Call({In({131}, Between(2, 9)), In({131})}));
  return row;
}

}  // namespace

Rows SpecialRows() {
  return {
      Unary("Erf", std::erf, 4),
      Unary("Erfc", std::erfc, 5),
      WithCancellation(Unary("Lgamma", std::lgamma, 6, kPositive), 1),
      WithCancellation(Unary(
                           "Digamma", [](X x) { return PolygammaReference(0, x); }, 6, kPositive),
                       4),
      PolygammaRow(),
      ErfGradRow(),
  };
}

}  // namespace backtape::internal::op_table
