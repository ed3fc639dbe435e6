// The sizes and strides of a call of attention or of its backward op, for every device.

#ifndef BACKTAPE_C_KERNELS_PLANS_ATTENTION_PLAN_H_
#define BACKTAPE_C_KERNELS_PLANS_ATTENTION_PLAN_H_

#include <algorithm>
#include <cstdint>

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

// Each tensor is [outer, positions, inner, depth], and so holds a matrix for each of outer * inner
// heads. `inner` is 1 unless the positions come first.
struct AttentionPlan {
  int64_t heads() const { return outer * inner; }

  // If so, every output is empty or zero.
  bool is_empty() const { return heads() == 0 || queries == 0 || keys == 0 || value_depth == 0; }

  bool is_causal() const { return last_key < keys - 1; }

  // How many keys the queries before `end` have to look at. Where they see none it is still one, so
  // that no block of scores is empty.
  int64_t KeysBefore(int64_t end) const {
    return std::min(std::max<int64_t>(last_key + end, 1), keys);
  }

  int64_t outer, inner;
  int64_t queries, keys;
  int64_t depth, value_depth;
  double scale;
  // Query i sees the keys up to `last_key` + i. It may be negative, or past the last key.
  int64_t last_key;
  AttentionMask mask;
};

AttentionPlan PlanAttention(const KernelCall& call);

}  // namespace backtape::internal

#endif  // BACKTAPE_C_KERNELS_PLANS_ATTENTION_PLAN_H_
