// Which pixels a point of a grid reads, and with what weights. Each such pixel is a *tap*. This
// serves grid sampling and its gradients on every device.

#ifndef BACKTAPE_C_KERNELS_MATH_GRID_TAPS_H_
#define BACKTAPE_C_KERNELS_MATH_GRID_TAPS_H_

#include <cmath>
#include <cstdint>

#include "c/kernels/math/cubic_weights.h"
#include "c/kernels/math/host_device.h"
#include "c/kernels/math/math.h"
#include "c/kernels/math/unfused_product.h"
#include "c/kernels/plans/grid_plan.h"

// For the short loops over axes and taps, which nvcc unrolls by itself. GCC refuses it where the
// loop's condition calls a function.
#ifdef BACKTAPE_GPU_BUILD
#define BACKTAPE_UNROLL_TAPS(count)
#else
#define BACKTAPE_UNROLL_TAPS(count) _Pragma(BACKTAPE_UNROLL_TEXT(GCC unroll count))
#define BACKTAPE_UNROLL_TEXT(words) #words
#endif

namespace backtape::internal {

// A place on one axis, `fraction` of the way from pixel `low` to the next.
template <typename T>
struct GridPlace {
  // The `low` of a coordinate that reads nothing. No other is nearly as low.
  static constexpr int32_t kNowhere = -(1 << 30);

  int32_t low;
  T fraction;
  // The derivative of the place by the coordinate.
  T slope;
};

namespace grid_taps {

// Brings a finite coordinate into [-1, 1], exactly, and negates `slope` if that turns it around.
template <typename T>
BACKTAPE_HOST_DEVICE T Mirrored(T x, T& slope) {
  if (math::Abs(x) > 3) {
    x = std::fmod(x, T{4});
    if (math::Abs(x) > 3) x -= x < 0 ? -4 : 4;
  }
  if (math::Abs(x) <= 1) return x;
  slope = -slope;
  return (x < 0 ? -2 : 2) - x;
}

template <typename T>
[[gnu::always_inline]] BACKTAPE_HOST_DEVICE inline GridPlace<T> Locate(
    T x, int32_t size, const GridSampleOptions& options) {
  const T span = static_cast<T>(options.align_corners ? size - 1 : size) / 2;
  T slope = span;
  if (!(math::Abs(x) <= 1)) {
    const bool is_read = options.padding == GridPadding::kBorder
                             ? math::Abs(x) > 1
                             : math::Abs(x) <= math::kHighest<T>;
    if (!is_read) return {GridPlace<T>::kNowhere, 0, 0};
    if (options.padding == GridPadding::kReflection) x = Mirrored(x, slope);
    // No tap is inside the image this far out, and the place still fits an integer.
    constexpr T kFar = 8;
    x = x < -kFar ? -kFar : (x > kFar ? kFar : x);
  }
  T place = UnfusedProduct(x + 1, span) - (options.align_corners ? T{0} : T{0.5});
  if (options.padding != GridPadding::kZeros) {
    // Beyond these, all taps are the outermost pixel.
    const int32_t margin = options.interpolation == GridInterpolation::kCubic ? 1 : 0;
    const auto first = static_cast<T>(-margin);
    const auto last = static_cast<T>(size - 1 + margin);
    if (place <= first || place >= last) {
      place = place <= first ? first : last;
      slope = 0;
    }
  }
  auto low = static_cast<int32_t>(place);
  if (place < static_cast<T>(low)) --low;
  const T fraction = place - static_cast<T>(low);
  if (options.interpolation == GridInterpolation::kNearest) {
    low +=
        static_cast<int32_t>(fraction > T{0.5}) | (static_cast<int32_t>(fraction == T{0.5}) & low);
  }
  return {low, fraction, slope};
}

// The pixel that stands in for one outside the image, for a padding other than zeros.
BACKTAPE_HOST_DEVICE inline int32_t Padded(int32_t pixel, int32_t size,
                                           const GridSampleOptions& options) {
  if (options.padding == GridPadding::kBorder || size == 1) return pixel < 0 ? 0 : size - 1;
  // A mirror at an edge repeats the outermost pixel, and one at that pixel's centre does not.
  const int32_t repeat = options.align_corners ? 0 : 1;
  while (pixel < 0 || pixel >= size)
    pixel = pixel < 0 ? -repeat - pixel : 2 * size - 2 + repeat - pixel;
  return pixel;
}

// The weight of an axis's tap `i`, differentiated `order` times by the coordinate.
template <typename T>
[[gnu::always_inline]] BACKTAPE_HOST_DEVICE inline T Weight(const GridPlace<T>& place, int i,
                                                            int order, GridInterpolation kind) {
  if (kind == GridInterpolation::kNearest) return order == 0 ? 1 : 0;
  if (kind == GridInterpolation::kLinear) {
    if (order == 0) return i == 0 ? 1 - place.fraction : place.fraction;
    return order > 1 ? 0 : (i == 0 ? -place.slope : place.slope);
  }
  const auto a = static_cast<T>(kSharpCubic);
  const T t = i < 2 ? place.fraction : 1 - place.fraction;
  T weight = i == 1 || i == 2 ? NearCubicWeight(a, t, order) : FarCubicWeight(a, t, order);
  for (int k = 0; k < order; ++k) weight *= i < 2 ? place.slope : -place.slope;
  return weight;
}

}  // namespace grid_taps

// The taps of one point. A tap of weight 0 must not be touched: it may be outside the image, and a
// NaN in it must not spread. kIsBilinear promises `plan.is_bilinear()`, which fixes the loops'
// lengths. kHasSlopes provides `Slope`.
template <typename T, bool kIsBilinear, bool kHasSlopes = false>
class GridTaps {
 public:
  static constexpr int kMostAxes = kIsBilinear ? 2 : kMaxImageAxes;
  static constexpr int kMostWidth = kIsBilinear ? 2 : 4;
  static constexpr int kMostTaps = kIsBilinear ? 4 : 64;

