#include "examples/burgers_reference.h"

#include <cmath>
#include <numbers>

namespace backtape::examples {

// The Cole-Hopf transform turns the equation into the heat equation. That makes u a weighted mean
// of the first values at y = x - z sqrt(4 viscosity t), with the weights
// exp(-z^2 - cos(pi y) / (2 pi viscosity)). They are smooth and fall off quickly in z, so the
// trapezoidal rule is exact to rounding with a few points across each peak.
double BurgersSolution(double x, double t, double viscosity) {
  using std::numbers::pi;
  const double spread = std::sqrt(4 * viscosity * t);
  const double height = 1 / (2 * pi * viscosity);
  const double spacing = 0.25 / std::sqrt(1 + pi * t + pi * pi * spread * spread);
  // Beyond this, a weight is below exp(-40) times that at z = 0.
  const int reach = static_cast<int>(std::sqrt(2 * height + 40) / spacing) + 1;

  // The sums are kept relative to the greatest weight so far, which may itself overflow.
  double top = -height, total = 0, weighted = 0;
  for (int i = -reach; i <= reach; ++i) {
    const double z = i * spacing;
    const double y = x - z * spread;
    const double exponent = -z * z - height * std::cos(pi * y);
    if (exponent > top) {
      total *= std::exp(top - exponent);
      weighted *= std::exp(top - exponent);
      top = exponent;
    }
    const double weight = std::exp(exponent - top);
    total += weight;
    weighted -= weight * std::sin(pi * y);
  }
  return weighted / total;
}

}  // namespace backtape::examples
