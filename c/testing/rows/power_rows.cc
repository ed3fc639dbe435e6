// Rows for powers, roots and logarithms.

#include <cmath>
#include <complex>
#include <cstdint>
#include <utility>

#include "c/testing/rows/elementwise_row_makers.h"
#include "c/testing/rows/op_table.h"

namespace backtape::internal::op_table {
namespace {

using X = double;
using Z = ComplexValue;

int64_t IntegerPower(int64_t x, int64_t y) {
  int64_t power = 1;
  for (int64_t i = 0; i < y; ++i) power = WrappedProduct(power, x);
  return power;
}

Z ComplexPower(Z x, Z y) {
  if (y == 0.0) return 1;
  if (x == 0.0) return 0;
  using Wide = std::complex<long double>;
  return Z(std::exp(Wide(y) * std::log(Wide(x))));
}

// The error of exp(y * log(x)) grows with that exponent, whose modulus is up to 10 here.
Row WithComplexPowers(Row row) {
  for (PinnedGradient& pinned : row.pinned_gradients) pinned.call.dtypes = kFloatTypes;
  const auto add = [&](const Input& x, const Input& y) {
    row.cases.push_back(For(kComplexTypes, Call({x, y})));
  };
  add(In({4}), In({4}));
  // Both sides of the branch cut, and exponents that are whole, real or neither.
  add(GivenComplex({5, 1}, {{0, 1}, {-4, 0}, {-4, -0.0}, {4, 0}, {1.5, -2}}),
      GivenComplex({8}, {0, 1, 2, 7, -1, -6, 0.5, {0, 1}}));
  add(Given({}, {0}), GivenComplex({4}, {0, 2, 0.5, {1, 1}}));
  row.pinned_gradients.push_back(
      {For(kComplexTypes, Call({Given({3}, {0}), Given({3}, {0, 1, 2})})), {{0, 1, 0}, {0, 0, 0}}});
  return std::move(row).WithComplex(ComplexPower, 16);
}

Row PowRow() {
  Row row = WithIntegers(Binary("Pow", std::pow, 4, kPositive, Below(12)), IntegerPower);
  std::erase_if(row.cases, [](const Case& call) { return call.dtypes == kIntegerTypes; });
  row.cases.push_back(For(kIntegerTypes, Call({Given({7, 1}, {0, 1, -1, 2, -3, 255, -0x1p31}),
                                               Given({7}, {0, 1, 2, 31, 63, 64, 255})})));
  // The exponents that are multiplied out, among others and alone.
  const Input bases = Given({9, 1}, {0.0, -0.0, -1.5, 7, 1e-20, -1e20, kInf, -kInf, kNan});
  row.cases.push_back(For(kFloatTypes, Call({bases, Given({8}, {0, 1, 2, 3, 4, -1, -3, 2.5})})));
  for (double y : {0, 1, 2, 3}) row.cases.push_back(Call({In({9}), Given({}, {y})}));
  row.bad_calls.push_back({For(kIndexTypes, Call({In({2}), Given({2}, {1, -2})})),
                           "`y` holds -2 at [1], but an integer cannot be raised to a negative"});
  row.pinned_gradients = {
      {Call({Given({4}, {0, 0, 0, -2}), Given({4}, {0, 1, 2, 3})}), {{0, 1, 0, 12}, {0, 0, 0, 0}}},
      {Call({Given({2}, {0, kInf}), Given({2}, {-1, -1})}), {{-kInf, 0}, {0, 0}}},
      // Less 1, these exponents round to even numbers: all in float32, and the last two in float64.
      {Call({Given({5}, {-1}), Given({5}, {-0x1p24, 0x1p24 + 2, 0x1p25, 0x1p60, -0x1p60})}),
       {{0x1p24, -0x1p24 - 2, -0x1p25, -0x1p60, 0x1p60}, {}}},
      {Call({Given({3}, {1, -1, -1}), Given({3}, {0x1p60, 0x1p24, 0x1p24 - 1})}),
       {{0x1p60, -0x1p24, 0x1p24 - 1}, {}}},
      // In float32, x^(y - 1) overflows, and y times it does not.
      {Call({Given({}, {0x1p-120}), Given({}, {-0.0625})}), {{-0x1p123 * std::sqrt(2)}, {}}},
      {Call({Given({}, {0x1p-128}), Given({}, {-0x1p-7})}), {{-0x1p122}, {}}}};
  return WithComplexPowers(std::move(row));
}

X ScaledPowReference(X scale, X x, X y) {
  const X power = std::pow(x, y);
  return scale == 0 || (power == 0 && std::isinf(scale)) ? 0 : scale * power;
}

Row ScaledPowRow() {
  Row row = Ternary("ScaledPow", ScaledPowReference, 6, {}, kPositive);
  // The power alone is out of float32's range.
  row.cases.push_back(Call({Given({4}, {1e-10, 1e30, 1e-10, 1e30}),
                            Given({4}, {1e15, 1e15, -1e15, -1e15}), Given({4}, {3, -4, 3, -3})}));
  // Pow's second derivative at -1, where the exponent less 1 rounds to itself.
  row.pinned_gradients = {
      {Call({Given({}, {-0x1p60}), Given({}, {-1}), Given({}, {0x1p60})}), {{}, {0x1p120}, {}}}};
  return row;
}

}  // namespace

Rows PowerRows() {
  const Case x_is_zero = Call({Given({3}, {0, 0, 6}), Given({3}, {0, 2, 2})});
  return {
      Unary("Sqrt", std::sqrt, 0, kPositive).WithComplex([](Z z) { return std::sqrt(z); }, 3),
      Unary("Exp", std::exp, 2).WithComplex([](Z z) { return std::exp(z); }, 4),
      Unary("Log", std::log, 2, kPositive).WithComplex([](Z z) { return std::log(z); }, 4),
      Unary("Log1p", std::log1p, 2, Between(-0.5, 3)),
      Unary(
          "Rsqrt", [](X x) { return 1 / std::sqrt(x); }, 2, kPositive)
          .With({{Call({Given({}, {0x1p-100})}), {{-0x1p109}}, {0x1p-40}}}),
      Unary("Expm1", std::expm1, 3).With({{Call({Given({}, {-60})}), {{std::exp(-60)}}}}),
      PowRow(),
      Binary(
          "Xlogy", [](X x, X y) { return x != 0 || std::isnan(y) ? x * std::log(y) : 0; }, 3, {},
          kPositive)
          .With({{x_is_zero, {{-kInf, std::log(2), std::log(2)}, {0, 0, 3}}}}),
      Binary(
          "Xlog1py", [](X x, X y) { return x != 0 || std::isnan(y) ? x * std::log1p(y) : 0; }, 3,
          {}, Between(-0.5, 3))
          .With(
              {{Call({Given({2}, {0, 0}), Given({2}, {-1, 1})}), {{-kInf, std::log(2)}, {0, 0}}}}),
      Binary(
          "RsqrtGrad", [](X y, X dy) { return -dy * std::pow(y, 3) / 2; }, 3, Only(0.25, 4)),
      ScaledPowRow(),
  };
}

}  // namespace backtape::internal::op_table
