// Rows for sums, products and quotients.

#include <cmath>
#include <cstdint>

#include "c/testing/rows/elementwise_row_makers.h"
#include "c/testing/rows/op_table.h"

namespace backtape::internal::op_table {
namespace {

using X = double;
using Z = ComplexValue;

int64_t SquaredDifferenceOfIntegers(int64_t x, int64_t y) { return WrappedProduct(x - y, x - y); }

}  // namespace

Rows ArithmeticRows() {
  const Case x_is_zero = Call({Given({3}, {0, 0, 6}), Given({3}, {0, 2, 2})});
  const Case by_zero = Call({Given({3}, {1, 0, 6}), Given({3}, {0, 0, 2})});
  const Case huge = Call({Given({}, {1e20}), Given({}, {1e20})});
  return {
      Unary("Neg", [](X x) { return -x; }),
      Unary("Square", [](X x) { return x * x; }).WithComplex([](Z z) { return z * z; }, 2),
      Binary("Add", [](X x, X y) { return x + y; }),
      Binary("Sub", [](X x, X y) { return x - y; }),
      Binary("Mul", [](X x, X y) { return x * y; }).WithComplex([](Z x, Z y) { return x * y; }, 2),
      Binary("Div", [](X x, X y) { return x / y; })
          .WithComplex([](Z x, Z y) { return x / y; }, 5)
          .With({{huge, {{1e-20}, {-1e-20}}}}),
      Binary("DivNoNan", [](X x, X y) { return y != 0 ? x / y : 0; })
          .WithComplex([](Z x, Z y) { return y != 0.0 ? x / y : 0; }, 5)
          .With({{by_zero, {{0, 0, 0.5}, {0, 0, -1.5}}}, {huge, {{1e-20}, {-1e-20}}}}),
      Unary("Reciprocal", [](X x) { return 1 / x; })
          .WithComplex([](Z z) { return 1.0 / z; }, 5)
          .With({{Call({Given({}, {0x1p-70})}), {{-0x1p100}}, {0x1p-40}}}),
      Binary("MulNoNan", [](X x, X y) { return y != 0 ? x * y : 0; })
          .With({{Call({Given({2}, {3, kNan}), Given({2}, {0, 2})}), {{0, 0}, {3, 0}}, {1, 0}}}),
      Binary("Xdivy", [](X x, X y) { return x != 0 || std::isnan(y) ? x / y : 0; })
          .With({{x_is_zero, {{kInf, 0.5, 0.5}, {0, 0, -1.5}}}}),
      WithIntegers(Binary(
                       "SquaredDifference", [](X x, X y) { return (x - y) * (x - y); }, 2),
                   SquaredDifferenceOfIntegers),
  };
}

}  // namespace backtape::internal::op_table
