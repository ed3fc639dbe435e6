// The scalars of one step of an optimizer. c/kernels/plans/optimizer_plan.h works them out.

#ifndef BACKTAPE_C_KERNELS_MATH_OPTIMIZER_COEFFICIENTS_H_
#define BACKTAPE_C_KERNELS_MATH_OPTIMIZER_COEFFICIENTS_H_

namespace backtape::internal {

template <typename T>
struct SgdCoefficients {
  T learning_rate;
  T weight_decay;
  T momentum;
  bool nesterov;
};

template <typename T>
struct AdamCoefficients {
  T beta1;
  T one_minus_beta1;
  T beta2;
  T one_minus_beta2;
  // Both bias corrections are folded into these two: w -= step_size * m / (sqrt(v) + epsilon).
  T step_size;
  T epsilon;
  // The decay that joins the gradient, and the share of a weight that the decoupled decay leaves.
  T weight_decay;
  T kept_weight;
  // A second moment below this is held as its root; see `AdamUpdate`. It is 0 if epsilon is so
  // large that no moment below the range of T could change the step.
  T least_square;
};

// RMSprop keeps Adam's moments, with one decay for both and no bias correction.
template <typename T>
struct RmsPropCoefficients {
  AdamCoefficients<T> moments;
  T momentum;
};

}  // namespace backtape::internal

#endif  // BACKTAPE_C_KERNELS_MATH_OPTIMIZER_COEFFICIENTS_H_
