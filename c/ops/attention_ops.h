// Scaled dot-product attention, and the rotary embedding of its queries and keys.
//
//   Tensor mixed = ScaledDotProductAttention(RotaryEmbedding(q), RotaryEmbedding(k), v,
//                                            {.causal = true});

#ifndef BACKTAPE_C_OPS_ATTENTION_OPS_H_
#define BACKTAPE_C_OPS_ATTENTION_OPS_H_

#include <cstdint>
#include <optional>

#include "absl/status/status.h"
#include "c/ops/plans/attention_attributes.h"  // IWYU pragma: export
#include "c/tensor/operand.h"
#include "c/tensor/tensor.h"

namespace backtape {

class Generator;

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
  // The rate of dropout on the weights, from 0 to 1. It drops just what `Generator::Dropout` would
  // of all weights as [..., heads, queries, keys]. A rate of 0 takes no draw.
  double dropout = 0;
  // What dropout draws from. By default, the default runtime's generator.
  const Generator* generator = nullptr;
};

// Softmax(scale * query key^T + mask) value, for a `query` of [..., queries, depth], a `key` of
// [..., keys, depth] and a `value` of [..., keys, any depth]. A query that sees no key gives zeros,
// and passes on no gradient.
//
// The leading axes are the same, but that `key` and `value` may have fewer heads, which are the
// last of those axes. With 9 heads of queries and 3 of keys, the first three share the first key
// head.
//
// It and its gradients by those three take memory that is linear in the lengths. A mask's gradient,
// and those of higher order, store all the scores.
Tensor ScaledDotProductAttention(Operand query, Operand key, Operand value,
                                 const AttentionOptions& options = {});

struct RotaryOptions {
  // Pair i turns by base^(-2i / width) radians for each position.
  double base = 10000;
  // Null, or a floating vector with each pair's radians per position, in the place of `base`.
  Tensor frequencies;
  // How many leading features turn, which is even. By default all, or two for each of
  // `frequencies`.
  std::optional<int64_t> width;
  // Pair i is the features 2i and 2i + 1, as in GPT-J. Otherwise it is i and i + width / 2, as in
  // GPT-NeoX and in the Llama of the transformers package.
  bool interleaved = false;
  // `x` is [..., positions, heads, depth].
  bool positions_first = false;
};

// Turns pairs of features of `x`, which is [..., positions, depth], by angles in proportion to
// their position. The angles are worked out in double precision.
//
// `positions` holds integers. A scalar is the first position, from which the others count up.
// Otherwise it is [positions], or [batch, positions] with any number of the first axes of `x`.
Tensor RotaryEmbedding(Operand x, Operand positions = 0, const RotaryOptions& options = {});

namespace internal {

// The key of the generator's next draw, or of the default one's. c/runtime defines this.
Tensor NextKeyOf(const Generator* generator);

struct AttentionGradients {
  Tensor query, key, value;
};

// From the gradient `dy` of the result. `dropout_key` is null for a call without dropout.
AttentionGradients ScaledDotProductAttentionGrad(Operand query, Operand key, Operand value,
                                                 Operand dy, const AttentionOptions& options,
                                                 const Tensor& dropout_key);

// Attention to the first `length` keys alone, without dropout. `length` is an int64 scalar.
Tensor PrefixAttention(Operand query, Operand key, Operand value, Operand length,
                       const AttentionOptions& options);

// Puts `rows` into the variable whose resource is `cache`, from the position `start` on.
absl::Status WriteToCache(const Tensor& cache, Operand rows, Operand start);

Tensor RunRotaryEmbedding(Operand x, Operand positions, Operand factors,
                          const RotaryAttributes& attributes);

}  // namespace internal
}  // namespace backtape

#endif  // BACKTAPE_C_OPS_ATTENTION_OPS_H_
