// Rows for running sums and products.

#include <cstdint>
#include <utility>
#include <vector>

#include "c/testing/rows/op_table.h"
#include "c/testing/rows/running_fold.h"
#include "c/testing/rows/scan_references.h"

namespace backtape::internal::op_table {
namespace {

Runs AlongAxis(const Array& x, int64_t axis) {
  Array lines = {.shape = x.shape};
  lines.shape[axis < 0 ? axis + x.shape.size() : axis] = 1;
  Runs runs;
  ForEachIndex(x.shape, [&](const IntList& i) { runs[lines.Offset(i)].push_back(x.Offset(i)); });
  return runs;
}

// The large ones cross a strip of columns, a thread's chunk and two levels of a GPU's pieces.
std::vector<std::pair<Shape, int64_t>> ShapesAndAxes() {
  return {{{5}, 0},       {{2, 3}, -1},    {{2, 3, 2}, 1}, {{3, 1}, 1},
          {{0, 3}, 0},    {{0, 3}, 1},     {Rank16(), 14}, {{2, 1061}, 1},
          {{35, 261}, 0}, {{3, 70, 7}, 1}, {{1100, 33}, 1}};
}

Row RunningRow(const char* op, Fold fold) {
  Row row = StartRow(op, [fold](const Arrays& in, Attributes attributes) -> Arrays {
    const Runs runs = Directed(AlongAxis(in[0], attributes[0].AsInt()), attributes[2].AsBool());
    return {RunningResults(fold, in[0], runs, attributes[1].AsBool())};
  });
  int turn = 0;
  for (const auto& [shape, axis] : ShapesAndAxes()) {
    // A large shape gets one of the four modes.
    for (int i = Count(shape) > 3000 ? 1 : 4; i > 0; --i, ++turn) {
      AddCases(row, fold, shape, {}, {axis, turn % 2 == 1, turn % 4 >= 2});
    }
  }
  const Input special = Given({2, 4}, {1, kInf, -2, kNan, 2, 0, -kInf, 1});
  row.cases.push_back(For(kFloatTypes, Call({special}, {1, false, false})));
  row.cases.push_back(For(kIntegerTypes, Call({Given({5}, {0x1p30 + 1})}, {0, false, false})));
  row.bad_calls = {{Call({In({2})}, {1, false, false}), "`axis` 1 is out of range"},
                   {Call({In({})}, {0, false, false}), "`axis` 0 is out of range"}};
  return row;
}

Row LinearRecurrenceRow() {
  Row row = StartRow("LinearRecurrence", [](const Arrays& in, Attributes attributes) -> Arrays {
    const Runs runs = Directed(AlongAxis(in[0], attributes[0].AsInt()), attributes[1].AsBool());
    return {Recurrence(in[0], in[1], runs)};
  });
  for (const auto& [shape, axis] : ShapesAndAxes()) {
    for (bool reverse : {false, true}) {
      row.cases.push_back(Call({In(shape, kDecay), In(shape)}, {axis, reverse}));
    }
  }
  // The coefficients' product overflows.
  row.cases.push_back(Call({Given({100}, {1e30}), Given({100}, {0})}, {0, false}));
  row.bad_calls = {{Call({In({2}), In({2})}, {-2, false}), "`axis` -2 is out of range"},
                   {Call({In({2}), In({3})}, {0, false}), "must have the same"}};
  return row;
}

}  // namespace

Rows CumulativeRows() {
  const Input after_zeros = Given({5}, {0, 0, 0x1p100, 0x1p100, 1});
  return {
      RunningRow("Cumsum", Fold::kSum),
      RunningRow("Cumprod", Fold::kProd)
          .With({{Call({after_zeros}, {0, false, false}), {{1, 0, 0, 0, 0}}},
                 {Call({Given({3}, {2, 3, kInf})}, {0, true, false}), {{4, 2, 0}}}}),
      LinearRecurrenceRow(),
  };
}

}  // namespace backtape::internal::op_table
