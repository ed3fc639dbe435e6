// The derivatives of the logarithm of the gamma function, by the textbook and in long double.

#ifndef BACKTAPE_C_TESTING_ROWS_GAMMA_REFERENCE_H_
#define BACKTAPE_C_TESTING_ROWS_GAMMA_REFERENCE_H_

namespace backtape::internal {

// Derivative `n` of digamma, for `n` from 0 to about 20. It takes a step for each unit that `x` is
// below 0, and terms cancel there, as they do near digamma's root.
long double ReferencePolygamma(int n, long double x);

}  // namespace backtape::internal

#endif  // BACKTAPE_C_TESTING_ROWS_GAMMA_REFERENCE_H_
