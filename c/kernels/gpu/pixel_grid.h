// Numbers the pixels of a batch of images in row-major order.

#ifndef BACKTAPE_C_KERNELS_GPU_PIXEL_GRID_H_
#define BACKTAPE_C_KERNELS_GPU_PIXEL_GRID_H_

#include <cstdint>

#include "c/kernels/math/host_device.h"
#include "c/kernels/plans/strided_layout.h"
#include "c/kernels/portable/build.h"

namespace backtape::internal::BACKTAPE_BUILD {

struct Pixel {
  int64_t image, y, x;
};

class PixelGrid {
 public:
  PixelGrid(int64_t height, int64_t width) : height_(height), width_(width) {}

  BACKTAPE_HOST_DEVICE Pixel At(int64_t number) const {
    const Divisor::Result column = width_.Divide(number);
    const Divisor::Result row = height_.Divide(column.quotient);
    return {row.quotient, row.remainder, column.remainder};
  }

  // The pixel with the next number.
  BACKTAPE_HOST_DEVICE Pixel After(Pixel pixel) const {
    if (pixel.x + 1 < width_.value()) return {pixel.image, pixel.y, pixel.x + 1};
    if (pixel.y + 1 < height_.value()) return {pixel.image, pixel.y + 1, 0};
    return {pixel.image + 1, 0, 0};
  }

  BACKTAPE_HOST_DEVICE int64_t NumberOf(Pixel pixel) const {
    return (pixel.image * height_.value() + pixel.y) * width_.value() + pixel.x;
  }

 private:
  Divisor height_, width_;
};

}  // namespace backtape::internal::BACKTAPE_BUILD

#endif  // BACKTAPE_C_KERNELS_GPU_PIXEL_GRID_H_
