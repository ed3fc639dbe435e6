// One call of grid sampling or of one of its gradients, as its kernels see it.

#ifndef BACKTAPE_C_KERNELS_PLANS_GRID_PLAN_H_
#define BACKTAPE_C_KERNELS_PLANS_GRID_PLAN_H_

#include <cstdint>

#include "c/core/shape.h"
#include "c/eager/kernel_registry.h"
#include "c/kernels/math/host_device.h"
#include "c/ops/plans/resampling_modes.h"

namespace backtape::internal {

struct GridPlan {
  // The call's second input is the grid. `images` are those that are sampled, or scattered into.
  GridPlan(const KernelCall& call, const Shape& images);

  // The pixels that a point reads.
  BACKTAPE_HOST_DEVICE int taps() const { return 1 << (width_bits * axes); }

  // Whether this is the common case, bilinear sampling of images with no derivative taken.
  bool is_bilinear() const {
    return axes == 2 && options.interpolation == GridInterpolation::kLinear && orders[0] == 0 &&
           orders[1] == 0;
  }

  GridSampleOptions options;
  int64_t batch, channels;
  // Of one image.
  int64_t points, pixels = 1;
  int axes;
  // Along each axis, a point reads 2^width_bits pixels.
  int width_bits;
  // These go in the order of a point's coordinates, which starts with the last spatial axis. A
  // stride is in pixels, and an order says how often to differentiate by that coordinate.
  int32_t sizes[kMaxImageAxes] = {};
  int64_t strides[kMaxImageAxes] = {};
  int orders[kMaxImageAxes] = {};
};

}  // namespace backtape::internal

#endif  // BACKTAPE_C_KERNELS_PLANS_GRID_PLAN_H_
