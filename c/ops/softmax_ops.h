// Ops of neural networks. Classes lie along the last axis, and a logit of -inf masks its class.

#ifndef BACKTAPE_C_OPS_SOFTMAX_OPS_H_
#define BACKTAPE_C_OPS_SOFTMAX_OPS_H_

#include "c/tensor/operand.h"
#include "c/tensor/tensor.h"

namespace backtape {

// `value` plus the vector `bias`, which is as long as its last axis.
Tensor BiasAdd(Operand value, Operand bias);

// exp(logits), scaled to sum to 1; and its logarithm. Neither overflows.
Tensor Softmax(Operand logits);
Tensor LogSoftmax(Operand logits);

// Per example, the sum of `-labels * LogSoftmax(logits)`. A label of 0 contributes nothing.
Tensor SoftmaxCrossEntropy(Operand logits, Operand labels);

// Likewise, with one class index per example. An index that is no class is an error.
Tensor SparseSoftmaxCrossEntropy(Operand logits, Operand labels);

}  // namespace backtape

#endif  // BACKTAPE_C_OPS_SOFTMAX_OPS_H_
