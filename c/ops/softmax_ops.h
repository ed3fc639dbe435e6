// Softmax and its losses. Classes lie along the last axis, and a logit of -inf masks its class.

#ifndef BACKTAPE_C_OPS_SOFTMAX_OPS_H_
#define BACKTAPE_C_OPS_SOFTMAX_OPS_H_

#include "c/ops/formula_ops.h"
#include "c/tensor/operand.h"
#include "c/tensor/tensor.h"

namespace backtape {

// exp(logits), scaled to sum to 1; and its logarithm. Neither overflows.
Tensor Softmax(Operand logits);
Tensor LogSoftmax(Operand logits);

// Per example, the sum of `-labels * LogSoftmax(logits)`. A label of 0 contributes nothing.
Tensor SoftmaxCrossEntropy(Operand logits, Operand labels);

// Likewise, with one class index per example. An index that is no class is an error.
Tensor SparseSoftmaxCrossEntropy(Operand logits, Operand labels);

namespace internal {

// The two ops that the derivatives of softmax are made of, to any order. Sums run along the last
// axis. Both ops keep their digits where one weight is nearly the whole of its row.

// values * Sum(weights) - Sum(values * weights). If the weights are probabilities, that is each
// value's distance from the mean.
Tensor CenterRows(Operand values, Operand weights);

// values * Sum(weights) - weights * Sum(values), whose rows sum to 0. It is CenterRows' adjoint.
Tensor BalanceRows(Operand values, Operand weights);

}  // namespace internal
}  // namespace backtape

#endif  // BACKTAPE_C_OPS_SOFTMAX_OPS_H_
