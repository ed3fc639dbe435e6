#include "c/ops/transpose_ops.h"

#include <cstdint>
#include <utility>

#include "c/core/status_macros.h"
#include "c/ops/formula_ops.h"
#include "c/ops/plans/shape_rules.h"
#include "c/ops/standard_ops.h"
#include "c/tensor/run_op.h"

namespace backtape {
namespace internal {
namespace {

absl::Status TransposeShape(const ShapeCall& call) {
  const IntList& perm = call.attribute(0).AsIntList();
  const Shape& input = call.input(0).shape();
  if (perm.size() != input.size()) {
    return InvalidArgument("`perm` ", perm.ToString(), " must list each axis of ",
                           call.Describe(0));
  }
  BACKTAPE_RETURN_IF_ERROR(CheckAxes(call, 0, "perm", perm).status());
  Shape shape;
  for (int64_t axis : perm) shape.push_back(input[WrapAxis(axis, input.size())]);
  call.SetOutput(0, call.input(0).dtype(), shape);
  return absl::OkStatus();
}

const OpDef& TransposeOp() {
  static const OpDef& op = DefineOp({
      .name = "Transpose",
      .summary = "`x` with its axes in the order `perm`.",
      .inputs = {{"x", kStoredTypes}},
      .attributes = {{"perm", AttributeKind::kIntList}},
      .outputs = {"y"},
      .shape_rule = TransposeShape,
      .linearity = LinearIn({"x"}),
  });
  return op;
}

}  // namespace

OpList TransposeOps() { return {&TransposeOp()}; }

}  // namespace internal

Tensor Transpose(Operand x, const IntList& perm) {
  return internal::CatchOutOfMemory(
      [&] { return RunOp(internal::TransposeOp(), {&x, 1}, {perm}); });
}

Tensor Transpose(Operand x) {
  return internal::CatchOutOfMemory([&] {
    IntList reversed;
    for (int axis = x.tensor().rank() - 1; axis >= 0; --axis) reversed.push_back(axis);
    return Transpose(std::move(x), reversed);
  });
}

}  // namespace backtape
