// Rows for comparisons, tests, logic and ops on bits.

#include <cmath>
#include <cstdint>
#include <utility>

#include "c/testing/rows/elementwise_row_makers.h"
#include "c/testing/rows/op_table.h"

namespace backtape::internal::op_table {
namespace {

using N = int64_t;
using X = double;
using Z = ComplexValue;

Row LogicRow(const char* op, bool (*reference)(X, X)) {
  Row row = Comparison(op, reference);
  row.bad_calls = {{Call({In({2, 3}), In({2})}), "do not broadcast"}};
  return row;
}

Row BitsRow(const char* op, int64_t (*reference)(int64_t, int64_t), bool (*of_bools)(X, X)) {
  Row row = LogicRow(op, of_bools);
  row.cases.push_back(Call({In({67}), In({67})}));
  return WithIntegers(std::move(row), reference);
}

// Moves one bit at a time, by doubling or halving. Narrow dtypes keep the low bits of the result.
template <bool kLeft>
int64_t Shifted(int64_t x, int64_t count) {
  for (int64_t i = count < 0 || count > 64 ? 64 : count; i > 0; --i) {
    x = kLeft ? WrappedProduct(x, 2) : x / 2 - (x % 2 < 0 ? 1 : 0);
  }
  return x;
}

Row ShiftRow(const char* op, int64_t (*reference)(int64_t, int64_t)) {
  Row row = Binary(op, nullptr, 0, {}, Below(9));
  row.cases.push_back(Call({Given({6, 1}, {0, 1, -1, 101, -101, -0x1p31}),
                            Given({12}, {0, 1, 7, 8, 31, 32, 33, 63, 64, 65, -1, -0x1p31})}));
  row.bad_calls = {{Call({In({2, 3}), In({2})}), "do not broadcast"}};
  return WithIntegers(std::move(row), reference);
}

}  // namespace

Rows LogicRows() {
  return {
      Comparison("Equal", [](X x, X y) { return x == y; }).WithComplex([](Z x, Z y) {
        return x == y;
      }),
      Comparison("NotEqual", [](X x, X y) { return x != y; }).WithComplex([](Z x, Z y) {
        return x != y;
      }),
      Comparison("Less", [](X x, X y) { return x < y; }),
      Comparison("LessEqual", [](X x, X y) { return x <= y; }),
      Comparison("Greater", [](X x, X y) { return x > y; }),
      Comparison("GreaterEqual", [](X x, X y) { return x >= y; }),
      Predicate("IsNan", [](X x) { return std::isnan(x); }),
      Predicate("IsInf", [](X x) { return std::isinf(x); }),
      Predicate("IsFinite", [](X x) { return std::isfinite(x); }),
      Predicate("LogicalNot", [](X x) { return x == 0; }),
      LogicRow("LogicalAnd", [](X x, X y) { return x != 0 && y != 0; }),
      LogicRow("LogicalOr", [](X x, X y) { return x != 0 || y != 0; }),
      Unary("Invert", [](X x) { return -x - 1; }),
      BitsRow(
          "BitwiseAnd", [](N x, N y) { return x & y; }, [](X x, X y) { return x + y == 2; }),
      BitsRow(
          "BitwiseOr", [](N x, N y) { return x | y; }, [](X x, X y) { return x + y > 0; }),
      BitsRow(
          "BitwiseXor", [](N x, N y) { return x ^ y; }, [](X x, X y) { return x + y == 1; }),
      ShiftRow("LeftShift", Shifted<true>),
      ShiftRow("RightShift", Shifted<false>),
  };
}

}  // namespace backtape::internal::op_table
