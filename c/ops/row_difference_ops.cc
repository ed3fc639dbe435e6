#include "c/ops/row_difference_ops.h"

#include <utility>

#include "c/core/status_macros.h"
#include "c/ops/plans/shape_rules.h"
#include "c/ops/standard_ops.h"
#include "c/tensor/run_op.h"

namespace backtape::internal {
namespace {

absl::Status RowDifferenceShape(const ShapeCall& call) {
  BACKTAPE_RETURN_IF_ERROR(RequireRankAtLeast(call, 0, 1));
  BACKTAPE_RETURN_IF_ERROR(RequireSameType(call, 0, 1));
  return SameAsFirstInput(call);
}

const OpDef& DefineRowDifference(const char* name, const char* summary) {
  return DefineOp({.name = name,
                   .summary = summary,
                   .inputs = {{"values", kFloatTypes}, {"weights", kFloatTypes}},
                   .outputs = {"output"},
                   .shape_rule = RowDifferenceShape,
                   .linearity = LinearInEach({"values", "weights"})});
}

const OpDef& CenterRowsOp() {
  static const OpDef& op = DefineRowDifference(
      "CenterRows", "values * Sum(weights) - Sum(values * weights), along the last axis.");
  return op;
}

const OpDef& BalanceRowsOp() {
  static const OpDef& op = DefineRowDifference(
      "BalanceRows", "values * Sum(weights) - weights * Sum(values), along the last axis.");
  return op;
}

}  // namespace

OpList RowDifferenceOps() { return {&CenterRowsOp(), &BalanceRowsOp()}; }

Tensor CenterRows(Operand values, Operand weights) {
  return RunOp(CenterRowsOp(), {std::move(values), std::move(weights)});
}

Tensor BalanceRows(Operand values, Operand weights) {
  return RunOp(BalanceRowsOp(), {std::move(values), std::move(weights)});
}

}  // namespace backtape::internal
