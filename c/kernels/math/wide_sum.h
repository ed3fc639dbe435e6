// A running sum that does not drift however many terms it takes, for every device. Adding 0.1 to a
// float three million times leaves only two digits right.

#ifndef BACKTAPE_C_KERNELS_MATH_WIDE_SUM_H_
#define BACKTAPE_C_KERNELS_MATH_WIDE_SUM_H_

#include "c/kernels/math/host_device.h"
#include "c/kernels/math/math.h"
#include "c/kernels/math/reducers.h"

namespace backtape::internal {

// Floats add up in a double, and integers wrap. `WideSum<T>{x}` starts from x.
template <typename T>
struct WideSum {
  BACKTAPE_HOST_DEVICE void Add(Widened<T> term) { sum = math::Add(sum, term); }
  BACKTAPE_HOST_DEVICE void Merge(const WideSum& other) { Add(other.sum); }
  BACKTAPE_HOST_DEVICE Widened<T> Total() const { return sum; }

  Widened<T> sum;
};

// Doubles have no wider type, so a second double gathers the rounding errors of the first.
template <>
struct WideSum<double> {
  // Exactly what rounding takes from a + b (Knuth's two-sum).
  BACKTAPE_HOST_DEVICE static double RoundingError(double a, double b) {
    const double rounded = a + b;
    const double added = rounded - a;
    return (a - (rounded - added)) + (b - added);
  }

  BACKTAPE_HOST_DEVICE void Add(double term) {
    error += RoundingError(sum, term);
    sum += term;
  }
  BACKTAPE_HOST_DEVICE void Merge(const WideSum& other) {
    error += other.error;
    Add(other.sum);
  }
  BACKTAPE_HOST_DEVICE double Total() const {
    // Beside an infinite sum the error is NaN, and an error of 0 would change the sign of -0.
    return math::Abs(error) > 0 && math::Abs(error) <= math::kHighest<double> ? sum + error : sum;
  }

  double sum, error;
};

}  // namespace backtape::internal

#endif  // BACKTAPE_C_KERNELS_MATH_WIDE_SUM_H_
