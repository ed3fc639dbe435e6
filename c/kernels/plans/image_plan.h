// One call of a projective transform or of its adjoint, as its kernels see it.

#ifndef BACKTAPE_C_KERNELS_PLANS_IMAGE_PLAN_H_
#define BACKTAPE_C_KERNELS_PLANS_IMAGE_PLAN_H_

#include <cstdint>

#include "c/kernels/math/host_device.h"
#include "c/ops/plans/image_modes.h"

namespace backtape {

class KernelCall;

namespace internal {

struct ImageWarp {
  static ImageWarp OfSampling(const KernelCall& call);
  static ImageWarp OfScattering(const KernelCall& call);

  BACKTAPE_HOST_DEVICE int64_t image_pixels() const { return height * width; }
  BACKTAPE_HOST_DEVICE int64_t output_pixels() const { return output_height * output_width; }

  // The eight coefficients of an image. `Coordinate` is double if `has_wide_transforms`, else
  // float.
  template <typename Coordinate>
  BACKTAPE_HOST_DEVICE const Coordinate* TransformOf(int64_t image) const {
    return static_cast<const Coordinate*>(transforms) + (shares_transform ? 0 : 8 * image);
  }

  // Of the images that are sampled, or scattered into. Each side is at most 2^24.
  int64_t batch, height, width, channels;
  int64_t output_height, output_width;
  ImageSampling sampling;
  const void* transforms;
  bool has_wide_transforms;
  bool shares_transform;
};

}  // namespace internal
}  // namespace backtape

#endif  // BACKTAPE_C_KERNELS_PLANS_IMAGE_PLAN_H_
