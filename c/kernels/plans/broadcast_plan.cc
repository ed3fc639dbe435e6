#include "c/kernels/plans/broadcast_plan.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>

namespace backtape::internal {
namespace {

// Whether, in every input, a step along `outer` is the same as running off the end of `inner`.
bool Continues(const BroadcastPlan::Axis& inner, const BroadcastPlan::Axis& outer) {
  for (int i = 0; i < kMaxBroadcastInputs; ++i) {
    if (outer.strides[i] != inner.strides[i] * inner.size) return false;
  }
  return true;
}

}  // namespace

BroadcastPlan::BroadcastPlan(const Shape& result, absl::Span<const Shape* const> inputs) {
  int64_t next_strides[kMaxBroadcastInputs];
  std::ranges::fill(next_strides, 1);
  for (size_t depth = 1; depth <= result.size(); ++depth) {
    Axis axis{.size = result[result.size() - depth]};
    if (axis.size == 1) continue;
    for (size_t i = 0; i < inputs.size(); ++i) {
      const Shape& shape = *inputs[i];
      if (depth > shape.size() || shape[shape.size() - depth] == 1) continue;
      axis.strides[i] = next_strides[i];
      next_strides[i] *= axis.size;
    }
    if (rank > 0 && Continues(axes[rank - 1], axis)) {
      axes[rank - 1].size *= axis.size;
    } else {
      axes[rank++] = axis;
    }
  }
  while (rank < 2) axes[rank++] = {.size = 1};
}

}  // namespace backtape::internal
