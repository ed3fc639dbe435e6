// The arithmetic of the normalisations, for every device. It is all in doubles, or in vectors of
// them (V).
//
// A group is the elements that share a mean and a variance. They are summed as deviations from a
// pivot among them, so that a large mean cancels nothing. For floats, the first element will do.
// Doubles have no wider type, so a first pass (the survey) finds a pivot near their mean, and a
// unit in which their squares stay in range.
//
// RMS normalisation is the case in which the mean is taken to be 0: its pivot is 0, and its sums
// are `Uncentered`.

#ifndef BACKTAPE_C_KERNELS_MATH_MOMENTS_H_
#define BACKTAPE_C_KERNELS_MATH_MOMENTS_H_

#include <cmath>
#include <cstdint>
#include <type_traits>

#include "c/kernels/math/host_device.h"
#include "c/kernels/math/math.h"

namespace backtape::internal {

template <typename V = double>
struct Frame {
  BACKTAPE_HOST_DEVICE V Deviation(V x) const { return x * unit - pivot; }

  // A power of two.
  V unit;
  V pivot;
};

// Over deviations d, and the gradients g that go with them in a backward op.
template <typename V = double>
struct DeviationSums {
  template <bool kIsSurvey>
  BACKTAPE_HOST_DEVICE void Add(V d) {
    plain += d;
    if constexpr (kIsSurvey) {
      spread += d < 0 ? -d : d;
    } else {
      spread += d * d;
    }
  }

  BACKTAPE_HOST_DEVICE void AddGradient(V d, V g) {
    gradient += g;
    product += g * d;
  }

  BACKTAPE_HOST_DEVICE DeviationSums operator+(const DeviationSums& other) const {
    return {plain + other.plain, spread + other.spread, gradient + other.gradient,
            product + other.product};
  }

  // The sums as they would be if each gradient had been multiplied by `weight`.
  BACKTAPE_HOST_DEVICE DeviationSums Weighted(V weight) const {
    return {plain, spread, gradient * weight, product * weight};
  }

  // The sums without the two that only serve to take out a mean.
  BACKTAPE_HOST_DEVICE DeviationSums Uncentered() const { return {V{}, spread, V{}, product}; }

  V plain, spread, gradient, product;
};

template <typename T>
inline constexpr bool kNeedsSurvey = std::is_same_v<T, double>;

// The frame of the first pass over a group of T. No sum of a survey overflows.
template <typename T>
BACKTAPE_HOST_DEVICE Frame<> FirstFrame(T first_element) {
  constexpr double kUnit = kNeedsSurvey<T> ? 0x1p-60 : 1;
  return {kUnit, first_element * kUnit};
}

// The unit in which a size that a survey has measured is about 1, as far as the range allows.
BACKTAPE_HOST_DEVICE inline double UnitFor(double surveyed_size, const Frame<>& survey) {
  const double size =
      surveyed_size < 0x1p-960 ? 0x1p-960 : (surveyed_size > 0x1p940 ? 0x1p940 : surveyed_size);
  return std::ldexp(survey.unit, -std::ilogb(size));
}

// The frame of the second pass, from the first one's. Very large or small deviations are brought
// near 1, so that their products with gradients of any size stay in range too.
BACKTAPE_HOST_DEVICE inline Frame<> SurveyedFrame(const Frame<>& first, const DeviationSums<>& sums,
                                                  int64_t count, double epsilon) {
  const double extent = sums.spread + math::Abs(first.pivot);
  double unit = 1;
  if (sums.spread > 0x1p64 * first.unit) {
    unit = UnitFor(sums.spread, first);
  } else if (extent < 0x1p-64 * first.unit && epsilon < 0x1p-128) {
    unit = UnitFor(extent + math::Sqrt(epsilon) * first.unit, first);
  }
  return {unit, (first.pivot + sums.plain / static_cast<double>(count)) * (unit / first.unit)};
}

// Gives a normalisation's result from `x`, or its gradient from `x` and `g`.
template <typename V = double>
struct NormMap {
  BACKTAPE_HOST_DEVICE V Line(V x) const { return frame.Deviation(x) * slope + intercept; }
  BACKTAPE_HOST_DEVICE V Forward(V x) const { return Line(x) * gain + parameter; }
  BACKTAPE_HOST_DEVICE V Backward(V x, V g) const { return (Line(x) + g * parameter) * gain; }

  Frame<V> frame;
  V slope, intercept, gain;
  // The offset of a forward map, and the weight of `g` in a backward one.
  V parameter;
};

// For statistics that are given.
BACKTAPE_HOST_DEVICE inline NormMap<> InferenceMap(double scale, double offset, double mean,
                                                   double variance, double epsilon) {
  // Halves have a difference that cannot overflow.
  return {{0.5, mean / 2}, 2 / math::Sqrt(variance + epsilon), 0, scale, offset};
}

// What follows from the sums over a group. For an empty one, the mean and the variance are NaN.
class Moments {
 public:
  BACKTAPE_HOST_DEVICE Moments(const Frame<>& frame, const DeviationSums<>& sums, int64_t count,
                               double epsilon)
      : frame_(frame), sums_(sums), share_(1 / static_cast<double>(count)) {
    shift_ = sums.plain * share_;
    const double difference = sums.spread * share_ - shift_ * shift_;
    variance_ = difference < 0 ? 0 : difference;
    inverse_ = 1 / math::Sqrt(variance_ + epsilon * frame.unit * frame.unit);
  }

  BACKTAPE_HOST_DEVICE double mean() const { return (frame_.pivot + shift_) / frame_.unit; }
  BACKTAPE_HOST_DEVICE double variance() const { return variance_ / frame_.unit / frame_.unit; }

  // The sum of the gradients times the standardised elements: of the whole group, or of the part
  // of it whose sums are given.
  BACKTAPE_HOST_DEVICE double Correlation() const { return Correlation(sums_); }
  BACKTAPE_HOST_DEVICE double Correlation(const DeviationSums<>& part) const {
    return (part.product - shift_ * part.gradient) * inverse_;
  }

  // Its `Line` standardises.
  BACKTAPE_HOST_DEVICE NormMap<> ForwardMap(double scale = 1, double offset = 0) const {
    return {frame_, inverse_, -shift_ * inverse_, scale, offset};
  }

  // `scale` is one that the whole group shares, and that the sums leave out. `weight` is one that
  // the sums include, for the elements to which this map is applied.
  BACKTAPE_HOST_DEVICE NormMap<> BackwardMap(double scale = 1, double weight = 1) const {
    const double slope = -Correlation() * share_ * inverse_;
    return {frame_, slope, -sums_.gradient * share_ - shift_ * slope,
            inverse_ * frame_.unit * scale, weight};
  }

 private:
  Frame<> frame_;
  DeviationSums<> sums_;
  double share_;
  // In the frame: the mean, the variance, and one over the deviation with epsilon.
  double shift_, variance_, inverse_;
};

}  // namespace backtape::internal

#endif  // BACKTAPE_C_KERNELS_MATH_MOMENTS_H_
