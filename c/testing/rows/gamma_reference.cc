#include "c/testing/rows/gamma_reference.h"

#include <cmath>

namespace backtape::internal {
namespace {

// factorial! / x^power.
long double Term(int factorial, long double x, int power) {
  long double term = 1;
  for (int i = 2; i <= factorial; ++i) term *= i;
  for (int i = 0; i < power; ++i) term /= x;
  return term;
}

}  // namespace

long double ReferencePolygamma(int n, long double x) {
  if (std::isnan(x) || x == -HUGE_VALL) return NAN;
  const int sign = n % 2 == 0 ? -1 : 1;
  if (x == 0) return std::signbit(x) ? HUGE_VALL : sign * HUGE_VALL;
  if (x < 0 && x == std::floor(x)) return sign > 0 ? HUGE_VALL : NAN;

  // Abramowitz and Stegun, 6.4.6 and 6.4.11. These are B(2j) / (2j)!.
  constexpr long double kCoefficients[] = {1.0L / 12,       -1.0L / 720,
                                           1.0L / 30240,    -1.0L / 1209600,
                                           1.0L / 47900160, -691.0L / 1307674368000};
  long double sum = 0;
  int steps = 0;
  for (; x + steps < 24 + 8 * n; ++steps) sum += Term(n, x + steps, n + 1);
  const long double z = x + steps;
  sum += (n == 0 ? -std::log(z) : Term(n - 1, z, n)) + Term(n, z, n + 1) / 2;
  int power = n;
  for (const long double coefficient : kCoefficients) {
    power += 2;
    sum += coefficient * Term(power - 1, z, power);
  }
  return sign * sum;
}

}  // namespace backtape::internal
