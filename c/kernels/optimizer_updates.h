// What the optimizers do to one element, or to one vector of them, on any device.
//
// An update sees only the overloads in `math` that are declared before it, so include those for
// vectors first.

#ifndef BACKTAPE_C_KERNELS_OPTIMIZER_UPDATES_H_
#define BACKTAPE_C_KERNELS_OPTIMIZER_UPDATES_H_

#include "c/kernels/host_device.h"
#include "c/kernels/math.h"
#include "c/kernels/optimizer_coefficients.h"

namespace backtape::internal {

// In all of these, V is T or a vector of T.

// Without decay the gradient stays as it is, also beside an infinite weight.
template <typename T, typename V>
BACKTAPE_HOST_DEVICE V WithDecay(V gradient, T weight_decay, V weight) {
  if (weight_decay == 0) return gradient;
  return gradient + weight_decay * weight;
}

// Once its gradient is zero, a moment would decay into the denormals and stay there, since rounding
// keeps it from reaching zero. Arithmetic on those is many times slower.
template <typename T, typename V>
BACKTAPE_HOST_DEVICE V WithoutDenormals(V moment) {
  return math::Abs(moment) < math::kSmallestNormal<T> ? 0 : moment;
}

template <typename T, typename V>
BACKTAPE_HOST_DEVICE void SgdUpdate(const SgdCoefficients<T>& sgd, V gradient, V& weight) {
  weight -= sgd.learning_rate * WithDecay(gradient, sgd.weight_decay, weight);
}

template <typename T, typename V>
BACKTAPE_HOST_DEVICE void MomentumUpdate(const SgdCoefficients<T>& sgd, V gradient, V& weight,
                                         V& velocity) {
  gradient = WithDecay(gradient, sgd.weight_decay, weight);
  velocity = WithoutDenormals<T>(sgd.momentum * velocity + gradient);
  V direction = velocity;
  if (sgd.nesterov) direction = gradient + sgd.momentum * velocity;
  weight -= sgd.learning_rate * direction;
}

template <typename T, typename V>
BACKTAPE_HOST_DEVICE void AdamUpdate(const AdamCoefficients<T>& adam, V gradient, V& weight,
                                     V& first_moment, V& second_moment) {
  gradient = WithDecay(gradient, adam.weight_decay, weight);
  first_moment = WithoutDenormals<T>(adam.beta1 * first_moment + adam.one_minus_beta1 * gradient);
  second_moment =
      WithoutDenormals<T>(adam.beta2 * second_moment + adam.one_minus_beta2 * gradient * gradient);
  weight = adam.kept_weight * weight -
           adam.step_size * (first_moment / (math::Sqrt(second_moment) + adam.epsilon));
}

}  // namespace backtape::internal

#endif  // BACKTAPE_C_KERNELS_OPTIMIZER_UPDATES_H_
