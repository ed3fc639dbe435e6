#include "c/ops/attention_ops.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "absl/strings/str_cat.h"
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

// With `may_be_short`, the mask need not reach the last keys.
absl::Status CheckMask(const ShapeCall& call, size_t position_axis, bool may_be_short) {
  if (call.input(3).dtype() != DType::kBool) BACKTAPE_RETURN_IF_ERROR(RequireSameDType(call, 0, 3));
  const Shape& query = call.input(0).shape();
  const Shape& mask = call.input(3).shape();
  int64_t keys = call.input(1).shape()[position_axis];
  if (may_be_short && !mask.empty()) keys = std::min(keys, mask.back());
  Shape scores = Sizes(query, 0, position_axis);
  scores.append(Sizes(query, position_axis + 1, query.size() - 1));
  scores.append({query[position_axis], keys});
  if (BroadcastsTo(mask, scores)) return absl::OkStatus();
  return InvalidArgument(call.Describe(3), " does not broadcast to the scores' shape ",
                         scores.ToString());
}

absl::Status CheckKey(const ShapeCall& call, bool positions_first) {
  const Shape& query = call.input(0).shape();
  const Shape& key = call.input(1).shape();
  const size_t position_axis = PositionAxis(query.size(), positions_first);
  const bool has_heads = query.size() > 2;
  const size_t head_axis = positions_first ? position_axis + 1 : position_axis - 1;
  if (key.size() == query.size()) {
    Shape expected = WithSize(query, position_axis, key[position_axis]);
    if (has_heads && key[head_axis] > 0 && query[head_axis] % key[head_axis] == 0) {
      expected[head_axis] = key[head_axis];
    }
    if (key == expected) return absl::OkStatus();
  }
  return InvalidArgument(call.Describe(0), " and ", call.Describe(1), " may differ only in axis ",
                         position_axis, ", which holds the positions",
                         has_heads ? absl::StrCat(", and in axis ", head_axis,
                                                  ", where the key's heads must divide the query's")
                                   : "");
}

