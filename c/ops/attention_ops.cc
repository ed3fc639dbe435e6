#include "c/ops/attention_ops.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "c/core/status_macros.h"
#include "c/ops/plans/attention_attributes.h"
#include "c/ops/plans/shape_rules.h"
#include "c/ops/standard_ops.h"
#include "c/tensor/run_op.h"

namespace backtape {
namespace internal {
namespace {

absl::Status CheckAlignment(const AttentionAttributes& attributes, int64_t queries, int64_t keys) {
  const bool is_ambiguous = attributes.causal && queries > 0 && queries < keys;
  if (!is_ambiguous || attributes.causal_alignment != CausalAlignment::kUnspecified) {
    return absl::OkStatus();
  }
  return InvalidArgument("there are fewer queries (", queries, ") than keys (", keys,
                         "), so `causal` needs a `causal_alignment`: END if the queries are the "
                         "last positions, as with a cache of keys, or START if they are the first");
}

Shape WithSize(Shape shape, size_t axis, int64_t size) {
  shape[axis] = size;
  return shape;
}

absl::Status CheckMask(const ShapeCall& call, size_t position_axis) {
  if (call.input(3).dtype() != DType::kBool) BACKTAPE_RETURN_IF_ERROR(RequireSameDType(call, 0, 3));
  const Shape& query = call.input(0).shape();
  Shape scores = Sizes(query, 0, position_axis);
  scores.append(Sizes(query, position_axis + 1, query.size() - 1));
  scores.append({query[position_axis], call.input(1).shape()[position_axis]});
  if (BroadcastsTo(call.input(3).shape(), scores)) return absl::OkStatus();
  return InvalidArgument(call.Describe(3), " does not broadcast to the scores' shape ",
                         scores.ToString());
}

// Checks the arguments that both ops start with, and gives the shape of attention's result.
absl::StatusOr<Shape> CheckAttention(const ShapeCall& call) {
  const AttentionAttributes attributes(call.attributes());
  if (!std::isfinite(attributes.scale)) {
    return InvalidArgument("`scale` is ", attributes.scale, ", but must be finite");
  }
  const int inner_axes = attributes.positions_first ? 3 : 2;
  for (size_t i = 0; i < 3; ++i) {
    BACKTAPE_RETURN_IF_ERROR(RequireSameDType(call, 0, i));
    BACKTAPE_RETURN_IF_ERROR(RequireRankAtLeast(call, i, inner_axes));
  }
  const Shape& query = call.input(0).shape();
  const Shape& key = call.input(1).shape();
  const Shape& value = call.input(2).shape();
  const size_t position_axis = query.size() - inner_axes;
  if (key != WithSize(query, position_axis, key[key.size() - inner_axes])) {
    return InvalidArgument(call.Describe(0), " and ", call.Describe(1), " may differ only in axis ",
                           position_axis, ", which holds the positions");
  }
  if (value != WithSize(key, key.size() - 1, value.back())) {
    return InvalidArgument(call.Describe(1), " and ", call.Describe(2),
                           " may differ only in the last axis");
  }
  BACKTAPE_RETURN_IF_ERROR(CheckMask(call, position_axis));
  BACKTAPE_RETURN_IF_ERROR(CheckAlignment(attributes, query[position_axis], key[position_axis]));
  return WithSize(query, query.size() - 1, value.back());
}

absl::Status AttentionShape(const ShapeCall& call) {
  BACKTAPE_ASSIGN_OR_RETURN(const Shape result, CheckAttention(call));
  call.SetOutput(0, call.input(0).dtype(), result);
  return absl::OkStatus();
}

absl::Status AttentionGradShape(const ShapeCall& call) {
  BACKTAPE_ASSIGN_OR_RETURN(const Shape result, CheckAttention(call));
  BACKTAPE_RETURN_IF_ERROR(RequireSameDType(call, 0, 4));
  if (call.input(4).shape() != result) {
    return InvalidArgument(call.Describe(4), " must have the result's shape ", result.ToString());
  }
  for (size_t i = 0; i < 3; ++i) call.SetOutput(i, call.input(i).dtype(), call.input(i).shape());
  return absl::OkStatus();
}

// Puts the arguments that both ops have into `schema`.
const OpDef& DefineAttention(OpSchema schema) {
  InputDef mask = {
      .name = "mask",
      .dtypes = kFloatTypes | kBoolTypes,
      .summary = "Broadcasts to [..., queries, keys]; a float is added to the scores."};
  // Only a last input can be left out.
  if (schema.inputs.empty()) mask.default_value = true;
  schema.inputs.insert(
      schema.inputs.begin(),
      {{.name = "query",
        .dtypes = kFloatTypes,
        .summary = "The queries, as [..., queries, depth]."},
       {.name = "key", .dtypes = kFloatTypes, .summary = "The keys, as [..., keys, depth]."},
       {.name = "value",
        .dtypes = kFloatTypes,
        .summary = "The values, as [..., keys, any depth]."},
       mask});
  schema.attributes = AttentionAttributes::Schema();
  return DefineOp(std::move(schema));
}

const OpDef& AttentionOp() {
  static const OpDef& op = DefineAttention({
      .name = "ScaledDotProductAttention",
      .summary = "Softmax(scale * query key^T + mask) value. A bool `mask` hides keys where false.",
      .outputs = {"y"},
      .shape_rule = AttentionShape,
      .kinks = "A query that sees no key gives zeros, and passes on no gradient.",
      .linearity = LinearIn({"value"}),
  });
  return op;
}

const OpDef& AttentionGradOp() {
  static const OpDef& op = DefineAttention({
      .name = "ScaledDotProductAttentionGrad",
      .summary = "The gradients of ScaledDotProductAttention.",
      .inputs = {{.name = "dy",
                  .dtypes = kFloatTypes,
                  .summary = "The gradient of attention's result."}},
      .outputs = {"dquery", "dkey", "dvalue"},
      .shape_rule = AttentionGradShape,
      .linearity = LinearIn({"dy"}),
      .helper = true,
  });
  return op;
}

AttentionAttributes AttributesOf(const AttentionOptions& options, const Operand& query) {
  const int64_t depth = std::max<int64_t>(query.tensor().size(-1), 1);
  return {options.scale.value_or(1 / std::sqrt(static_cast<double>(depth))), options.causal,
          options.positions_first, options.causal_alignment};
}

Operand MaskOf(const AttentionOptions& options) {
  return options.mask.is_null() ? Operand(true) : Operand(options.mask);
}

}  // namespace

OpList AttentionOps() { return {&AttentionOp(), &AttentionGradOp()}; }

AttentionGradients ScaledDotProductAttentionGrad(Operand query, Operand key, Operand value,
                                                 Operand dy, const AttentionOptions& options) {
  const AttentionAttributes attributes = AttributesOf(options, query);
  Tensor outputs[3];
  // The outputs carry any error.
  RunOp(AttentionGradOp(),
        {std::move(query), std::move(key), std::move(value), MaskOf(options), std::move(dy)},
        attributes.Encode(), absl::MakeSpan(outputs))
      .IgnoreError();
  return {std::move(outputs[0]), std::move(outputs[1]), std::move(outputs[2])};
}

}  // namespace internal

Tensor ScaledDotProductAttention(Operand query, Operand key, Operand value,
                                 const AttentionOptions& options) {
  const internal::AttentionAttributes attributes = internal::AttributesOf(options, query);
  return RunOp(internal::AttentionOp(),
               {std::move(query), std::move(key), std::move(value), internal::MaskOf(options)},
               attributes.Encode());
}

}  // namespace backtape
