// Makes the `StridedLayout` with which a kernel's body finds its elements in several tensors.

#ifndef BACKTAPE_C_KERNELS_PLANS_MERGED_LAYOUT_H_
#define BACKTAPE_C_KERNELS_PLANS_MERGED_LAYOUT_H_

#include <cstddef>
#include <cstdint>

#include "c/core/shape.h"
#include "c/kernels/plans/strided_layout.h"

namespace backtape::internal {

// The strides of a dense tensor that is broadcast to `rank` axes: 0 along those of size 1.
inline IntList StretchedStrides(const Shape& shape, size_t rank) {
  IntList strides;
  strides.resize(rank, 0);
  int64_t stride = 1;
  for (size_t depth = 1; depth <= shape.size(); ++depth) {
    const int64_t size = shape[shape.size() - depth];
    if (size != 1) strides[rank - depth] = stride;
    stride *= size;
  }
  return strides;
}

// For a shape that is not empty, and each tensor's stride along each of its axes. Axes of size 1
// are left out, and neighbours are merged where all the strides allow.
template <int kCount>
StridedLayout<kCount> MergedLayout(const Shape& shape, const IntList (&strides)[kCount]) {
  StridedLayout<kCount> layout = {};
  for (size_t axis = shape.size(); axis-- > 0;) {
    if (shape[axis] == 1) continue;
    auto& last = layout.axes[layout.rank > 0 ? layout.rank - 1 : 0];
    bool continues = layout.rank > 0;
    for (int k = 0; k < kCount; ++k) {
      continues = continues && strides[k][axis] == last.strides[k] * last.size.value();
    }
    if (continues) {
      last.size = Divisor(last.size.value() * shape[axis]);
      continue;
    }
    auto& next = layout.axes[layout.rank++];
    next.size = Divisor(shape[axis]);
    for (int k = 0; k < kCount; ++k) next.strides[k] = strides[k][axis];
  }
  if (layout.rank == 0) layout.rank = 1;
  return layout;
}

}  // namespace backtape::internal

#endif  // BACKTAPE_C_KERNELS_PLANS_MERGED_LAYOUT_H_