// Checks the arguments that all attention ops start with, and gives the shape of the result.
absl::StatusOr<Shape> CheckAttention(const ShapeCall& call, bool mask_may_be_short = false) {
  const AttentionAttributes attributes(call.attributes());
  if (!std::isfinite(attributes.scale)) {
    return InvalidArgument("`scale` is ", attributes.scale, ", but must be finite");
  }
  for (size_t i = 0; i < 3; ++i) {
    BACKTAPE_RETURN_IF_ERROR(RequireSameDType(call, 0, i));
    BACKTAPE_RETURN_IF_ERROR(RequireRankAtLeast(call, i, attributes.positions_first ? 3 : 2));
  }
  BACKTAPE_RETURN_IF_ERROR(CheckKey(call, attributes.positions_first));
  const Shape& query = call.input(0).shape();
  const Shape& key = call.input(1).shape();
  const Shape& value = call.input(2).shape();
  if (value != WithSize(key, key.size() - 1, value.back())) {
    return InvalidArgument(call.Describe(1), " and ", call.Describe(2),
                           " may differ only in the last axis");
  }
  const size_t position_axis = PositionAxis(query.size(), attributes.positions_first);
  BACKTAPE_RETURN_IF_ERROR(CheckMask(call, position_axis, mask_may_be_short));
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

// The shape rule of an op that also takes a rate, and the key of a draw as its last input.
template <absl::Status (*kPlainShape)(const ShapeCall&)>
absl::Status DropoutAttentionShape(const ShapeCall& call) {
  BACKTAPE_RETURN_IF_ERROR(RequireRank(call, call.num_inputs() - 1, 0));
  const double rate = DropoutAttentionAttributes(call.attributes()).rate;
  if (rate >= 0 && rate <= 1) return kPlainShape(call);
  return InvalidArgument("the dropout's `rate` is ", rate, ", but must be from 0 to 1");
}

absl::Status PrefixAttentionShape(const ShapeCall& call) {
  BACKTAPE_RETURN_IF_ERROR(RequireRank(call, 4, 0));
  BACKTAPE_ASSIGN_OR_RETURN(const Shape result, CheckAttention(call, /*mask_may_be_short=*/true));
  call.SetOutput(0, call.input(0).dtype(), result);
  return absl::OkStatus();
}

absl::Status WriteToCacheShape(const ShapeCall& call) {
  BACKTAPE_RETURN_IF_ERROR(RequireSameDType(call, 0, 1));
  BACKTAPE_RETURN_IF_ERROR(RequireRankAtLeast(call, 0, 2));
  BACKTAPE_RETURN_IF_ERROR(RequireRank(call, 2, 0));
  const Shape& cache = call.input(0).shape();
  const Shape& rows = call.input(1).shape();
  const size_t axis = cache.size() - 2;
  if (rows.size() == cache.size() && cache == WithSize(rows, axis, cache[axis])) {
    return absl::OkStatus();
  }
  return InvalidArgument(call.Describe(0), " and ", call.Describe(1), " may differ only in axis ",
                         axis, ", which holds the positions");
}

absl::Status CheckRotaryPositions(const ShapeCall& call, size_t position_axis) {
  const Shape& x = call.input(0).shape();
  const Shape& positions = call.input(1).shape();
  if (positions.empty()) return absl::OkStatus();
  const Shape batch = Sizes(positions, 0, positions.size() - 1);
  if (positions.back() == x[position_axis] && batch.size() <= position_axis &&
      (NumElements(batch) == 1 || batch == Sizes(x, 0, batch.size()))) {
    return absl::OkStatus();
  }
  return InvalidArgument(call.Describe(1), " must be a scalar, or have the ", x[position_axis],
                         " positions of ", call.Describe(0), " after any of its first axes");
}

absl::Status RotaryEmbeddingShape(const ShapeCall& call) {
  const RotaryAttributes attributes(call.attributes());
  if (!std::isfinite(attributes.base) || attributes.base <= 0) {
    return InvalidArgument("`base` is ", attributes.base, ", but must be positive and finite");
  }
  BACKTAPE_RETURN_IF_ERROR(RequireRankAtLeast(call, 0, attributes.positions_first ? 3 : 2));
  const Shape& x = call.input(0).shape();
  const Shape& factors = call.input(2).shape();
  const int64_t width = attributes.WidthFor(x, factors);
  if (width < 0 || width > x.back() || width % 2 != 0) {
    return InvalidArgument("the `width` that turns is ", width,
                           ", but must be even, and from 0 to the last size of ", call.Describe(0));
  }
  if (!factors.empty() && factors != Shape{width / 2}) {
    return InvalidArgument(call.Describe(2), " must be a scalar, or have a frequency for each of ",
                           width / 2, " pairs");
  }
  BACKTAPE_RETURN_IF_ERROR(
      CheckRotaryPositions(call, PositionAxis(x.size(), attributes.positions_first)));
  return SameAsFirstInput(call);
}

InputDef UpstreamInput() {
  return {.name = "dy", .dtypes = kFloatTypes, .summary = "The gradient of attention's result."};
}

InputDef Int64Input(const char* name, const char* summary) {
  return {.name = name, .dtypes = {DType::kInt64}, .summary = summary};
}

InputDef DropoutKeyInput() {
  return Int64Input("dropout_key", "A scalar, as NextRandomKey gives.");
}

// Puts the arguments that all attention ops have into `schema`.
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
       {.name = "key",
        .dtypes = kFloatTypes,
        .summary = "The keys, as [..., keys, depth]. Their heads divide the queries'."},
       {.name = "value",
        .dtypes = kFloatTypes,
        .summary = "The values, as [..., keys, any depth]."},
       mask});
  if (schema.attributes.empty()) schema.attributes = AttentionAttributes::Schema();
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
      .inputs = {UpstreamInput()},
      .outputs = {"dquery", "dkey", "dvalue"},
      .shape_rule = AttentionGradShape,
      .linearity = LinearIn({"dy"}),
      .helper = true,
  });
  return op;
}

const OpDef& DropoutAttentionOp() {
  static const OpDef& op = DefineAttention({
      .name = "KeyedDropoutAttention",
      .summary = "ScaledDotProductAttention with KeyedDropout of its [..., queries, keys] weights.",
      .inputs = {DropoutKeyInput()},
      .attributes = DropoutAttentionAttributes::Schema(),
      .outputs = {"y"},
      .shape_rule = DropoutAttentionShape<AttentionShape>,
      .kinks = AttentionOp().schema().kinks,
      .linearity = LinearIn({"value"}),
  });
  return op;
}

const OpDef& DropoutAttentionGradOp() {
  static const OpDef& op = DefineAttention({
      .name = "KeyedDropoutAttentionGrad",
      .summary = "The gradients of KeyedDropoutAttention.",
      .inputs = {UpstreamInput(), DropoutKeyInput()},
      .attributes = DropoutAttentionAttributes::Schema(),
      .outputs = {"dquery", "dkey", "dvalue"},
      .shape_rule = DropoutAttentionShape<AttentionGradShape>,
      .linearity = LinearIn({"dy"}),
      .helper = true,
  });
  return op;
}

const OpDef& PrefixAttentionOp() {
  static const OpDef& op = DefineAttention({
      .name = "PrefixAttention",
      .summary = "ScaledDotProductAttention to the first `length` keys, where `mask` may end too.",
      .inputs = {Int64Input("length", "A scalar. If it is on a GPU, the op waits for it.")},
      .outputs = {"y"},
      .shape_rule = PrefixAttentionShape,
      .kinks = AttentionOp().schema().kinks,
      .linearity = LinearIn({"value"}),
  });
  return op;
}

