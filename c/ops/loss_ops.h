// Losses. Classes lie along the last axis, and a logit of -inf masks its class.
//
//   Tensor loss = CrossEntropy(logits, tokens, {.ignore_index = kPad, .label_smoothing = 0.1});
//   Tensor loss = Mean(SigmoidCrossEntropy(logits, labels));

#ifndef BACKTAPE_C_OPS_LOSS_OPS_H_
#define BACKTAPE_C_OPS_LOSS_OPS_H_

#include <cstdint>

#include "absl/types/span.h"
#include "c/ops/formula_ops.h"
#include "c/ops/plans/loss_attributes.h"  // IWYU pragma: export
#include "c/tensor/operand.h"
#include "c/tensor/tensor.h"

namespace backtape {

struct CrossEntropyOptions {
  // Null, or a vector with a factor for each class's part of the loss.
  Tensor class_weights;
  // An example with this class index has a loss and a gradient of exactly 0, even if its logits are
  // NaN or -inf, and does not count in the mean.
  int64_t ignore_index = internal::kDefaultIgnoreIndex;
  // The part of each label, from 0 to 1, that is spread evenly over the classes.
  double label_smoothing = 0;
  // With class indices, kMean divides the sum by the total weight of the examples' classes, and
  // with probabilities by the number of examples. If that divisor is 0, as when all examples are
  // ignored, the mean and its gradient are 0.
  LossReduction reduction = LossReduction::kMean;
};

// Per example, the sum over the classes of `-class_weights * labels * LogSoftmax(logits)`, which is
// then reduced. Integer `labels` have a class index per example, and one that is neither a class
// nor the ignored one is an error. Floating `labels` have a probability per logit.
Tensor CrossEntropy(Operand logits, Operand labels, const CrossEntropyOptions& options = {});

// Element by element, with a `pos_weight` of 1 and a `delta` of 1. activation_ops.def describes the
// overloads that take those.
Tensor SigmoidCrossEntropy(Operand logits, Operand labels);
Tensor Huber(Operand predictions, Operand labels);

struct CtcOptions {
  // The logits are [frames, batch, classes]. Otherwise they are [batch, frames, classes].
  bool logits_time_major = true;
  // The class of the blank. A negative one counts from the end.
  int64_t blank_index = 0;
};

// Connectionist temporal classification (Graves et al., 2006). Per sequence, -log of the chance
// that its frames, each drawn from Softmax(logits), spell its labels once repeats are merged and
// blanks are dropped.
//
// `labels` is [batch, any width], and holds classes other than the blank. The two vectors of
// lengths say how many frames and labels each sequence has. The rest is padding, whose values do
// not matter. If the frames cannot spell the labels, the loss is infinite and its gradient is 0.
// Derivatives go up to the fifth order.
Tensor CtcLoss(Operand logits, Operand labels, Operand logit_length, Operand label_length,
               const CtcOptions& options = {});

namespace internal {

// The gradient of Sum(CtcLoss) by `logits`, differentiated along each of `directions`. With one
// direction, that is the product of the Hessian with it.
Tensor CtcLossDerivative(Operand logits, Operand labels, Operand logit_length, Operand label_length,
                         absl::Span<const Tensor> directions, const CtcAttributes& attributes);

}  // namespace internal
}  // namespace backtape

#endif  // BACKTAPE_C_OPS_LOSS_OPS_H_
