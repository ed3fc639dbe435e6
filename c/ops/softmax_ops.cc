#include "c/ops/softmax_ops.h"

#include <utility>

#include "c/core/status_macros.h"
#include "c/ops/formula_ops.h"
#include "c/ops/plans/shape_rules.h"
#include "c/ops/standard_ops.h"
#include "c/tensor/run_op.h"

namespace backtape {
namespace internal {
namespace {

absl::Status SoftmaxShape(const ShapeCall& call) {
  BACKTAPE_RETURN_IF_ERROR(RequireRankAtLeast(call, 0, 1));
  return SameAsFirstInput(call);
}

const OpDef& DefineSoftmax(const char* name, const char* output, const char* summary,
                           const char* kinks) {
  return DefineOp(
      {.name = name,
       .summary = summary,
       .inputs = {{.name = "logits",
                   .dtypes = kFloatTypes,
                   .summary = "Logits with the classes along the last axis; -inf masks a class."}},
       .outputs = {output},
       .shape_rule = SoftmaxShape,
       .kinks = kinks});
}

const OpDef& SoftmaxOp() {
  static const OpDef& op =
      DefineSoftmax("Softmax", "softmax", "exp(logits), scaled to sum to 1 along the last axis.",
                    "0 for a logit of -inf.");
  return op;
}

const OpDef& LogSoftmaxOp() {
  static const OpDef& op =
      DefineSoftmax("LogSoftmax", "logsoftmax", "The logarithm of Softmax.",
                    "A logit of -inf gets its own output's gradient, and no other's.");
  return op;
}

absl::Status CrossEntropyShape(const ShapeCall& call, bool sparse) {
  BACKTAPE_RETURN_IF_ERROR(RequireRankAtLeast(call, 0, 1));
  const AbstractTensorHandle& features = call.input(0);
  const Shape examples = Sizes(features.shape(), 0, features.rank() - 1);
  if (!sparse) {
    BACKTAPE_RETURN_IF_ERROR(RequireSameType(call, 0, 1));
  } else if (call.input(1).shape() != examples) {
    return InvalidArgument(call.Describe(1), " must have the shape of ", call.Describe(0),
                           " without its last axis");
  }
  call.SetOutput(0, features.dtype(), examples);
  call.SetOutput(1, features.dtype(), features.shape());
  return absl::OkStatus();
}

const OpDef& DefineCrossEntropy(const char* name, bool sparse, const char* summary) {
  return DefineOp({
      .name = name,
      .summary = summary,
      .inputs = {{.name = "features",
                  .dtypes = kFloatTypes,
                  .summary = "Logits with the classes along the last axis; -inf masks a class."},
                 {.name = "labels",
                  .dtypes = sparse ? kIndexTypes : kFloatTypes,
                  .summary =
                      sparse ? "A class index for each example, so without the last axis."
                             : "A weight for each class, with the dtype and shape of `features`."}},
      .outputs = {"loss", "backprop"},
      .shape_rule = [sparse](const ShapeCall& call) { return CrossEntropyShape(call, sparse); },
      .kinks = "0 for a logit of -inf in a class that has no weight.",
  });
}

const OpDef& SoftmaxCrossEntropyOp() {
  static const OpDef& op = DefineCrossEntropy(
      "SoftmaxCrossEntropyWithLogits", /*sparse=*/false,
      "Per example, the sum of -labels * LogSoftmax(features), and its gradient.");
  return op;
}

const OpDef& SparseSoftmaxCrossEntropyOp() {
  static const OpDef& op = DefineCrossEntropy(
      "SparseSoftmaxCrossEntropyWithLogits", /*sparse=*/true,
      "Per example, -LogSoftmax(features) at the class in `labels`, and its gradient.");
  return op;
}

Tensor Loss(const OpDef& op, Operand logits, Operand labels) {
  Tensor outputs[2];
  // The outputs carry any error.
  RunOp(op, {std::move(logits), std::move(labels)}, {}, absl::MakeSpan(outputs)).IgnoreError();
  return std::move(outputs[0]);
}

absl::Status RowDifferenceShape(const ShapeCall& call) {
  BACKTAPE_RETURN_IF_ERROR(RequireRankAtLeast(call, 0, 1));
  BACKTAPE_RETURN_IF_ERROR(RequireSameType(call, 0, 1));
  return SameAsFirstInput(call);
}

const OpDef& DefineRowDifference(const char* name, const char* summary) {
  return DefineOp({.name = name,
                   .summary = summary,
                   .inputs = {{.name = "values",
                               .dtypes = kFloatTypes,
                               .summary = "Rows along the last axis, of rank 1 or more."},
                              {.name = "weights",
                               .dtypes = kFloatTypes,
                               .summary = "Has the dtype and shape of `values`."}},
                   .outputs = {"output"},
                   .shape_rule = RowDifferenceShape,
                   .linearity = LinearInEach({"values", "weights"}),
                   .helper = true});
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

OpList SoftmaxOps() {
  return {
      &SoftmaxOp(),    &LogSoftmaxOp(), &SoftmaxCrossEntropyOp(), &SparseSoftmaxCrossEntropyOp(),
      &CenterRowsOp(), &BalanceRowsOp()};
}

Tensor CenterRows(Operand values, Operand weights) {
  return RunOp(CenterRowsOp(), {std::move(values), std::move(weights)});
}

Tensor BalanceRows(Operand values, Operand weights) {
  return RunOp(BalanceRowsOp(), {std::move(values), std::move(weights)});
}

}  // namespace internal

Tensor Softmax(Operand logits) { return RunOp(internal::SoftmaxOp(), {&logits, 1}); }

Tensor LogSoftmax(Operand logits) { return RunOp(internal::LogSoftmaxOp(), {&logits, 1}); }

Tensor SoftmaxCrossEntropy(Operand logits, Operand labels) {
  return internal::Loss(internal::SoftmaxCrossEntropyOp(), std::move(logits), std::move(labels));
}

Tensor SparseSoftmaxCrossEntropy(Operand logits, Operand labels) {
  return internal::Loss(internal::SparseSoftmaxCrossEntropyOp(), std::move(logits),
                        std::move(labels));
}

}  // namespace backtape
