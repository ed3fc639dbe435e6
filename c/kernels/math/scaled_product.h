// A product that neither overflows nor underflows on the way.
//
// Threads and vector lanes each multiply some of the factors. Such a partial product can leave the
// range of doubles where the whole does not: in 10, 0.1, 10, 0.1 and so on, one lane gets every 10.

#ifndef BACKTAPE_C_KERNELS_MATH_SCALED_PRODUCT_H_
#define BACKTAPE_C_KERNELS_MATH_SCALED_PRODUCT_H_

#include <concepts>
#include <cstdint>
#include <type_traits>

#include "c/kernels/math/complex_math.h"
#include "c/kernels/math/host_device.h"
#include "c/kernels/math/math.h"
#include "c/kernels/math/reducers.h"

namespace backtape::internal {

// `Wide` is double or Complex128. Scaling is by powers of two, so where a plain product stays in
// range, this has the same bits.
template <typename Wide>
class ScaledProduct {
 public:
  ScaledProduct() = default;
  template <typename T>
  BACKTAPE_HOST_DEVICE explicit ScaledProduct(T factor)
      : ScaledProduct(static_cast<Wide>(factor), 0) {}

  BACKTAPE_HOST_DEVICE ScaledProduct operator*(const ScaledProduct& other) const {
    return {mantissa_ * other.mantissa_, steps_ + other.steps_};
  }

  template <typename T>
    requires std::floating_point<T> || std::same_as<T, Complex64> || std::same_as<T, Complex128>
  BACKTAPE_HOST_DEVICE explicit operator T() const {
    // This many steps take any mantissa out of range.
    constexpr int kMostSteps = 3;
    Wide value = mantissa_;
    for (int i = 0; i < kMostSteps && i < steps_; ++i) value = value * kStep;
    for (int i = 0; i < kMostSteps && i < -steps_; ++i) value = value * (1 / kStep);
    return static_cast<T>(value);
  }

 private:
  static constexpr double kStep = 0x1p512;
  // A mantissa is from 1 / kLimit to kLimit in size, unless it is zero or not finite.
  static constexpr double kLimit = 0x1p256;

  BACKTAPE_HOST_DEVICE ScaledProduct(Wide mantissa, int64_t steps)
      : mantissa_(mantissa), steps_(steps) {
    for (; Size() > kLimit && Size() < math::kInfinity<double>; ++steps_) {
      mantissa_ = mantissa_ * (1 / kStep);
    }
    for (; Size() < 1 / kLimit && Size() > 0; --steps_) mantissa_ = mantissa_ * kStep;
  }

  BACKTAPE_HOST_DEVICE double Size() const {
    if constexpr (std::is_same_v<Wide, double>) {
      return math::Abs(mantissa_);
    } else {
      return LargerPart(mantissa_);
    }
  }

  // The value is mantissa_ * kStep^steps_.
  Wide mantissa_;
  int64_t steps_;
};

// A reducer, as in c/kernels/math/reducers.h, though not for vectors.
template <typename T, typename Wide = Widened<T>>
struct ScaledProductReducer {
  using Input = T;
  using Accumulator = ScaledProduct<Wide>;
  using Partials = ScaledProductReducer<Accumulator, Wide>;

  BACKTAPE_HOST_DEVICE static Accumulator Identity() { return Accumulator(1.0); }
  BACKTAPE_HOST_DEVICE static Accumulator Map(Accumulator x) { return x; }
  BACKTAPE_HOST_DEVICE static Accumulator Combine(Accumulator a, Accumulator b) { return a * b; }
};

// The reducer for a product whose factors are taken in groups. Integers wrap, in any grouping.
template <typename T>
using GroupedProdReducer =
    std::conditional_t<std::integral<T>, ProdReducer<T>, ScaledProductReducer<T>>;

}  // namespace backtape::internal

#endif  // BACKTAPE_C_KERNELS_MATH_SCALED_PRODUCT_H_
