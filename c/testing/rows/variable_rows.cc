// Rows for the ops that read and assign variables.

#include <algorithm>

#include "c/testing/rows/op_table.h"

namespace backtape::internal::op_table {
namespace {

Row ReadRow() {
  Row row = {.op = "ReadVariableOp",
             .reference = [](const Arrays& in, Attributes) -> Arrays { return {in[0], in[0]}; }};
  for (const Shape& shape : VariableShapes()) row.cases.push_back(Call({In(shape)}));
  return row;
}

Row AssignRow(const char* op, double (*update)(double, double)) {
  Row row = {.op = op,
             .reference = Binary(op, update).reference,
             .bad_calls = {{Call({In({2}), In({1})}), "must have the same shape"},
                           {Call({Typed(DType::kFloat32, {}), Typed(DType::kFloat64, {})}),
                            "must have the same dtype"}}};
  for (const Shape& shape : VariableShapes()) row.cases.push_back(Call({In(shape), In(shape)}));
  return row;
}

Row SwapRow() {
  const Input a = In({3});
  const Input b = In({2, 2});
  Row row = {.op = "SwapVariables",
             .reference =
                 [](const Arrays& in, Attributes) {
                   Arrays swapped = in;
                   std::rotate(swapped.begin(), swapped.begin() + in.size() / 2, swapped.end());
                   return swapped;
                 },
             .cases = {Call({a, b, a, b})},
             .bad_calls = {{Call({a, b}), "must have the same shape"}}};
  for (const Shape& shape : VariableShapes()) row.cases.push_back(Call({In(shape), In(shape)}));
  return row;
}

}  // namespace

Rows VariableRows() {
  return {
      ReadRow(),
      AssignRow("AssignVariableOp", [](double /*old*/, double value) { return value; }),
      AssignRow("AssignAddVariableOp", [](double old, double value) { return old + value; }),
      AssignRow("AssignSubVariableOp", [](double old, double value) { return old - value; }),
      SwapRow(),
  };
}

}  // namespace backtape::internal::op_table
