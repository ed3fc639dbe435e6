// Rows for comparisons, tests and logic.

#include <cmath>

#include "c/testing/rows/elementwise_row_makers.h"
#include "c/testing/rows/op_table.h"

namespace backtape::internal::op_table {
namespace {

using X = double;
using Z = ComplexValue;

Row LogicRow(const char* op, bool (*reference)(X, X)) {
  Row row = Comparison(op, reference);
  row.bad_calls = {{Call({In({2, 3}), In({2})}), "do not broadcast"}};
  return row;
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
  };
}

}  // namespace backtape::internal::op_table
