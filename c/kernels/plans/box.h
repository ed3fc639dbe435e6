// The index routine of the ops that slice, pad, join, repeat and reverse: each of them moves the
// elements of one box onto another.

#ifndef BACKTAPE_C_KERNELS_PLANS_BOX_H_
#define BACKTAPE_C_KERNELS_PLANS_BOX_H_

#include <cstddef>
#include <cstdint>

#include "c/core/shape.h"

namespace backtape::internal {

// Some of an array's elements, seen as a tensor of `sizes`. It may have one axis more than a
// tensor.
struct Box {
  static constexpr int kMaxAxes = kMaxRank + 1;

  // All of a dense tensor.
  static Box Of(const Shape& shape);

  // Keeps `size` positions along `axis`, from `begin` on and `step` apart.
  Box& Narrow(size_t axis, int64_t begin, int64_t size, int64_t step = 1) {
    offset += begin * strides[axis];
    sizes[axis] = size;
    strides[axis] *= step;
    return *this;
  }

  Shape sizes;
  // In elements. A stride has either sign, or is 0 to repeat an element.
  IntList strides;
  int64_t offset = 0;
};

// Two boxes of the same sizes, which are not empty, with as few axes as their layouts allow. Axes
// are innermost first, and the first has strides of 1 even if that leaves it a size of 1.
struct MovePlan {
  struct Axis {
    int64_t size, from_stride, to_stride;
  };

  // Counts in units of which an element has `units_per_element`.
  MovePlan(const Box& from, const Box& to, int64_t units_per_element);

  // The greatest power of two, up to `limit`, that divides the first size and all other strides.
  int64_t WidestUnit(int64_t limit) const;

  // Counts in units that are `factor` times as wide, which `WidestUnit` must allow.
  void Widen(int64_t factor);

  int rank = 1;
  Axis axes[Box::kMaxAxes + 1];
};

}  // namespace backtape::internal

#endif  // BACKTAPE_C_KERNELS_PLANS_BOX_H_
