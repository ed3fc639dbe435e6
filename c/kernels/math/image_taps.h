// Which pixels a projective transform reads, and with what weights. This one routine serves the
// transform and its adjoint on every device: `Locate`, and then `Weigh`.
//
// V is a floating type, or a SIMD vector of one, whose overloads in `math` must be included first.
// Each step is rounded by itself, so every build gives the same bits.

#ifndef BACKTAPE_C_KERNELS_MATH_IMAGE_TAPS_H_
#define BACKTAPE_C_KERNELS_MATH_IMAGE_TAPS_H_

#include <cstddef>
#include <cstdint>

#include "c/kernels/math/generic_math.h"
#include "c/kernels/math/host_device.h"
#include "c/kernels/math/unfused_product.h"
#include "c/kernels/plans/image_plan.h"

namespace backtape::internal {

// A place on one axis of the image, `fraction` of the way from pixel `low` to the next.
template <typename V>
struct AxisPlace {
  // A whole number from kNowhere up to the last pixel.
  V low;
  V fraction;
  // How the place moves with the coordinate that it came from: 1, -1 or 0.
  V slope;
};

// Neither this pixel nor the next is in any image.
inline constexpr int kNowhere = -2;

template <typename V>
struct ImagePlace {
  AxisPlace<V> x, y;
};

// Tap `2 * i + j` is the pixel at row `y.low + i` and column `x.low + j`. Its weight is 0 if it is
// outside the image, and a tap of weight 0 must not be touched.
inline constexpr int kTaps = 4;

template <typename V>
struct TapWeights {
  V taps[kTaps];
  V fill;
};

namespace image_taps {

// `v` mod `period`, which is a whole number. Only the last addition rounds.
template <typename V>
[[gnu::always_inline]] BACKTAPE_HOST_DEVICE inline V Modulo(V v, math::ScalarOf<V> period) {
  if constexpr (math::Real<V>) {
    return math::FloorRemainder(v, period);
  } else {
    if (math::InAnyLane(math::Abs(v) > 0x1p23F)) [[unlikely]] {
      for (size_t i = 0; i < sizeof(V) / sizeof(period); ++i) v[i] = Modulo(v[i], period);
      return v;
    }
    const V rest = v - math::CopySign(math::Floor(math::Abs(v) / period), v) * period;
    return rest < 0 ? rest + period : rest;
  }
}

// Brings a finite `v` into [0, size - 1], and sets `slope` to the derivative of that.
template <typename V>
[[gnu::always_inline]] BACKTAPE_HOST_DEVICE inline V Fold(V v, math::ScalarOf<V> size,
                                                          FillMode mode, V& slope) {
  const auto last = size - 1;
  if (mode == FillMode::kReflect) {
    const V m = Modulo(v, 2 * size);
    slope = m >= size ? -slope : slope;
    v = m >= size ? (2 * size - 1) - m : m;
  } else if (mode == FillMode::kWrap && last > 0) {
    const V turns = math::Floor(math::Abs(v) / last);
    const V jump = UnfusedProduct(math::Splat<V>(size), v < 0 ? turns + 1 : -turns);
    v = v < 0 ? v + jump : (v > last ? v + jump : v);
  }
  slope = v < 0 ? V{} : (v < last ? slope : V{});
  return v < 0 ? V{} : (v < last ? v : math::Splat<V>(last));
}

// `doubt` is 0 where both coordinates are finite, and elsewhere NaN.
template <typename V>
[[gnu::always_inline]] BACKTAPE_HOST_DEVICE inline AxisPlace<V> Place(
    V v, V doubt, int64_t pixels, const ImageSampling& sampling) {
  const auto size = static_cast<math::ScalarOf<V>>(pixels);
  const V nowhere = math::Splat<V>(kNowhere);
  V slope = math::Splat<V>(1);
  if (sampling.fill_mode != FillMode::kConstant) {
    v = Fold(doubt == 0 ? v : V{}, size, sampling.fill_mode, slope);
  }
  if (sampling.interpolation == Interpolation::kNearest) {
    const V whole = math::Floor(math::Abs(v));
    v = math::CopySign(math::Abs(v) - whole < 0.5F ? whole : whole + 1, v);
    slope = V{};
  }
  // NaN fails both tests.
  v += doubt;
  v = v >= -1 ? v : nowhere;
  v = v < size ? v : nowhere;
  const V low = math::Floor(v);
  return {low, v - low, slope};
}

// The weights of an axis's two pixels where those are in [begin, end), and of what is not.
template <typename V>
struct AxisWeights {
  V low, high, outside;
};

template <typename V>
[[gnu::always_inline]] BACKTAPE_HOST_DEVICE inline AxisWeights<V> WeighAxis(
    const AxisPlace<V>& place, bool is_slope, int64_t begin, int64_t end) {
  const auto first = static_cast<math::ScalarOf<V>>(begin);
  const auto last = static_cast<math::ScalarOf<V>>(end - 1);
  const V low = is_slope ? -place.slope : 1 - place.fraction;
  const V high = is_slope ? place.slope : place.fraction;
  const V low_inside = place.low < first ? V{} : (place.low <= last ? low : V{});
  const V high_inside = place.low < first - 1 ? V{} : (place.low < last ? high : V{});
  return {low_inside, high_inside, (low - low_inside) + (high - high_inside)};
}

}  // namespace image_taps

// Where output pixel (x, y) reads. `t` holds the eight coefficients.
template <typename V>
[[gnu::always_inline]] BACKTAPE_HOST_DEVICE inline ImagePlace<V> Locate(const ImageWarp& warp,
                                                                        const math::ScalarOf<V>* t,
                                                                        V x, V y) {
  using math::Splat;
  const V k = UnfusedProduct(Splat<V>(t[6]), x) + UnfusedProduct(Splat<V>(t[7]), y) + 1;
  const V u = (UnfusedProduct(Splat<V>(t[0]), x) + UnfusedProduct(Splat<V>(t[1]), y) + t[2]) / k;
  const V v = (UnfusedProduct(Splat<V>(t[3]), x) + UnfusedProduct(Splat<V>(t[4]), y) + t[5]) / k;
  const V doubt = u * 0 + v * 0;
  return {image_taps::Place(u, doubt, warp.width, warp.sampling),
          image_taps::Place(v, doubt, warp.height, warp.sampling)};
}

// Rows that are not in [first_row, end_row) count as outside the image.
template <typename V>
[[gnu::always_inline]] BACKTAPE_HOST_DEVICE inline TapWeights<V> Weigh(const ImageWarp& warp,
                                                                       const ImagePlace<V>& place,
                                                                       int64_t first_row,
                                                                       int64_t end_row) {
  const auto x = image_taps::WeighAxis(place.x, warp.sampling.by_x, 0, warp.width);
  const auto y = image_taps::WeighAxis(place.y, warp.sampling.by_y, first_row, end_row);
  const V beside = warp.sampling.by_y ? V{} : x.outside;
  return {{y.low * x.low, y.low * x.high, y.high * x.low, y.high * x.high},
          beside + UnfusedProduct(x.low + x.high, y.outside)};
}

// What the fill value adds to a pixel. It may be NaN, and still leaves the inside alone.
template <typename T>
[[gnu::always_inline]] BACKTAPE_HOST_DEVICE inline T FillTerm(T weight, T fill_value) {
  return weight == 0 ? 0 : weight * fill_value;
}

}  // namespace backtape::internal

#endif  // BACKTAPE_C_KERNELS_MATH_IMAGE_TAPS_H_
