// A permutation of axes, in as few axes as possible.

#ifndef BACKTAPE_C_KERNELS_PLANS_TRANSPOSE_PLAN_H_
#define BACKTAPE_C_KERNELS_PLANS_TRANSPOSE_PLAN_H_

#include <cstdint>

#include "c/core/shape.h"

namespace backtape::internal {

// The output's axes, outermost first. There is at least one, and one has an input stride of 1.
struct TransposePlan {
  int rank;
  int64_t sizes[kMaxRank];
  int64_t input_strides[kMaxRank];
};

// Drops axes of size 1, and merges those that stay neighbours. No size in `input` may be zero.
TransposePlan PlanTranspose(const Shape& input, const IntList& perm);

}  // namespace backtape::internal

#endif  // BACKTAPE_C_KERNELS_PLANS_TRANSPOSE_PLAN_H_
