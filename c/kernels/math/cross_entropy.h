// The per-class formulas of softmax cross-entropy, for every device. V is a floating-point type or
// a vector of one.

#ifndef BACKTAPE_C_KERNELS_MATH_CROSS_ENTROPY_H_
#define BACKTAPE_C_KERNELS_MATH_CROSS_ENTROPY_H_

#include "c/kernels/math/host_device.h"

namespace backtape::internal {

// `weight * value`, except that a weight of zero gives zero for infinity and NaN too.
template <typename V>
BACKTAPE_HOST_DEVICE V Weighted(V weight, V value) {
  return weight == V{} ? V{} : weight * value;
}

// One class's part of the loss. `maximum` is the greatest logit in its row, and `log_total` is the
// logarithm of the row's sum of exp(logit - maximum). The logits are halved because their distance
// may overflow where its product with the label does not.
template <typename V>
BACKTAPE_HOST_DEVICE V CrossEntropyTerm(V label, V logit, V maximum, V log_total) {
  return Weighted(label, (maximum / 2 - logit / 2) + log_total / 2) * 2;
}

// Whether a class is so likely that 1 - probability would lose digits. At most one in a row is.
template <typename V>
BACKTAPE_HOST_DEVICE auto IsDominant(V probability) {
  return probability > 0.75F;
}

// What the loss's derivatives need to know of a whole row.
template <typename V>
struct CrossEntropyRow {
  // The loss's derivative by one logit: label_total * probability - label.
  BACKTAPE_HOST_DEVICE V Gradient(V label, V probability) const {
    return IsDominant(probability) ? other_labels * probability - label * other_probabilities
                                   : Weighted(label_total, probability) - label;
  }

  V label_total;
  // Sums over all classes but the dominant one. They are not read if there is none.
  V other_labels, other_probabilities;
};

}  // namespace backtape::internal

#endif  // BACKTAPE_C_KERNELS_MATH_CROSS_ENTROPY_H_