const OpDef& WriteToCacheOp() {
  static const OpDef& op = DefineOp({
      .name = "WriteToCache",
      .summary = "Replaces the rows of a variable's matrices from `start` on, in place.",
      .inputs = {{.name = "cache",
                  .dtypes = kFloatTypes,
                  .kind = InputKind::kUpdatedVariable,
                  .summary = "The variable, as [..., capacity, depth]."},
                 {.name = "rows",
                  .dtypes = kFloatTypes,
                  .summary = "The new rows, as [..., positions, depth]. They must fit."},
                 Int64Input("start", "A scalar. If it is on a GPU, the op waits for it.")},
      .shape_rule = WriteToCacheShape,
      .stateful = true,
  });
  return op;
}

const OpDef& RotaryEmbeddingOp() {
  static const OpDef& op = DefineOp({
      .name = "RotaryEmbedding",
      .summary = "Turns pair i of the features by position * factors[i] * base^(-2i / width).",
      .inputs = {{.name = "x", .dtypes = kFloatTypes, .summary = "[..., positions, depth]."},
                 {.name = "positions",
                  .dtypes = kIndexTypes,
                  .summary = "The first as a scalar, or all, after any of the first axes of `x`."},
                 {.name = "factors",
                  .dtypes = kFloatTypes,
                  .summary = "A scalar, or one for each pair. Its dtype may differ from `x`'s.",
                  .default_value = 1.0}},
      .attributes = RotaryAttributes::Schema(),
      .outputs = {"y"},
      .shape_rule = RotaryEmbeddingShape,
      .linearity = LinearIn({"x"}),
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

OpList AttentionOps() {
  return {
      &AttentionOp(),       &AttentionGradOp(), &DropoutAttentionOp(), &DropoutAttentionGradOp(),
      &PrefixAttentionOp(), &WriteToCacheOp(),  &RotaryEmbeddingOp()};
}

AttentionGradients ScaledDotProductAttentionGrad(Operand query, Operand key, Operand value,
                                                 Operand dy, const AttentionOptions& options,
                                                 const Tensor& dropout_key) {
  const AttentionAttributes attributes = AttributesOf(options, query);
  const Operand inputs[] = {std::move(query), std::move(key), std::move(value),
                            MaskOf(options),  std::move(dy),  dropout_key};
  Tensor outputs[3];
  // The outputs carry any error.
  (dropout_key.is_null()
       ? RunOp(AttentionGradOp(), {inputs, 5}, attributes.Encode(), absl::MakeSpan(outputs))
       : RunOp(DropoutAttentionGradOp(), inputs,
               DropoutAttentionAttributes(attributes, options.dropout).Encode(),
               absl::MakeSpan(outputs)))
      .IgnoreError();
  return {std::move(outputs[0]), std::move(outputs[1]), std::move(outputs[2])};
}

Tensor PrefixAttention(Operand query, Operand key, Operand value, Operand length,
                       const AttentionOptions& options) {
  const AttentionAttributes attributes = AttributesOf(options, query);
  return RunOp(
      PrefixAttentionOp(),
      {std::move(query), std::move(key), std::move(value), MaskOf(options), std::move(length)},
      attributes.Encode());
}

absl::Status WriteToCache(const Tensor& cache, Operand rows, Operand start) {
  return RunOp(WriteToCacheOp(), {cache, std::move(rows), std::move(start)}, {}, {});
}

Tensor RunRotaryEmbedding(Operand x, Operand positions, Operand factors,
                          const RotaryAttributes& attributes) {
  return RunOp(RotaryEmbeddingOp(), {std::move(x), std::move(positions), std::move(factors)},
               attributes.Encode());
}

}  // namespace internal

Tensor ScaledDotProductAttention(Operand query, Operand key, Operand value,
                                 const AttentionOptions& options) {
  const internal::AttentionAttributes attributes = internal::AttributesOf(options, query);
  if (options.dropout == 0) {
    return RunOp(internal::AttentionOp(),
                 {std::move(query), std::move(key), std::move(value), internal::MaskOf(options)},
                 attributes.Encode());
  }
  return RunOp(internal::DropoutAttentionOp(),
               {std::move(query), std::move(key), std::move(value), internal::MaskOf(options),
                internal::NextKeyOf(options.generator)},
               internal::DropoutAttentionAttributes(attributes, options.dropout).Encode());
}

Tensor RotaryEmbedding(Operand x, Operand positions, const RotaryOptions& options) {
  const bool has_frequencies = !options.frequencies.is_null();
  return internal::RunRotaryEmbedding(
      std::move(x), std::move(positions),
      has_frequencies ? Operand(options.frequencies) : Operand(1.0),
      {has_frequencies ? 1 : options.base,
       options.width.value_or(internal::RotaryAttributes::kNaturalWidth), options.interleaved,
       options.positions_first});
}

}  // namespace backtape
