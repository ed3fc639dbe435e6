#include "c/ops/sort_ops.h"

#include <cstdint>
#include <limits>
#include <utility>

#include "c/core/status_macros.h"
#include "c/ops/formula_ops.h"
#include "c/ops/plans/shape_rules.h"
#include "c/ops/plans/sort_attributes.h"
#include "c/ops/standard_ops.h"
#include "c/tensor/run_op.h"

namespace backtape {
namespace internal {
namespace {

absl::Status TopKShape(const ShapeCall& call) {
  const TopKAttributes attributes(call.attributes());
  BACKTAPE_RETURN_IF_ERROR(RequireRankAtLeast(call, 0, 1));
  const int64_t k = attributes.k;
  const DType index_type = attributes.index_type;
  BACKTAPE_RETURN_IF_ERROR(RequireDTypeIn("index_type", index_type, kIndexTypes));
  Shape shape = call.input(0).shape();
  if (k < 0 || k > shape.back()) {
    return InvalidArgument("`k` ", k, " must be from 0 to the size of the last axis of ",
                           call.Describe(0));
  }
  if (index_type == DType::kInt32 && shape.back() - 1 > std::numeric_limits<int32_t>::max()) {
    return InvalidArgument("`index_type` int32 cannot hold the positions in ", call.Describe(0));
  }
  shape[shape.size() - 1] = k;
  call.SetOutput(0, call.input(0).dtype(), shape);
  call.SetOutput(1, index_type, shape);
  return absl::OkStatus();
}

const OpDef& TopKV2Op() {
  static const OpDef& op = DefineOp({
      .name = "TopKV2",
      .summary = "The `k` greatest along the last axis, NaN first; sorted even if not `sorted`.",
      .inputs = {{.name = "input",
                  .dtypes = kRealTypes,
                  .summary = "Has rank 1 or more; each row along the last axis is searched."}},
      .attributes = TopKAttributes::Schema(),
      .outputs = {"values", "indices"},
      .shape_rule = TopKShape,
      .kinks = "Of equal elements the earlier ones are chosen, and only those get a gradient.",
  });
  return op;
}

}  // namespace

OpList SortOps() { return {&TopKV2Op()}; }

}  // namespace internal

TopKResult TopKV2(Operand input, int64_t k, DType index_type) {
  Tensor outputs[2];
  // The outputs carry any error.
  RunOp(internal::TopKV2Op(), {&input, 1}, {k, true, index_type}, absl::MakeSpan(outputs))
      .IgnoreError();
  return {std::move(outputs[0]), std::move(outputs[1])};
}

}  // namespace backtape
