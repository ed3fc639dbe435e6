// Numbers the pixels of a batch of volumes in row-major order.

#ifndef BACKTAPE_C_KERNELS_GPU_PIXEL_GRID_H_
#define BACKTAPE_C_KERNELS_GPU_PIXEL_GRID_H_

#include <cstdint>

#include "c/kernels/math/host_device.h"
#include "c/kernels/plans/strided_layout.h"
#include "c/kernels/portable/build.h"
#include "c/ops/plans/sliding_window.h"

namespace backtape::internal::BACKTAPE_BUILD {

struct Pixel {
  int64_t image, z, y, x;
};

class PixelGrid {
 public:
  // The grid whose sizes are the `size` of `window`: that of its input, its output or its taps.
  PixelGrid(const SlidingWindow& window, int64_t WindowAxis::* size)
      : depth_(window.axes[0].*size), height_(window.axes[1].*size), width_(window.axes[2].*size) {}

  BACKTAPE_HOST_DEVICE Pixel At(int64_t number) const {
    const Divisor::Result column = width_.Divide(number);
    const Divisor::Result row = height_.Divide(column.quotient);
    if (depth_.value() == 1) return {row.quotient, 0, row.remainder, column.remainder};
    const Divisor::Result plane = depth_.Divide(row.quotient);
    return {plane.quotient, plane.remainder, row.remainder, column.remainder};
  }

  // The pixel with the next number.
  BACKTAPE_HOST_DEVICE Pixel After(Pixel pixel) const {
    if (pixel.x + 1 < width_.value()) return {pixel.image, pixel.z, pixel.y, pixel.x + 1};
    if (pixel.y + 1 < height_.value()) return {pixel.image, pixel.z, pixel.y + 1, 0};
    if (pixel.z + 1 < depth_.value()) return {pixel.image, pixel.z + 1, 0, 0};
    return {pixel.image + 1, 0, 0, 0};
  }

  BACKTAPE_HOST_DEVICE int64_t NumberOf(Pixel pixel) const {
    const int64_t plane = pixel.image * depth_.value() + pixel.z;
    return (plane * height_.value() + pixel.y) * width_.value() + pixel.x;
  }

 private:
  Divisor depth_, height_, width_;
};

}  // namespace backtape::internal::BACKTAPE_BUILD

#endif  // BACKTAPE_C_KERNELS_GPU_PIXEL_GRID_H_
