// How a projective transform reads an image. Ops, gradients and kernels share this. The SIMD
// variants include it too, so it must bring no static initialiser.

#ifndef BACKTAPE_C_OPS_PLANS_IMAGE_MODES_H_
#define BACKTAPE_C_OPS_PLANS_IMAGE_MODES_H_

#include <cstdint>

namespace backtape {

// kNearest rounds halves away from zero. kBilinear weighs the four surrounding pixels.
enum class Interpolation : uint8_t { kNearest, kBilinear };

// What lies outside an image: the fill value, the nearest edge, mirror images, or TensorFlow's
// wrapping, which is not periodic.
enum class FillMode : uint8_t { kConstant, kNearest, kReflect, kWrap };

namespace internal {

struct ImageSampling {
  Interpolation interpolation;
  FillMode fill_mode;
  // Whether to read not the image but its derivative by the input's x, by its y, or by both. A
  // bilinear surface has no others.
  bool by_x = false;
  bool by_y = false;
};

}  // namespace internal
}  // namespace backtape

#endif  // BACKTAPE_C_OPS_PLANS_IMAGE_MODES_H_
