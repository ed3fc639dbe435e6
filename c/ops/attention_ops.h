// Scaled dot-product attention.
//
//   Tensor mixed = ScaledDotProductAttention(q, k, v, {.causal = true});

#ifndef BACKTAPE_C_OPS_ATTENTION_OPS_H_
#define BACKTAPE_C_OPS_ATTENTION_OPS_H_

#include <optional>

#include "c/ops/plans/attention_attributes.h"  // IWYU pragma: export
#include "c/tensor/operand.h"
#include "c/tensor/tensor.h"

namespace backtape {

struct AttentionOptions {
  // Null, or a tensor that broadcasts to [..., heads, queries, keys] in either layout. A bool one
  // is true where a query may see a key. A floating one is added to the scores; -inf hides a key.
  Tensor mask;
  // A query sees no key after its own position. This holds on top of any mask.
  bool causal = false;
  // By default 1 / sqrt(depth).
  std::optional<double> scale;
  // The inputs and the result are [..., positions, heads, depth], which is a mere reshape of a
  // dense layer's result.
  bool positions_first = false;
  // Counts only with `causal`.
  CausalAlignment causal_alignment = CausalAlignment::kUnspecified;
};

// Softmax(scale * query key^T + mask) value, for a `query` of [..., queries, depth], a `key` of
// [..., keys, depth] and a `value` of [..., keys, any depth]. Their leading axes, such as batch and
// heads, are the same. A query that sees no key gives zeros, and passes on no gradient.
//
// It and its gradients by those three take memory that is linear in the lengths. A mask's gradient,
// and those of higher order, store all the scores.
Tensor ScaledDotProductAttention(Operand query, Operand key, Operand value,
                                 const AttentionOptions& options = {});

namespace internal {

struct AttentionGradients {
  Tensor query, key, value;
};

// From the gradient `dy` of the result.
AttentionGradients ScaledDotProductAttentionGrad(Operand query, Operand key, Operand value,
                                                 Operand dy, const AttentionOptions& options);

}  // namespace internal
}  // namespace backtape

#endif  // BACKTAPE_C_OPS_ATTENTION_OPS_H_
