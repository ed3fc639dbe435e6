// What a call of an optimizer's op does to each variable, and the scalars of that step, on any
// device.

#ifndef BACKTAPE_C_KERNELS_PLANS_OPTIMIZER_PLAN_H_
#define BACKTAPE_C_KERNELS_PLANS_OPTIMIZER_PLAN_H_

#include <cmath>
#include <cstddef>
#include <cstdint>

#include "c/core/dtype.h"
#include "c/eager/kernel_registry.h"
#include "c/kernels/math/host_device.h"
#include "c/kernels/math/math.h"
#include "c/kernels/math/optimizer_coefficients.h"
#include "c/ops/plans/optimizer_attributes.h"

namespace backtape::internal {

enum class UpdateOp : uint8_t { kSgd, kMomentum, kAdam, kGrouped, kAverage };

// The rows of a variable that a step changes, and the form of their gradient.
enum class RowVisit : uint8_t {
  kAllOfDense,
  // A lazy step leaves a row alone if its gradient is all zeros.
  kNonzeroOfDense,
  // A row that a row-sparse gradient does not list gets zeros.
  kAllOfSparse,
  // Only those that it lists.
  kListed,
};

// The pointers are to the device's memory. State that the options do not need is null.
struct VariableUpdate {
  DType dtype;
  UpdateOptions options = {};
  int64_t group = 0;
  // Of its rate in the call's first input.
  int64_t rate_position = 0;
  // A scalar has one row, and an empty variable none.
  int64_t num_rows = 0;
  int64_t row_size = 1;
  void* weights = nullptr;
  void* first_moments = nullptr;
  void* second_moments = nullptr;
  void* velocities = nullptr;
  int64_t* step = nullptr;
  RowVisit visit = RowVisit::kAllOfDense;
  // All of a dense gradient, or the values of a row-sparse one.
  const void* gradients = nullptr;
  // Those of a row-sparse gradient; see `RowSparseTensor`.
  const int64_t* rows = nullptr;
  int64_t num_entries = 0;
};

// The updates of one call, which must outlive it. It allocates nothing.
class UpdatePlan {
 public:
  UpdatePlan(const KernelCall& call, UpdateOp op);

  size_t size() const { return size_; }
  VariableUpdate operator[](size_t i) const;

 private:
  const KernelCall& call_;
  UpdateOp op_;
  size_t size_;
};

// Whether an entry of a row-sparse gradient only repeats the last row. So do all entries after it.
BACKTAPE_HOST_DEVICE inline bool IsPadding(const int64_t* rows, int64_t entry) {
  return entry > 0 && rows[entry] == rows[entry - 1];
}

// The first entry whose row is `row` or later, or else `num_entries`.
BACKTAPE_HOST_DEVICE inline int64_t FirstEntryFrom(const int64_t* rows, int64_t num_entries,
                                                   int64_t row) {
  int64_t low = 0;
  for (int64_t high = num_entries; low < high;) {
    const int64_t middle = low + (high - low) / 2;
    if (rows[middle] < row) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

template <typename T>
BACKTAPE_HOST_DEVICE SgdCoefficients<T> PlanSgdStep(const UpdateOptions& sgd,
                                                    double learning_rate) {
  // average += rate * (value - average) is a step with `value` for its gradient.
  if (sgd.rule == UpdateRule::kAverage) return {static_cast<T>(-learning_rate), -1, 0, false};
  return {static_cast<T>(learning_rate), static_cast<T>(sgd.weight_decay),
          static_cast<T>(sgd.momentum), sgd.nesterov};
}

// For Adam, whose first `step` is 1, or for RMSprop, where that is null.
template <typename T>
BACKTAPE_HOST_DEVICE RmsPropCoefficients<T> PlanAdaptiveStep(const UpdateOptions& adam,
                                                             const int64_t* step,
                                                             double learning_rate) {
  double beta1 = adam.beta2;
  double first_correction = 1;
  double second_correction = 1;
  if (step != nullptr) {
    beta1 = adam.beta1;
    first_correction = 1 - std::pow(adam.beta1, static_cast<double>(*step));
    second_correction = std::sqrt(1 - std::pow(adam.beta2, static_cast<double>(*step)));
  }
  // Were it to round to zero, a zero gradient would give 0 / 0.
  const double scaled_epsilon =
      std::fmax(adam.epsilon * second_correction, double{math::kSmallestNormal<T>});
  // Each step may drop up to the smallest normal number from the second moment.
  const double dropped_root = std::sqrt(double{math::kSmallestNormal<T>} / (1 - adam.beta2));
  const double rounding = sizeof(T) == sizeof(float) ? 0x1p-24 : 0x1p-53;
  const bool decoupled = adam.decoupled && step != nullptr;
  const AdamCoefficients<T> moments = {
      .beta1 = static_cast<T>(beta1),
      .one_minus_beta1 = static_cast<T>(1 - beta1),
      .beta2 = static_cast<T>(adam.beta2),
      .one_minus_beta2 = static_cast<T>(1 - adam.beta2),
      .step_size = static_cast<T>(learning_rate * second_correction / first_correction),
      .epsilon = static_cast<T>(scaled_epsilon),
      .weight_decay = static_cast<T>(decoupled ? 0 : adam.weight_decay),
      .kept_weight = static_cast<T>(decoupled ? 1 - learning_rate * adam.weight_decay : 1),
      .least_square = dropped_root > adam.epsilon * rounding ? T{math::kSmallestNormal<T>} : T{0},
  };
  return {moments, static_cast<T>(adam.momentum)};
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
  if (reason == RefusalReason::kSwapped) {
    return "since the averages are swapped into the variables; swap them back first";
  }
  return "since a variable is listed twice with different gradients; list it once, with their sum";
}

}  // namespace backtape::internal

#endif  // BACKTAPE_C_KERNELS_PLANS_OPTIMIZER_PLAN_H_
