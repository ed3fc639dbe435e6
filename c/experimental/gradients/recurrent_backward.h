// The backward ops of Lstm and Gru, as the gradient rules see them. `RecurrentCell` has the
// positions of the arguments, and a null tensor is zero.

#ifndef BACKTAPE_C_EXPERIMENTAL_GRADIENTS_RECURRENT_BACKWARD_H_
#define BACKTAPE_C_EXPERIMENTAL_GRADIENTS_RECURRENT_BACKWARD_H_

#include <cstddef>

#include "absl/types/span.h"
#include "c/core/shape.h"
#include "c/eager/gradients.h"
#include "c/ops/plans/recurrent_attributes.h"
#include "c/tensor/tensor.h"

namespace backtape::internal {

// What the backward op takes, apart from gradients.
struct SavedRecurrence {
  // A bool for each token, as [batch, steps, 1] or time first, which is false in the padding. Null
  // where there can be no padding.
  Tensor RealTokens() const;

  // The blocks of `all_gates` that `weight_hh` feeds.
  Tensor HiddenGates(const Tensor& all_gates) const;

  RecurrentCell cell;
  RecurrentAttributes attributes;
  Tensor gates, carried, weight_hh, lengths;
};

// `sequence` with zeros in its padding, given the `RealTokens`.
Tensor WithoutPadding(Tensor sequence, const Tensor& real_tokens);

// Each token of `sequence` times `matrix`, as one product.
Tensor MultiplyTokens(const Tensor& sequence, const Tensor& matrix);

// The rule of LstmGrad and GruGrad. It is written in plain ops, a step at a time.
class RecurrentGradRule {
 public:
  RecurrentGradRule(const ForwardOperation& op, RecurrentCell cell);

  // Sets at least the `wanted` ones of `result`.
  void Apply(absl::Span<const Tensor> g, InputMask wanted, absl::Span<Tensor> result) const;

 private:
  SavedRecurrence saved_;
  Tensor upstream_[kLstmCell.num_outputs()];
  Tensor total_dgates_;
};

}  // namespace backtape::internal

#endif  // BACKTAPE_C_EXPERIMENTAL_GRADIENTS_RECURRENT_BACKWARD_H_
