#include "c/kernels/plans/box.h"

#include <cstddef>
#include <cstdint>

namespace backtape::internal {

Box Box::Of(const Shape& shape) {
  Box box = {.sizes = shape, .strides = shape};
  int64_t stride = 1;
  for (size_t axis = shape.size(); axis-- > 0;) {
    box.strides[axis] = stride;
    stride *= shape[axis];
  }
  return box;
}

MovePlan::MovePlan(const Box& from, const Box& to, int64_t units_per_element) : axes{} {
  axes[0] = {units_per_element, 1, 1};
  for (size_t i = to.sizes.size(); i-- > 0;) {
    if (to.sizes[i] == 1) continue;
    const Axis next = {to.sizes[i], from.strides[i] * units_per_element,
                       to.strides[i] * units_per_element};
    Axis& last = axes[rank - 1];
    if (next.from_stride == last.size * last.from_stride &&
        next.to_stride == last.size * last.to_stride) {
      last.size *= next.size;
    } else {
      axes[rank++] = next;
    }
  }
}

int64_t MovePlan::WidestUnit(int64_t limit) const {
  int64_t bits = limit | axes[0].size;
  for (int i = 1; i < rank; ++i) bits |= axes[i].from_stride | axes[i].to_stride;
  return bits & -bits;
}

void MovePlan::Widen(int64_t factor) {
  axes[0].size /= factor;
  for (int i = 1; i < rank; ++i) {
    axes[i].from_stride /= factor;
    axes[i].to_stride /= factor;
  }
}

}  // namespace backtape::internal
