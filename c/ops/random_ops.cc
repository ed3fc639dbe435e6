#include "c/ops/random_ops.h"

#include <utility>

#include "c/core/status_macros.h"
#include "c/ops/plans/random_attributes.h"
#include "c/ops/plans/shape_rules.h"
#include "c/ops/standard_ops.h"
#include "c/tensor/run_op.h"

namespace backtape::internal {
namespace {

absl::Status NextKeyShape(const ShapeCall& call) {
  if (call.input(0).shape() != Shape{2}) {
    return InvalidArgument(call.Describe(0), " must hold a seed and a counter");
  }
  call.SetOutput(0, DType::kInt64, {});
  return absl::OkStatus();
}

const OpDef& NextRandomKeyOp() {
  static const OpDef& op = DefineOp({
      .name = "NextRandomKey",
      .summary = "A key made from the seed and the counter in `state`; the counter then goes up.",
      .inputs = {{.name = "state",
                  .dtypes = {DType::kInt64},
                  .kind = InputKind::kUpdatedVariable,
                  .summary = "Two elements: the seed, and the number of draws so far."}},
      .outputs = {"key"},
      .shape_rule = NextKeyShape,
      .stateful = true,
  });
  return op;
}

InputDef KeyInput() {
  return {.name = "key", .dtypes = {DType::kInt64}, .summary = "A scalar, as NextRandomKey gives."};
}

absl::Status DrawShape(const ShapeCall& call) {
  BACKTAPE_RETURN_IF_ERROR(RequireRank(call, 0, 0));
  const DType dtype = DrawAttributes(call.attributes()).dtype;
  BACKTAPE_RETURN_IF_ERROR(RequireDTypeIn("dtype", dtype, kFloatTypes));
  call.SetOutput(0, dtype, DrawAttributes::ShapeOf(call.attributes()));
  return absl::OkStatus();
}

const OpDef& DefineDraw(const char* name, const char* summary) {
  return DefineOp({.name = name,
                   .summary = summary,
                   .inputs = {KeyInput()},
                   .attributes = DrawAttributes::Schema(),
                   .outputs = {"output"},
                   .shape_rule = DrawShape,
                   .creates = true});
}

const OpDef& KeyedRandomUniformOp() {
  static const OpDef& op =
      DefineDraw("KeyedRandomUniform", "Uniform numbers in [0, 1) that depend only on `key`.");
  return op;
}

const OpDef& KeyedRandomNormalOp() {
  static const OpDef& op =
      DefineDraw("KeyedRandomNormal", "Standard normal numbers that depend only on `key`.");
  return op;
}

absl::Status DropoutShape(const ShapeCall& call) {
  BACKTAPE_RETURN_IF_ERROR(RequireRank(call, 1, 0));
  const double rate = DropoutAttributes(call.attributes()).rate;
  if (rate >= 0 && rate <= 1) return SameAsFirstInput(call);
  return InvalidArgument("`rate` is ", rate, ", but must be from 0 to 1");
}

const OpDef& KeyedDropoutOp() {
  static const OpDef& op = DefineOp({
      .name = "KeyedDropout",
      .summary = "0 where the uniform float32 draw of `key` is below `rate`, else x / (1 - rate).",
      .inputs = {{.name = "x",
                  .dtypes = kFloatTypes,
                  .summary = "The elements to drop or to scale up, of any shape."},
                 KeyInput()},
      .attributes = DropoutAttributes::Schema(),
      .outputs = {"y"},
      .shape_rule = DropoutShape,
      .linearity = LinearIn({"x"}),
  });
  return op;
}

}  // namespace

OpList RandomOps() {
  return {&NextRandomKeyOp(), &KeyedRandomUniformOp(), &KeyedRandomNormalOp(), &KeyedDropoutOp()};
}

Tensor NextRandomKey(const Tensor& state) { return RunOp(NextRandomKeyOp(), {state}); }

Tensor KeyedRandomUniform(Operand key, const Shape& shape, DType dtype) {
  return CatchOutOfMemory([&] { return RunOp(KeyedRandomUniformOp(), {&key, 1}, {shape, dtype}); });
}

Tensor KeyedRandomNormal(Operand key, const Shape& shape, DType dtype) {
  return CatchOutOfMemory([&] { return RunOp(KeyedRandomNormalOp(), {&key, 1}, {shape, dtype}); });
}

Tensor KeyedDropout(Operand x, Operand key, double rate) {
  return RunOp(KeyedDropoutOp(), {std::move(x), std::move(key)}, {rate});
}

}  // namespace backtape::internal
