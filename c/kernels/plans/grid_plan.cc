#include "c/kernels/plans/grid_plan.h"

#include <algorithm>
#include <cstdint>

#include "c/ops/plans/image_attributes.h"

namespace backtape::internal {

GridPlan::GridPlan(const KernelCall& call, const Shape& images)
    : options(GridSampleAttributes(call.attributes()).options),
      batch(images[0]),
      channels(images.back()),
      points(NumElements(Sizes(call.input(1).shape(), 1, call.input(1).rank() - 1))),
      axes(static_cast<int>(images.size()) - 2),
      width_bits(options.interpolation == GridInterpolation::kCubic    ? 2
                 : options.interpolation == GridInterpolation::kLinear ? 1
                                                                       : 0) {
  const IntList given = GridSampleAttributes::OrdersOf(call.attributes(), axes);
  for (int axis = 0; axis < axes; ++axis) {
    sizes[axis] = static_cast<int32_t>(images[axes - axis]);
    strides[axis] = pixels;
    pixels *= sizes[axis];
    orders[axis] = static_cast<int>(std::min(given[axis], kVanishingGridOrder));
  }
}

}  // namespace backtape::internal
