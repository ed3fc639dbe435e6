#include "examples/burgers_reference.h"

#include <cmath>
#include <numbers>

#include "gtest/gtest.h"

namespace backtape::examples {
namespace {

using std::numbers::pi;

TEST(BurgersSolution, MeetsTheInitialAndBoundaryConditions) {
  for (const double s : {0.1, 0.5, 0.8, 1.0}) {
    EXPECT_NEAR(BurgersSolution(s, 0, 0.01 / pi), -std::sin(pi * s), 1e-13);
    EXPECT_NEAR(BurgersSolution(s, 1e-9, 0.01 / pi), -std::sin(pi * s), 1e-8);
    EXPECT_NEAR(BurgersSolution(-1, s, 0.01 / pi), 0, 1e-13);
    EXPECT_NEAR(BurgersSolution(1, s, 0.01 / pi), 0, 1e-13);
  }
}

TEST(BurgersSolution, SatisfiesTheEquationInsideAndOutsideTheShock) {
  for (const double viscosity : {1e-4, 0.01 / pi, 0.5}) {
    const auto u = [&](double x, double t) { return BurgersSolution(x, t, viscosity); };
    for (const double x : {-0.7, viscosity, 0.3}) {
      for (const double t : {0.1, 0.5, 1.0}) {
        const double dx = viscosity / 1000, dt = 1e-5;
        const double u_t = (u(x, t + dt) - u(x, t - dt)) / (2 * dt);
        const double flow = u(x, t) * (u(x + dx, t) - u(x - dx, t)) / (2 * dx);
        const double u_xx = (u(x + dx, t) - 2 * u(x, t) + u(x - dx, t)) / (dx * dx);
        // The differences are good to a millionth of the terms in the shock, 1 / viscosity.
        EXPECT_NEAR(u_t + flow, viscosity * u_xx, 1e-6 / viscosity) << x << ", " << t;
      }
    }
  }
}

// Basdevant and others (1986) give the steepest slope as 152.00516, at t = 1.6037 / pi.
TEST(BurgersSolution, HasThePublishedSteepestSlope) {
  EXPECT_NEAR(BurgersSolution(1e-6, 1.6037 / pi, 0.01 / pi) / 1e-6, -152.00516, 1e-4);
}

}  // namespace
}  // namespace backtape::examples
