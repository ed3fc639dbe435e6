#include "c/ops/transpose_ops.h"

#include <cstdint>
#include <utility>

#include "c/core/status_macros.h"
#include "c/ops/formula_ops.h"
#include "c/ops/plans/shape_rules.h"
#include "c/ops/plans/transpose_attributes.h"
#include "c/ops/standard_ops.h"
#include "c/tensor/run_op.h"

namespace backtape {
namespace internal {
namespace {

absl::Status TransposeShape(const ShapeCall& call) {
  const TransposeAttributes attributes(call.attributes());
  const IntList& perm = attributes.perm;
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
      .inputs = {{.name = "x",
                  .dtypes = kStoredTypes,
                  .summary = "Has as many axes as `perm` has entries."}},
      .attributes = TransposeAttributes::Schema(),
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
