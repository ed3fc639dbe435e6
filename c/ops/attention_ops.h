// Scaled dot-product attention.
//
//   Tensor mixed = ScaledDotProductAttention(q, k, v, {.causal = true});

#ifndef BACKTAPE_C_OPS_ATTENTION_OPS_H_
#define BACKTAPE_C_OPS_ATTENTION_OPS_H_

#include <cstdint>
#include <optional>

#include "c/core/attribute.h"
#include "c/tensor/operand.h"
#include "c/tensor/tensor.h"

namespace backtape {

// Which query and which key are at one position, where their numbers differ.
enum class CausalAlignment : uint8_t {
  // As kStart, but refused if there are fewer queries than keys, where both ends make sense.
  kUnspecified,
  // The first ones: query i sees no key after key i.
  kStart,
  // The last ones, as when new tokens attend to a cache of earlier keys and to their own.
  kEnd,
};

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

// From the attribute `causal_alignment`, or nothing if that names none.
std::optional<CausalAlignment> CausalAlignmentOf(const Attribute& name);

struct AttentionGradients {
  Tensor query, key, value;
};

// From the gradient `dy` of the result.
AttentionGradients ScaledDotProductAttentionGrad(Operand query, Operand key, Operand value,
                                                 Operand dy, const AttentionOptions& options);

}  // namespace internal
}  // namespace backtape

#endif  // BACKTAPE_C_OPS_ATTENTION_OPS_H_
