// What the optimizers do to one element, or to one vector of them, on any device.
//
// An update sees only the overloads in `math` that are declared before it, so include those for
// vectors first.

#ifndef BACKTAPE_C_KERNELS_MATH_OPTIMIZER_UPDATES_H_
#define BACKTAPE_C_KERNELS_MATH_OPTIMIZER_UPDATES_H_

#include "c/kernels/math/host_device.h"
#include "c/kernels/math/math.h"
#include "c/kernels/math/math_functions.h"
#include "c/kernels/math/optimizer_coefficients.h"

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

// The root of Adam's next second moment, without forming any square that could leave the range.
template <typename T, typename V>
BACKTAPE_HOST_DEVICE V NextRootOfSecondMoment(const AdamCoefficients<T>& adam, V gradient,
                                              V second_moment) {
  const V root = second_moment < 0 ? -second_moment : math::Sqrt(math::Abs(second_moment));
  const V kept = math::Sqrt(adam.beta2) * root;
  const V added = math::Sqrt(adam.one_minus_beta2) * math::Abs(gradient);
  const V larger = kept < added ? added : kept;
  const V smaller = kept < added ? kept : added;
  const V ratio = smaller == 0 ? 0 : smaller / larger;
  return larger * math::Sqrt(1 + ratio * ratio);
}

// A second moment is a mean of squares, so it needs twice the range of the gradients: in float32,
// it underflows for a gradient of 1e-18 and overflows for one of 1e21. Such a moment is held as
// minus its root. This returns the new moment's root.
template <typename T, typename V>
BACKTAPE_HOST_DEVICE V UpdateSecondMoment(const AdamCoefficients<T>& adam, V gradient,
                                          V& second_moment) {
  const V before = second_moment;
  const V square = adam.beta2 * before + adam.one_minus_beta2 * gradient * gradient;
  second_moment = WithoutDenormals<T>(square);
  V root = math::Sqrt(math::Abs(second_moment));
  // One comparison rules the rare cases out, which keeps the loop as fast as its divisions.
  const V above = square - adam.least_square;
  const V below = math::kHighest<T> - square;
  const V nearer = above < below ? above : below;
  if (math::InAnyLane((nearer < before ? nearer : before) < 0)) [[unlikely]] {
    const auto is_out_of_range = before < 0 || square == math::kInfinity<T> ||
                                 (square < adam.least_square && (gradient != 0 || before != 0));
    root = is_out_of_range ? NextRootOfSecondMoment(adam, gradient, before) : root;
    const V squared = root * root;
    const auto fits = squared >= adam.least_square && squared < math::kInfinity<T>;
    second_moment = is_out_of_range ? WithoutDenormals<T>(fits ? squared : -root) : second_moment;
  }
  return root;
}

template <typename T, typename V>
BACKTAPE_HOST_DEVICE void UpdateFirstMoment(const AdamCoefficients<T>& adam, V gradient,
                                            V& first_moment) {
  first_moment = WithoutDenormals<T>(adam.beta1 * first_moment + adam.one_minus_beta1 * gradient);
}

template <typename T, typename V>
BACKTAPE_HOST_DEVICE void AdamUpdate(const AdamCoefficients<T>& adam, V gradient, V& weight,
                                     V& first_moment, V& second_moment) {
  gradient = WithDecay(gradient, adam.weight_decay, weight);
  UpdateFirstMoment(adam, gradient, first_moment);
  const V root = UpdateSecondMoment(adam, gradient, second_moment);
  weight = adam.kept_weight * weight - adam.step_size * (first_moment / (root + adam.epsilon));
}

// Without momentum, `velocity` is 0 before the call and of no use after it.
template <typename T, typename V>
BACKTAPE_HOST_DEVICE void RmsPropUpdate(const RmsPropCoefficients<T>& rms, bool centered,
                                        V gradient, V& weight, V& first_moment, V& second_moment,
                                        V& velocity) {
  gradient = WithDecay(gradient, rms.moments.weight_decay, weight);
  V root = UpdateSecondMoment(rms.moments, gradient, second_moment);
  if (centered) {
    UpdateFirstMoment(rms.moments, gradient, first_moment);
    // This is sqrt(v - m^2), but forms no square that could leave the range. Where the gradient has
    // long been constant, rounding may take the difference below zero.
    const V ratio = root == 0 ? 0 : first_moment / root;
    const V share = 1 - ratio * ratio;
    root *= math::Sqrt(share < 0 ? 0 : share);
  }
  velocity = WithoutDenormals<T>(rms.momentum * velocity + gradient / (root + rms.moments.epsilon));
  weight -= rms.moments.step_size * velocity;
}

}  // namespace backtape::internal

#endif  // BACKTAPE_C_KERNELS_MATH_OPTIMIZER_UPDATES_H_
