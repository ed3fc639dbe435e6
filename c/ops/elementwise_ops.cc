#include "c/ops/elementwise_ops.h"

#include <cstddef>
#include <utility>

#include "c/core/host_allocator.h"
#include "c/core/status_macros.h"
#include "c/ops/formula_ops.h"
#include "c/ops/plans/elementwise_attributes.h"
#include "c/ops/plans/shape_rules.h"
#include "c/ops/standard_ops.h"
#include "c/tensor/run_op.h"

namespace backtape {
namespace internal {
namespace {

absl::Status SelectShape(const ShapeCall& call) {
  BACKTAPE_RETURN_IF_ERROR(RequireSameDType(call, 1, 2));
  return BroadcastInputs(call, call.input(1).dtype());
}

const OpDef& SelectV2Op() {
  static const OpDef& op = DefineOp({
      .name = "SelectV2",
      .summary = "`t` where `condition` is true, and `e` elsewhere.",
      .inputs = {{.name = "condition",
                  .dtypes = kBoolTypes,
                  .summary = "Chooses for each element; all three inputs broadcast."},
                 {.name = "t",
                  .dtypes = kComputeTypes,
                  .summary = "The values where `condition` is true."},
                 {.name = "e",
                  .dtypes = kComputeTypes,
                  .summary = "The values where it is false, with the dtype of `t`."}},
      .outputs = {"output"},
      .shape_rule = SelectShape,
      .broadcasts = true,
      .kinks = "The element that is not chosen gets 0.",
      .linearity = LinearIn({"t", "e"}),
      .elementwise = true,
  });
  return op;
}

absl::Status AddNShape(const ShapeCall& call) {
  for (size_t i = 1; i < call.num_inputs(); ++i) {
    BACKTAPE_RETURN_IF_ERROR(RequireSameType(call, 0, i));
  }
  return SameAsFirstInput(call);
}

const OpDef& AddNOp() {
  static const OpDef& op = DefineOp({
      .name = "AddN",
      .summary = "The sum of tensors of the same shape.",
      .inputs = {{.name = "inputs",
                  .dtypes = kNumberTypes,
                  .is_list = true,
                  .summary = "Tensors of one dtype and one shape; they do not broadcast."}},
      .outputs = {"sum"},
      .shape_rule = AddNShape,
      .linearity = LinearIn({"inputs"}),
  });
  return op;
}

absl::Status CastShape(const ShapeCall& call) {
  const DType dtype = CastAttributes(call.attributes()).dtype;
  BACKTAPE_RETURN_IF_ERROR(RequireDTypeIn("DstT", dtype, kStoredTypes));
  call.SetOutput(0, dtype, call.input(0).shape());
  return absl::OkStatus();
}

const OpDef& CastOp() {
  static const OpDef& op = DefineOp({
      .name = "Cast",
      .summary =
          "`x` as another dtype; to an integer, floats truncate and saturate, and integers wrap.",
      .inputs = {{.name = "x", .dtypes = kStoredTypes, .summary = "A tensor of any shape."}},
      .attributes = CastAttributes::Schema(),
      .outputs = {"y"},
      .shape_rule = CastShape,
      .kinks = "Rounding is ignored, and nothing flows through an integer or a bool. Casting a "
               "watched tensor to float16 or bfloat16 is an error.",
      .linearity = LinearIn({"x"}),
      .elementwise = true,
      .identity = true,
  });
  return op;
}

absl::Status BiasAddShape(const ShapeCall& call) {
  BACKTAPE_RETURN_IF_ERROR(RequireSameDType(call, 0, 1));
  BACKTAPE_RETURN_IF_ERROR(RequireRankAtLeast(call, 0, 1));
  BACKTAPE_RETURN_IF_ERROR(RequireRank(call, 1, 1));
  if (call.input(0).shape().back() != call.input(1).shape()[0]) {
    return InvalidArgument(call.Describe(1), " must be as long as the last axis of ",
                           call.Describe(0));
  }
  return SameAsFirstInput(call);
}

const OpDef& BiasAddOp() {
  static const OpDef& op = DefineOp({
      .name = "BiasAdd",
      .summary = "`value` plus the vector `bias` along its last axis.",
      .inputs = {{.name = "value", .dtypes = kRealTypes, .summary = "Has rank 1 or more."},
                 {.name = "bias",
                  .dtypes = kRealTypes,
                  .summary = "A vector as long as the last axis of `value`."}},
      .outputs = {"output"},
      .shape_rule = BiasAddShape,
      .broadcasts = true,
      .linearity = LinearIn({"value", "bias"}),
  });
  return op;
}

}  // namespace

OpList ElementwiseOps() { return {&SelectV2Op(), &AddNOp(), &CastOp(), &BiasAddOp()}; }

}  // namespace internal

Tensor SelectV2(Operand condition, Operand t, Operand e) {
  return RunOp(internal::SelectV2Op(), {std::move(condition), std::move(t), std::move(e)});
}

Tensor AddN(absl::Span<const Tensor> inputs) {
  return internal::CatchOutOfMemory([&] {
    return RunOp(internal::AddNOp(), internal::PooledVector<Operand>(inputs.begin(), inputs.end()));
  });
}

Tensor Cast(Operand x, DType dtype) { return RunOp(internal::CastOp(), {&x, 1}, {dtype}); }

Tensor BiasAdd(Operand value, Operand bias) {
  return RunOp(internal::BiasAddOp(), {std::move(value), std::move(bias)});
}

}  // namespace backtape
