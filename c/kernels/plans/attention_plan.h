// The sizes and strides of a call of attention or of its backward op, for every device.

#ifndef BACKTAPE_C_KERNELS_PLANS_ATTENTION_PLAN_H_
#define BACKTAPE_C_KERNELS_PLANS_ATTENTION_PLAN_H_

#include <algorithm>
#include <cstdint>
#include <optional>

#include "absl/status/status.h"
#include "c/eager/kernel_registry.h"
#include "c/kernels/math/host_device.h"
#include "c/kernels/math/math.h"
#include "c/kernels/plans/strided_layout.h"

namespace backtape::internal {

struct AttentionMask {
  // What element `offset` adds to a score: -inf if it hides the key.
  template <typename T>
  BACKTAPE_HOST_DEVICE T BiasAt(int64_t offset) const {
    if (!is_bool) return static_cast<const T*>(data)[offset];
    return static_cast<const bool*>(data)[offset] ? 0 : -math::kInfinity<T>;
  }

  BACKTAPE_HOST_DEVICE int64_t RowOffset(int64_t head, int64_t query) const {
    int64_t offset = 0;
    heads.Locate(head, &offset);
    return offset + query * query_stride;
  }

  // Null if the mask is one true element on the host.
  const void* data;
  bool is_bool;
  int64_t query_stride, key_stride;
  StridedLayout<1> heads;
};

// The matrices of a tensor of [any, positions, inner, depth], of which each head has one.
struct HeadSpacing {
  int64_t RowStride(int64_t depth) const { return inner * depth; }
  int64_t Start(int64_t head, int64_t depth) const {
    return (head / inner * positions * inner + head % inner) * depth;
  }

  int64_t positions, inner;
};

// The queries are [outer, queries, inner, depth], and so hold a matrix for each of outer * inner
// heads. `inner` is 1 unless the positions come first. Head h uses the key head h / `group`.
struct AttentionPlan {
  int64_t heads() const { return outer * inner; }
  int64_t key_heads() const { return heads() / group; }

  // Of the tensors with a row for each query, and of those with one for each key.
  HeadSpacing per_query() const { return {queries, inner}; }
  HeadSpacing per_key() const { return {stored_keys, std::max<int64_t>(inner / group, 1)}; }

  // Where a query's weights start among all weights, and so in the draw of dropout.
  int64_t FirstWeight(int64_t head, int64_t query) const { return (head * queries + query) * keys; }

  // If so, every output is empty or zero.
  bool is_empty() const { return heads() == 0 || queries == 0 || keys == 0 || value_depth == 0; }

  bool is_causal() const { return last_key < keys - 1; }

  // Whether some rows may be padding, whose NaNs and infinities must not reach the others.
  bool may_have_padding() const { return mask.data != nullptr || last_key < 0; }

  // How many keys the queries before `end` have to look at. Where they see none it is still one, so
  // that no block of scores is empty.
  int64_t KeysBefore(int64_t end) const {
    return std::min(std::max<int64_t>(last_key + end, 1), keys);
  }

  int64_t outer, inner, group;
  int64_t queries, keys;
  // The first `keys` of these take part.
  int64_t stored_keys;
  int64_t depth, value_depth;
  double scale;
  // Query i sees the keys up to `last_key` + i. It may be negative, or past the last key.
  int64_t last_key;
  AttentionMask mask;
  // Unless this is 0, the call's last input is the key of a draw.
  double dropout = 0;
};

// `length` is that of a call of PrefixAttention, which `CheckPrefixLength` has accepted.
AttentionPlan PlanAttention(const KernelCall& call, std::optional<int64_t> length = std::nullopt);

// For KeyedDropoutAttention and its backward op.
AttentionPlan PlanDropoutAttention(const KernelCall& call);

absl::Status CheckPrefixLength(const KernelCall& call, int64_t length);

}  // namespace backtape::internal

#endif  // BACKTAPE_C_KERNELS_PLANS_ATTENTION_PLAN_H_
