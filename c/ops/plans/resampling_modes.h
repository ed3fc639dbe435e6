// The options of resizing and of grid sampling, which ops, gradients and kernels share.

#ifndef BACKTAPE_C_OPS_PLANS_RESAMPLING_MODES_H_
#define BACKTAPE_C_OPS_PLANS_RESAMPLING_MODES_H_

#include <cstdint>

namespace backtape {

enum class ResizeMethod : uint8_t {
  kNearest,
  // Bilinear for images, and trilinear for volumes.
  kLinear,
  // TensorFlow's and Pillow's cubic, whose coefficient is -0.5. Pixels that would lie outside the
  // image are left out, and the other weights are scaled to a sum of 1.
  kCubic,
  // PyTorch's and OpenCV's cubic, whose coefficient is -0.75, and which repeats the edges. With
  // `antialias` it is kCubic, as it is in PyTorch.
  kPyTorchCubic,
};

// What coincides in an image and its resized copy.
enum class PixelAlignment : uint8_t {
  // The outer edges.
  kEdges,
  // The centres of the first pixels, and those of the last.
  kCorners,
  // The centres of the first pixels. PyTorch's "nearest" has this.
  kFirst,
};

struct Resampling {
  ResizeMethod method = ResizeMethod::kLinear;
  PixelAlignment alignment = PixelAlignment::kEdges;
  // Widens the filter along each axis that shrinks, so that every pixel counts. kNearest has no
  // filter.
  bool antialias = false;
  // How many new pixels an old one spans, as PyTorch's `scale_factor` says. With 0 it is the ratio
  // of the sizes. The width is the last spatial axis. kCorners excludes these.
  double depth_scale = 0;
  double height_scale = 0;
  double width_scale = 0;
};

// kNearest rounds halves to the even pixel. kCubic has the coefficient -0.75.
enum class GridInterpolation : uint8_t { kNearest, kLinear, kCubic };

// What lies outside an image: zeros, the nearest edge, or images mirrored at -1 and 1.
enum class GridPadding : uint8_t { kZeros, kBorder, kReflection };

struct GridSampleOptions {
  GridInterpolation interpolation = GridInterpolation::kLinear;
  GridPadding padding = GridPadding::kZeros;
  // Whether -1 and 1 are the centres of the outermost pixels, and not the image's edges.
  bool align_corners = false;
};

namespace internal {

// Of what is resized or sampled: a volume has three.
inline constexpr int kMaxImageAxes = 3;

// Up to here float32 holds the coordinate of every pixel.
inline constexpr int64_t kMaxImageSide = int64_t{1} << 24;

// From this order on, a sample's derivatives by a coordinate are 0.
inline constexpr int64_t kVanishingGridOrder = 4;

}  // namespace internal
}  // namespace backtape

#endif  // BACKTAPE_C_OPS_PLANS_RESAMPLING_MODES_H_
