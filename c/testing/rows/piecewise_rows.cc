// Rows for the elementwise functions that are linear or constant in pieces.

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>

#include "c/testing/rows/elementwise_row_makers.h"
#include "c/testing/rows/op_table.h"

namespace backtape::internal::op_table {
namespace {

using X = double;

Row Stepped(Row row) {
  row.opt_out_reason = "The result is constant between its jumps.";
  return row;
}

// Has the cases that are small enough for the gradient checker draw `input` from low to high, in
// either sign, which the caller knows to be clear of the jumps.
void KeepFromJumps(Row& row, size_t input, double low, double high) {
  for (Case& call : row.cases) {
    if (Count(call.inputs[input].shape) > 24) continue;
    call.inputs[input].domain.low = low;
    call.inputs[input].domain.high = high;
  }
}

Row RoundingRow(const char* op, X (*reference)(X)) {
  Row row = Stepped(Unary(op, reference));
  KeepFromJumps(row, 0, 1.1, 1.4);
  row.cases.push_back(Call({Given({33}, {1.5, 2.5, -0.5, -1.5, -2.5, 0.49999997, 0x1p23 - 0.5,
                                         0x1p23 + 1, 0x1p52 - 0.5, -0x1p52 - 1, 1e-44})}));
  return row;
}

X RoundReference(X x) { return std::isinf(x) ? x : std::copysign(x - std::remainder(x, 1), x); }

X MaximumReference(X x, X y) { return std::isunordered(x, y) ? kNan : (x >= y ? x : y); }
X MinimumReference(X x, X y) { return std::isunordered(x, y) ? kNan : (x <= y ? x : y); }

// Python's, but with IEEE's results where that raises.
X FloorModReference(X x, X y) {
  const X remainder = std::fmod(x, y);
  if (remainder == 0) return std::copysign(0, y);
  return std::signbit(remainder) == std::signbit(y) ? remainder : remainder + y;
}

X FloorDivReference(X x, X y) {
  if (!std::isfinite(x / y) || x == 0) return x / y;
  const X remainder = std::fmod(x, y);
  const X truncated = std::copysign(std::round((x - remainder) / y), x / y);
  return remainder != 0 && std::signbit(x) != std::signbit(y) ? truncated - 1 : truncated;
}

int64_t FloorDivOfIntegers(int64_t x, int64_t y) {
  // The quotients of the cases' integers are exact enough in a double.
  return y == -1 ? WrappedProduct(x, y)
                 : static_cast<int64_t>(std::floor(static_cast<X>(x) / static_cast<X>(y)));
}

int64_t FloorModOfIntegers(int64_t x, int64_t y) { return y == -1 ? 0 : (x % y + y) % y; }

Row DivisionRow(const char* op, X (*of_floats)(X, X), int64_t (*of_integers)(int64_t, int64_t),
                double epsilons) {
  const Domain divisors = {.integer_low = 1};
  Row row = WithIntegers(Binary(op, of_floats, epsilons, {}, divisors), of_integers);
  KeepFromJumps(row, 0, 2.4, 2.7);
  KeepFromJumps(row, 1, 0.95, 1.1);
  std::erase_if(row.cases, [](const Case& call) { return call.dtypes == kIntegerTypes; });
  const Input dividends = Given({8, 1}, {0, 1, -1, 7, -7, 100, 0x1p31 - 1, -0x1p31});
  row.cases.push_back(For(kIntegerTypes, Call({dividends, Given({6}, {1, -1, 2, -2, 7, -7})})));
  row.cases.push_back(For({DType::kInt64}, Call({Given({}, {-0x1p63}), Given({2}, {-1, 2})})));
  row.cases.push_back(For(kIntegerTypes, Call({In({0}), Given({}, {0})})));
  // Each quotient rounds up to a whole number.
  row.cases.push_back(
      For(kFloatTypes, Call({Given({3}, {1, -1, 2}), Given({3}, {0.1, -0.1, 0.2})})));
  row.bad_calls.push_back({For(kIntegerTypes, Call({In({2}), Given({2, 1}, {1, 0})})),
                           "`y` holds 0 at [1, 0], but an integer cannot be divided by zero"});
  row.bad_calls.push_back(
      {For(kIntegerTypes, Call({In({2}), Given({}, {0})})), "`y` holds 0, but"});
  return row;
}

Row ClipRow() {
  const auto clip = [](X t, X low, X high) {
    return MaximumReference(MinimumReference(t, high), low);
  };
  const Input crossed_low = Given({}, {1});
  const Input crossed_high = Given({}, {-1});
  const Input t = Given({5}, {-2, -1, 0, 1, 2});
  return Ternary("ClipByValue", clip, 0, {}, Between(-1.5, 0.5), Between(-0.5, 1.5))
      .With({{Call({t, Given({}, {-1}), Given({}, {1})}), {{0, 1, 1, 1, 0}, {1}, {1}}},
             {Call({t, crossed_low, crossed_high}), {{0, 0, 0, 0, 0}, {5}, {0}}}});
}

}  // namespace

Rows PiecewiseRows() {
  const Case tie = Call({Given({3}, {1, 2, 3}), Given({}, {2})});
  return {
      Unary("Abs", std::fabs).With({{Call({Given({4}, {-1, -0.0, 0, 1})}), {{-1, 0, 0, 1}}}}),
      Stepped(Unary("Sign", [](X x) { return x == 0 || std::isnan(x) ? x : std::copysign(1, x); })),
      Binary("Maximum", MaximumReference).With({{tie, {{0, 1, 1}, {1}}}}),
      Binary("Minimum", MinimumReference).With({{tie, {{1, 1, 0}, {1}}}}),
      ClipRow(),
      RoundingRow("Floor", std::floor),
      RoundingRow("Ceil", std::ceil),
      RoundingRow("Round", RoundReference),
      // Only quotients too large for their dtype to count in ones are inexact.
      Stepped(DivisionRow("FloorDiv", FloorDivReference, FloorDivOfIntegers, 2)),
      DivisionRow("FloorMod", FloorModReference, FloorModOfIntegers, 0),
  };
}

}  // namespace backtape::internal::op_table
