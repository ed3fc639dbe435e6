// Works out the scalars of an optimizer's step from its op's attributes, on any device.

#ifndef BACKTAPE_C_KERNELS_PLANS_OPTIMIZER_PLAN_H_
#define BACKTAPE_C_KERNELS_PLANS_OPTIMIZER_PLAN_H_

#include <cmath>
#include <cstdint>

#include "c/kernels/math/host_device.h"
#include "c/kernels/math/math.h"
#include "c/kernels/math/optimizer_coefficients.h"
#include "c/ops/plans/optimizer_attributes.h"

namespace backtape::internal {

template <typename T>
BACKTAPE_HOST_DEVICE SgdCoefficients<T> PlanSgdStep(const SgdAttributes& sgd,
                                                    double learning_rate) {
  return {static_cast<T>(learning_rate), static_cast<T>(sgd.weight_decay),
          static_cast<T>(sgd.momentum), sgd.nesterov};
}

// The first `step` is 1.
template <typename T>
BACKTAPE_HOST_DEVICE AdamCoefficients<T> PlanAdamStep(const AdamAttributes& adam, int64_t step,
                                                      double learning_rate) {
  const double first_correction = 1 - std::pow(adam.beta1, static_cast<double>(step));
  const double second_correction = std::sqrt(1 - std::pow(adam.beta2, static_cast<double>(step)));
  // Were it to round to zero, a zero gradient would give 0 / 0.
  const double scaled_epsilon =
      std::fmax(adam.epsilon * second_correction, double{math::kSmallestNormal<T>});
  // Each step may drop up to the smallest normal number from the second moment.
  const double dropped_root = std::sqrt(double{math::kSmallestNormal<T>} / (1 - adam.beta2));
  const double rounding = sizeof(T) == sizeof(float) ? 0x1p-24 : 0x1p-53;
  return {
      .beta1 = static_cast<T>(adam.beta1),
      .one_minus_beta1 = static_cast<T>(1 - adam.beta1),
      .beta2 = static_cast<T>(adam.beta2),
      .one_minus_beta2 = static_cast<T>(1 - adam.beta2),
      .step_size = static_cast<T>(learning_rate * second_correction / first_correction),
      .epsilon = static_cast<T>(scaled_epsilon),
      .weight_decay = static_cast<T>(adam.decoupled ? 0 : adam.weight_decay),
      .kept_weight = static_cast<T>(adam.decoupled ? 1 - learning_rate * adam.weight_decay : 1),
      .least_square = dropped_root > adam.epsilon * rounding ? T{math::kSmallestNormal<T>} : T{0},
  };
}

// For the `reason` of RefuseStepIf, the words that follow "`condition` holds 1, ".
inline const char* ComplaintOfRefusal(RefusalReason reason) {
  if (reason == RefusalReason::kNorm) {
    return "since the gradients' global norm is not finite (NaN or infinite), so they cannot be "
           "clipped";
  }
  if (reason == RefusalReason::kRate) {
    return "since the schedule gave a learning rate that is negative or not finite";
  }
  return "since a variable is listed twice with different gradients; list it once, with their sum";
}

}  // namespace backtape::internal

#endif  // BACKTAPE_C_KERNELS_PLANS_OPTIMIZER_PLAN_H_
