// A language model with the architecture of GPT-2, at any size.

#ifndef BACKTAPE_EXAMPLES_TEXT_TRANSFORMER_H_
#define BACKTAPE_EXAMPLES_TEXT_TRANSFORMER_H_

#include <backtape/backtape.h>

#include <cstdint>
#include <vector>

namespace backtape::examples {

struct TransformerSize {
  int64_t vocabulary;
  // The most positions that it takes at once.
  int64_t context;
  int64_t width;
  int64_t heads;
  int64_t layers;
};

// Causal attention, and then a network on each position. Both add their result to their input.
struct TransformerBlock {
  TransformerBlock(int64_t width, int64_t heads);

  // `x` is [batch, positions, width], as is the result.
  Tensor operator()(const Tensor& x, double dropout) const;
  NamedVariables State() const;

  nn::LayerNorm attention_norm;
  nn::MultiHeadAttention attention;
  nn::LayerNorm network_norm;
  nn::Dense expand, contract;
};

struct Transformer {
  explicit Transformer(const TransformerSize& size);

  // From ids of [batch, positions], the logits of each one's successor: [batch, positions,
  // vocabulary].
  Tensor operator()(const Tensor& ids, double dropout = 0) const;
  // Under GPT-2's names.
  NamedVariables State() const;

  // The weight of `tokens` is also that of the output.
  nn::Embedding tokens, positions;
  std::vector<TransformerBlock> blocks;
  nn::LayerNorm norm;
};

}  // namespace backtape::examples

#endif  // BACKTAPE_EXAMPLES_TEXT_TRANSFORMER_H_
