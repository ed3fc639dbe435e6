#include "c/ops/attention_ops.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <optional>
#include <utility>

#include "c/core/status_macros.h"
#include "c/ops/plans/shape_rules.h"
#include "c/ops/standard_ops.h"
#include "c/tensor/run_op.h"

namespace backtape {
namespace internal {
namespace {

// In the order of the enumeration.
constexpr const char* kAlignmentNames[] = {"", "START", "END"};

const char* NameOf(CausalAlignment alignment) {
  const auto number = static_cast<size_t>(alignment);
  return number < std::size(kAlignmentNames) ? kAlignmentNames[number] : "(out of range)";
}

absl::Status CheckAlignment(const ShapeCall& call, int64_t queries, int64_t keys) {
  const std::optional<CausalAlignment> alignment = CausalAlignmentOf(call.attribute(3));
  if (!alignment) {
    return InvalidArgument("`causal_alignment` is ", call.attribute(3).ToString(),
                           ", but must be START or END");
  }
  const bool is_ambiguous = call.attribute(1).AsBool() && queries > 0 && queries < keys;
  if (!is_ambiguous || *alignment != CausalAlignment::kUnspecified) return absl::OkStatus();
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
  const double scale = call.attribute(0).AsFloat();
  if (!std::isfinite(scale)) return InvalidArgument("`scale` is ", scale, ", but must be finite");
  const int inner_axes = call.attribute(2).AsBool() ? 3 : 2;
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
  BACKTAPE_RETURN_IF_ERROR(CheckAlignment(call, query[position_axis], key[position_axis]));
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
  schema.inputs.insert(schema.inputs.begin(), {{"query", kFloatTypes},
                                               {"key", kFloatTypes},
                                               {"value", kFloatTypes},
                                               {"mask", kFloatTypes | kBoolTypes}});
  schema.attributes = {{"scale", AttributeKind::kFloat},
                       {"causal", false},
                       {"positions_first", false},
                       {"causal_alignment", ""}};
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
      .inputs = {{"dy", kFloatTypes}},
      .outputs = {"dquery", "dkey", "dvalue"},
      .shape_rule = AttentionGradShape,
      .linearity = LinearIn({"dy"}),
  });
  return op;
}

double ScaleOf(const AttentionOptions& options, const Operand& query) {
  const int64_t depth = std::max<int64_t>(query.tensor().size(-1), 1);
  return options.scale.value_or(1 / std::sqrt(static_cast<double>(depth)));
}

Operand MaskOf(const AttentionOptions& options) {
  return options.mask.is_null() ? Operand(true) : Operand(options.mask);
}

}  // namespace

OpList AttentionOps() { return {&AttentionOp(), &AttentionGradOp()}; }

std::optional<CausalAlignment> CausalAlignmentOf(const Attribute& name) {
  const auto* const found = std::ranges::find(kAlignmentNames, name.AsString());
  if (found == std::end(kAlignmentNames)) return std::nullopt;
  return static_cast<CausalAlignment>(found - std::begin(kAlignmentNames));
}

AttentionGradients ScaledDotProductAttentionGrad(Operand query, Operand key, Operand value,
                                                 Operand dy, const AttentionOptions& options) {
  const double scale = ScaleOf(options, query);
  Tensor outputs[3];
  // The outputs carry any error.
  RunOp(AttentionGradOp(),
        {std::move(query), std::move(key), std::move(value), MaskOf(options), std::move(dy)},
        {scale, options.causal, options.positions_first, NameOf(options.causal_alignment)},
        absl::MakeSpan(outputs))
      .IgnoreError();
  return {std::move(outputs[0]), std::move(outputs[1]), std::move(outputs[2])};
}

}  // namespace internal

Tensor ScaledDotProductAttention(Operand query, Operand key, Operand value,
                                 const AttentionOptions& options) {
  const double scale = internal::ScaleOf(options, query);
  return RunOp(
      internal::AttentionOp(),
      {std::move(query), std::move(key), std::move(value), internal::MaskOf(options)},
      {scale, options.causal, options.positions_first, internal::NameOf(options.causal_alignment)});
}

}  // namespace backtape
