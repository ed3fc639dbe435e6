// The exact solution of Burgers' equation, u_t + u u_x = viscosity * u_xx, from u(x, 0) = -sin(pi
// x) with u(-1, t) = u(1, t) = 0.

#ifndef BACKTAPE_EXAMPLES_BURGERS_REFERENCE_H_
#define BACKTAPE_EXAMPLES_BURGERS_REFERENCE_H_

namespace backtape::examples {

// `t` is not negative, and `viscosity` is positive.
double BurgersSolution(double x, double t, double viscosity);

}  // namespace backtape::examples

#endif  // BACKTAPE_EXAMPLES_BURGERS_REFERENCE_H_
