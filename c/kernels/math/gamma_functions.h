// The logarithm of the gamma function and its derivatives, for the host and the GPU alike. The
// derivatives are computed in double. At 0 they take the limit from the side that the zero's sign
// names, and at other poles they are infinite if both sides agree, and NaN otherwise.

#ifndef BACKTAPE_C_KERNELS_MATH_GAMMA_FUNCTIONS_H_
#define BACKTAPE_C_KERNELS_MATH_GAMMA_FUNCTIONS_H_

#include <cmath>
#include <concepts>

#include "c/kernels/math/host_device.h"
#include "c/kernels/math/math.h"

namespace backtape::internal::math {

template <std::floating_point T>
BACKTAPE_HOST_DEVICE T Lgamma(T x) {
#ifdef __CUDA_ARCH__
  return std::lgamma(x);
#else
  // std::lgamma writes the sign to a global, on which threads would race.
  int sign = 0;
  return static_cast<T>(::lgamma_r(x, &sign));
#endif
}

// The asymptotic series below keep this many terms, which is enough from 10 on.
inline constexpr int kGammaSeriesTerms = 8;
inline constexpr int kGammaSeriesStart = 10;

// The Bernoulli number B(2j), for j from 1 to kGammaSeriesTerms.
BACKTAPE_HOST_DEVICE inline double EvenBernoulliNumber(int j) {
  constexpr double kNumbers[kGammaSeriesTerms] = {1.0 / 6,  -1.0 / 30,     1.0 / 42, -1.0 / 30,
                                                  5.0 / 66, -691.0 / 2730, 7.0 / 6,  -3617.0 / 510};
  return kNumbers[j - 1];
}

// For x > 0. This is digamma(x) - digamma(root), by the recurrence and then the asymptotic series,
// with x - root factored out of each term. So nothing cancels, even at the root.
BACKTAPE_HOST_DEVICE inline double DigammaOnRight(double x) {
  constexpr double kRoot = 0x1.762d86356be3fp+0;
  constexpr double kRestOfRoot = 0x1.b86a722197829p-54;
  if (x == kInfinity<double>) return x;
  const double distance = (x - kRoot) - kRestOfRoot;

  constexpr double kShiftedRoot = kRoot + kGammaSeriesStart;
  const double shifted = x + kGammaSeriesStart;
  // The series is a polynomial in w, of which this takes the slope between w and w at the root.
  constexpr double kWAtRoot = 1 / (kShiftedRoot * kShiftedRoot);
  const double w = 1 / shifted / shifted;
  double series_at_root = 0;
  double slope = 0;
  for (int j = kGammaSeriesTerms; j >= 1; --j) {
    series_at_root = series_at_root * kWAtRoot + EvenBernoulliNumber(j) / (2 * j);
    slope = slope * w + series_at_root;
  }
  double sum =
      distance / shifted * (0.5 / kShiftedRoot + slope * kWAtRoot * (1 + kShiftedRoot / shifted));
  for (int k = kGammaSeriesStart - 1; k >= 0; --k) sum += distance / (kRoot + k) / (x + k);
  return sum + std::log1p(distance / kShiftedRoot);
}

[[gnu::noinline]] BACKTAPE_HOST_DEVICE inline double DigammaOfDouble(double x) {
  constexpr double kPi = 3.141592653589793;
  if (x == 0) return -1 / x;
  if (x > 0) return DigammaOnRight(x);
  const double fraction = x - std::rint(x);
  if (fraction == 0) return kNan<double>;
  return DigammaOnRight(1 - x) - kPi / std::tan(kPi * fraction);
}

// x^n times the sum of (x + k)^-(n + 1) over k = 0, 1, ..., for n >= 1 and a finite x > 0.
BACKTAPE_HOST_DEVICE inline double ScaledHurwitzZeta(double n, double x) {
  const auto decay = [n, x](int k) { return std::exp(-n * std::log1p(k / x)); };
  const auto is_far = [n, x](int k) { return x + k >= 2 * n + kGammaSeriesStart; };
  // If n is large, the terms have died out by then.
  constexpr int kMaxSteps = 128;
  int steps = 0;
  while (!is_far(steps) && steps < kMaxSteps) ++steps;

  double sum = 0;
  if (is_far(steps)) {
    // The Euler-Maclaurin formula gives the rest.
    const double z = x + steps;
    double series = 0;
    for (int j = kGammaSeriesTerms; j >= 1; --j) {
      const double ratio = (n + 2 * j - 1) / z * ((n + 2 * j - 2) / z) / (2 * j * (2 * j - 1));
      series = (series + EvenBernoulliNumber(j)) * ratio;
    }
    sum = decay(steps) * ((1 + series) / n + 0.5 / z);
  }
  // The small terms go first.
  for (int k = steps - 1; k >= 0; --k) sum += decay(k) / (x + k);
  return sum;
}

// The magnitude of derivative n >= 1 of digamma, at x >= 0.
[[gnu::noinline]] BACKTAPE_HOST_DEVICE inline double PolygammaSize(double n, double x) {
  if (x == 0 || x == kInfinity<double>) return 1 / std::abs(x);
  const double zeta = ScaledHurwitzZeta(n, x);
  // The power comes in halves, since n! may bring it back into range.
  constexpr double kLargestFactorial = 170;
  const double root = std::pow(x, -n / 2);
  if (n <= kLargestFactorial) return std::tgamma(n + 1) * root * zeta * root;
  return std::exp(Lgamma(n + 1) - n * std::log(x) + std::log(zeta));
}

[[gnu::noinline]] BACKTAPE_HOST_DEVICE inline double PolygammaOfDoubles(double n, double x) {
  if (n == 0) return DigammaOfDouble(x);
  const bool is_order = n > 0 && n < kInfinity<double> && n == std::floor(n);
  if (!is_order || std::isnan(x) || x == -kInfinity<double>) return kNan<double>;
  if (x == 0 && std::signbit(x)) return kInfinity<double>;
  const double sign = std::fmod(n, 2) == 0 ? -1 : 1;
  if (x >= 0) return sign * PolygammaSize(n, x);
  // The terms of the zeta function to the right of 0, and those from x up to 0.
  const double right = PolygammaSize(n, x - std::floor(x));
  const double left = PolygammaSize(n, std::ceil(x) - x) - PolygammaSize(n, 1 - x);
  return sign * right + left;
}

template <std::floating_point T>
BACKTAPE_HOST_DEVICE T Digamma(T x) {
  return static_cast<T>(DigammaOfDouble(x));
}

// Derivative `n` of Digamma, or NaN unless `n` is 0, 1, 2 and so on.
template <std::floating_point T>
BACKTAPE_HOST_DEVICE T Polygamma(T n, T x) {
  return static_cast<T>(PolygammaOfDoubles(n, x));
}

}  // namespace backtape::internal::math

#endif  // BACKTAPE_C_KERNELS_MATH_GAMMA_FUNCTIONS_H_
