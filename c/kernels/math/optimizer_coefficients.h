// The attributes of the optimizers' ops, and the scalars of one step.

#ifndef BACKTAPE_C_KERNELS_MATH_OPTIMIZER_COEFFICIENTS_H_
#define BACKTAPE_C_KERNELS_MATH_OPTIMIZER_COEFFICIENTS_H_

#include <cmath>
#include <cstdint>
#include <string>

#include "c/kernels/math/host_device.h"
#include "c/kernels/math/math.h"

namespace backtape::internal {

template <typename T>
struct SgdCoefficients {
  T learning_rate;
  T weight_decay;
  T momentum;
  bool nesterov;
};

// The attributes of SgdUpdate or MomentumUpdate.
struct SgdSettings {
  template <typename Call>
  static SgdSettings Of(const Call& call, bool has_momentum) {
    if (!has_momentum) return {.weight_decay = call.attribute(0).AsFloat()};
    return {call.attribute(0).AsFloat(), call.attribute(1).AsBool(), call.attribute(2).AsFloat()};
  }

  template <typename T>
  BACKTAPE_HOST_DEVICE SgdCoefficients<T> At(double learning_rate) const {
    return {static_cast<T>(learning_rate), static_cast<T>(weight_decay), static_cast<T>(momentum),
            nesterov};
  }

  double momentum;
  bool nesterov;
  double weight_decay;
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

// The attributes of AdamUpdate.
struct AdamSettings {
  template <typename Call>
  static AdamSettings Of(const Call& call) {
    return {call.attribute(0).AsFloat(), call.attribute(1).AsFloat(), call.attribute(2).AsFloat(),
            call.attribute(3).AsFloat(), call.attribute(4).AsBool()};
  }

  // The first `step` is 1.
  template <typename T>
  BACKTAPE_HOST_DEVICE AdamCoefficients<T> At(int64_t step, double learning_rate) const {
    const double first_correction = 1 - std::pow(beta1, static_cast<double>(step));
    const double second_correction = std::sqrt(1 - std::pow(beta2, static_cast<double>(step)));
    // Were it to round to zero, a zero gradient would give 0 / 0.
    const double scaled_epsilon =
        std::fmax(epsilon * second_correction, double{math::kSmallestNormal<T>});
    // Each step may drop up to the smallest normal number from the second moment.
    const double dropped_root = std::sqrt(double{math::kSmallestNormal<T>} / (1 - beta2));
    const double rounding = sizeof(T) == sizeof(float) ? 0x1p-24 : 0x1p-53;
    return {
        .beta1 = static_cast<T>(beta1),
        .one_minus_beta1 = static_cast<T>(1 - beta1),
        .beta2 = static_cast<T>(beta2),
        .one_minus_beta2 = static_cast<T>(1 - beta2),
        .step_size = static_cast<T>(learning_rate * second_correction / first_correction),
        .epsilon = static_cast<T>(scaled_epsilon),
        .weight_decay = static_cast<T>(decoupled ? 0 : weight_decay),
        .kept_weight = static_cast<T>(decoupled ? 1 - learning_rate * weight_decay : 1),
        .least_square = dropped_root > epsilon * rounding ? T{math::kSmallestNormal<T>} : T{0},
    };
  }

  double beta1, beta2, epsilon, weight_decay;
  bool decoupled;
};

// For the `reason` of RefuseStepIf, the words that follow "`condition` holds 1, ".
inline const char* ComplaintOfRefusal(const std::string& reason) {
  if (reason == "norm") {
    return "since the gradients' global norm is not finite (NaN or infinite), so they cannot be "
           "clipped";
  }
  if (reason == "rate") {
    return "since the schedule gave a learning rate that is negative or not finite";
  }
  return "since a variable is listed twice with different gradients; list it once, with their sum";
}

}  // namespace backtape::internal

#endif  // BACKTAPE_C_KERNELS_MATH_OPTIMIZER_COEFFICIENTS_H_
