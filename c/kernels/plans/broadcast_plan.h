// Where each element of a result lies in the inputs that broadcast to it, on any device.

#ifndef BACKTAPE_C_KERNELS_PLANS_BROADCAST_PLAN_H_
#define BACKTAPE_C_KERNELS_PLANS_BROADCAST_PLAN_H_

#include <cstdint>

#include "absl/types/span.h"
#include "c/core/shape.h"

namespace backtape::internal {

inline constexpr int kMaxBroadcastInputs = 3;

// The result's axes, innermost first, without those of size 1 and with neighbours merged wherever
// every input allows. Axes of size 1 then pad it to at least two: columns and rows.
struct BroadcastPlan {
  struct Axis {
    int64_t size;
    // In elements; 0 where an input repeats, and for inputs that are not there. An input's first
    // stride that is not 0 is 1.
    int64_t strides[kMaxBroadcastInputs];
  };

  // Each of `inputs` broadcasts to `result`, which is not empty.
  BroadcastPlan(const Shape& result, absl::Span<const Shape* const> inputs);

  int rank = 0;
  Axis axes[kMaxRank];
};

}  // namespace backtape::internal

#endif  // BACKTAPE_C_KERNELS_PLANS_BROADCAST_PLAN_H_
