// A sum of squares that neither overflows nor underflows, for norms on every device.

#ifndef BACKTAPE_C_KERNELS_MATH_SQUARE_SUM_H_
#define BACKTAPE_C_KERNELS_MATH_SQUARE_SUM_H_

#include "c/kernels/math/complex_number.h"
#include "c/kernels/math/host_device.h"
#include "c/kernels/math/math.h"

namespace backtape::internal {

// Small, medium and large numbers are summed apart, each at a scale that suits them (Blue, 1978).
class SquareSum {
 public:
  SquareSum() = default;
  BACKTAPE_HOST_DEVICE explicit SquareSum(double x) {
    const double size = math::Abs(x);
    const bool is_small = size < 0x1p-480;
    const bool is_large = size > 0x1p480;
    const double scaled = size * (is_small ? kUp : is_large ? kDown : 1);
    const double square = scaled * scaled;
    small_ = is_small ? square : 0;
    medium_ = is_small || is_large ? 0 : square;
    large_ = is_large ? square : 0;
  }
  template <typename T>
  BACKTAPE_HOST_DEVICE explicit SquareSum(ComplexNumber<T> x)
      : SquareSum(SquareSum(x.real()) + SquareSum(x.imag())) {}

  BACKTAPE_HOST_DEVICE friend SquareSum operator+(SquareSum a, SquareSum b) {
    a.small_ += b.small_;
    a.medium_ += b.medium_;
    a.large_ += b.large_;
    return a;
  }

  BACKTAPE_HOST_DEVICE double Root() const {
    if (large_ != 0) return math::Sqrt(large_ + medium_ * kDown * kDown) * kUp;
    if (medium_ != 0) return math::Sqrt(medium_ + small_ * kDown * kDown);
    return math::Sqrt(small_) * kDown;
  }

 private:
  static constexpr double kUp = 0x1p600;
  static constexpr double kDown = 0x1p-600;

  // NaN counts as medium.
  double small_, medium_, large_;
};

// A reducer, as in c/kernels/math/reducers.h, though not for vectors.
template <typename T>
struct NormReducer {
  using Input = T;
  using Accumulator = SquareSum;
  using Partials = NormReducer<SquareSum>;

  BACKTAPE_HOST_DEVICE static SquareSum Identity() { return {}; }
  BACKTAPE_HOST_DEVICE static SquareSum Map(SquareSum x) { return x; }
  BACKTAPE_HOST_DEVICE static SquareSum Combine(SquareSum a, SquareSum b) { return a + b; }
};

// The finisher of a norm.
struct RootOfTotal {
  BACKTAPE_HOST_DEVICE double operator()(double total) const { return math::Sqrt(total); }
  BACKTAPE_HOST_DEVICE double operator()(SquareSum total) const { return total.Root(); }
};

}  // namespace backtape::internal

#endif  // BACKTAPE_C_KERNELS_MATH_SQUARE_SUM_H_
