#include "c/kernels/plans/attention_plan.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "c/core/device.h"
#include "c/core/shape.h"
#include "c/core/status_macros.h"
#include "c/ops/plans/attention_attributes.h"

namespace backtape::internal {
namespace {

// `heads` is the shape of the scores without their last two axes.
AttentionMask PlanMask(const KernelCall& call, const Shape& heads) {
  const AbstractTensorHandle& input = call.input(3);
  AttentionMask mask = {.data = call.input_data<void>(3), .is_bool = input.dtype() == DType::kBool};
  if (mask.is_bool && input.num_elements() == 1 && &input.device() == &CpuDevice() &&
      *call.input_data<bool>(3)) {
    mask.data = nullptr;
  }
  // Gives the stride of each of the scores' axes in turn, from the last.
  auto next_stride = [&shape = input.shape(), axis = input.rank(), dense = int64_t{1}]() mutable {
    --axis;
    if (axis < 0 || shape[axis] == 1) return int64_t{0};
    const int64_t stride = dense;
    dense *= shape[axis];
    return stride;
  };
  mask.key_stride = next_stride();
  mask.query_stride = next_stride();
  for (size_t axis = heads.size(); axis-- > 0;) {
    mask.heads.axes[mask.heads.rank++] = {Divisor(heads[axis]), {next_stride()}};
  }
  if (heads.empty()) mask.heads.rank = 1;
  return mask;
}

// How many heads of queries share one of keys. At least 1.
int64_t GroupSize(const Shape& query, const Shape& key, bool positions_first) {
  if (query.size() == 2) return 1;
  const size_t head_axis = query.size() - (positions_first ? 2 : 3);
  return query[head_axis] == 0 ? 1 : query[head_axis] / key[head_axis];
}

}  // namespace

AttentionPlan PlanAttention(const KernelCall& call, std::optional<int64_t> length) {
  const AttentionAttributes attributes(call.attributes());
  const Shape& query = call.input(0).shape();
  const bool positions_first = attributes.positions_first;
  const size_t position_axis = PositionAxis(query.size(), positions_first);
  Shape heads = Sizes(query, 0, position_axis);
  const int64_t outer = NumElements(heads);
  if (positions_first) heads.push_back(query[position_axis + 1]);
  const int64_t queries = query[position_axis];
  const Shape& key = call.input(1).shape();
  const int64_t keys = length.value_or(key[position_axis]);
  const int64_t shift = attributes.causal_alignment == CausalAlignment::kEnd ? keys - queries : 0;
  return {.outer = outer,
          .inner = positions_first ? heads.back() : 1,
          .group = GroupSize(query, key, positions_first),
          .queries = queries,
          .keys = keys,
          .stored_keys = key[position_axis],
          .depth = query.back(),
          .value_depth = call.input(2).shape().back(),
          .scale = attributes.scale,
          .last_key = attributes.causal ? shift : keys,
          .mask = PlanMask(call, heads)};
}

AttentionPlan PlanDropoutAttention(const KernelCall& call) {
  AttentionPlan plan = PlanAttention(call);
  plan.dropout = DropoutAttentionAttributes(call.attributes()).rate;
  return plan;
}

absl::Status CheckPrefixLength(const KernelCall& call, int64_t length) {
  const Shape& key = call.input(1).shape();
  const Shape& mask = call.input(3).shape();
  const int64_t keys =
      key[PositionAxis(key.size(), AttentionAttributes(call.attributes()).positions_first)];
  if (length < 0 || length > keys) {
    return InvalidArgument("`length` is ", length, ", but must be from 0 to the ", keys, " keys");
  }
  if (mask.empty() || mask.back() == 1 || mask.back() >= length) return absl::OkStatus();
  return InvalidArgument("`mask` covers ", mask.back(), " keys, but there are ", length);
}

}  // namespace backtape::internal