  // `point` counts through the whole grid.
  [[gnu::always_inline]] BACKTAPE_HOST_DEVICE GridTaps(const GridPlan& plan, const T* grid,
                                                       int64_t point)
      : axes_(plan.axes), bits_(plan.width_bits) {
    GridSampleOptions options = plan.options;
    if (kIsBilinear) options.interpolation = GridInterpolation::kLinear;
    const GridInterpolation kind = options.interpolation;
    const bool pads = kind == GridInterpolation::kCubic && options.padding != GridPadding::kZeros;
    const int coordinates = axes();
    const int width = 1 << bits();
    BACKTAPE_UNROLL_TAPS(2)
    for (int axis = 0; axis < coordinates; ++axis) {
      const int32_t size = plan.sizes[axis];
      const int order = kIsBilinear ? 0 : plan.orders[axis];
      const GridPlace<T> place = grid_taps::Locate(grid[point * coordinates + axis], size, options);
      const int32_t first = kind == GridInterpolation::kCubic ? place.low - 1 : place.low;
      BACKTAPE_UNROLL_TAPS(2)
      for (int i = 0; i < width; ++i) {
        int32_t pixel = first + i;
        bool is_read = pixel >= 0 && pixel < size;
        if (!is_read && pads && place.low != GridPlace<T>::kNowhere) {
          pixel = grid_taps::Padded(pixel, size, options);
          is_read = true;
        }
        offsets_[axis][i] = is_read ? pixel * plan.strides[axis] : 0;
        weights_[axis][i] = is_read ? grid_taps::Weight(place, i, order, kind) : 0;
        if (kHasSlopes)
          slopes_[axis][i] = is_read ? grid_taps::Weight(place, i, order + 1, kind) : 0;
      }
    }
  }

  BACKTAPE_HOST_DEVICE int axes() const { return kIsBilinear ? 2 : axes_; }
  BACKTAPE_HOST_DEVICE int count() const { return 1 << (bits() * axes()); }

  // Its number in its image.
  BACKTAPE_HOST_DEVICE int64_t Pixel(int tap) const {
    int64_t pixel = offsets_[0][Along(0, tap)];
    if (axes() > 1) pixel += offsets_[1][Along(1, tap)];
    if constexpr (kMostAxes > 2) {
      if (axes() > 2) pixel += offsets_[2][Along(2, tap)];
    }
    return pixel;
  }

  BACKTAPE_HOST_DEVICE T Weight(int tap) const { return Slope(tap, -1); }

  // The derivative of the weight by one coordinate.
  BACKTAPE_HOST_DEVICE T Slope(int tap, int by) const {
    T product = Factor(0, tap, by);
    if (axes() > 1) product *= Factor(1, tap, by);
    if constexpr (kMostAxes > 2) {
      if (axes() > 2) product *= Factor(2, tap, by);
    }
    return product;
  }

 private:
  BACKTAPE_HOST_DEVICE int bits() const { return kIsBilinear ? 1 : bits_; }
  BACKTAPE_HOST_DEVICE int Along(int axis, int tap) const {
    return tap >> (axis * bits()) & ((1 << bits()) - 1);
  }
  BACKTAPE_HOST_DEVICE T Factor(int axis, int tap, int by) const {
    return kHasSlopes && axis == by ? slopes_[axis][Along(axis, tap)]
                                    : weights_[axis][Along(axis, tap)];
  }

  int axes_, bits_;
  int64_t offsets_[kMostAxes][kMostWidth];
  T weights_[kMostAxes][kMostWidth];
  T slopes_[kMostAxes][kMostWidth];
};

}  // namespace backtape::internal

#endif  // BACKTAPE_C_KERNELS_MATH_GRID_TAPS_H_
