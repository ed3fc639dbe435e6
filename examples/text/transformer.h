// A language model with the architecture of GPT-2 or of Llama, at any size.

#ifndef BACKTAPE_EXAMPLES_TEXT_TRANSFORMER_H_
#define BACKTAPE_EXAMPLES_TEXT_TRANSFORMER_H_

#include <backtape/backtape.h>

#include <cstdint>
#include <optional>
#include <vector>

#include "examples/text/projection.h"

namespace backtape::examples {

enum class Architecture : uint8_t {
  // Learnt positions, layer normalisation, biases, and a network with GELU.
  kGpt2,
  // Rotary positions, RMS normalisation, no biases, and a network with a gate.
  kLlama,
};

struct TransformerConfig {
  int64_t vocabulary;
  // The most positions that it takes.
  int64_t context;
  int64_t width;
  int64_t heads;
  int64_t layers;
  Architecture architecture = Architecture::kGpt2;
  // The features of each head.
  int64_t depth = heads > 0 ? width / heads : 0;
  // In Llama they may be fewer, and then divide `heads`.
  int64_t key_heads = heads;
  // The features inside a block's network.
  int64_t hidden = 4 * width;
  double epsilon = 1e-5;
  double rotary_base = 10000;
  // Whether the weight of the tokens' embedding is also that of the output.
  bool is_tied = true;
};

// Layer normalisation in GPT-2, and RMS normalisation, without a bias, in Llama.
struct Norm {
  explicit Norm(const TransformerConfig& config);

  Tensor operator()(const Tensor& x) const;
  NamedVariables State() const;

  Variable weight;
  std::optional<Variable> bias;
  double epsilon;
};

// Causal attention, and then a network on each position. Both add their result to their input.
struct TransformerBlock {
  explicit TransformerBlock(const TransformerConfig& config);

  // `x` is [batch, positions, width], as is the result. With a cache, it follows what that holds.
  Tensor operator()(const Tensor& x, double dropout, const nn::KeyValueCache* cache) const;
  NamedVariables State() const;

  TransformerConfig config;
  Norm attention_norm;
  // For the queries, the keys and the values. GPT-2 has one for all three.
  std::vector<Projection> attention_inputs;
  Projection attention_output;
  Norm network_norm;
  std::optional<Projection> gate;
  Projection expand, contract;

 private:
  Tensor Attend(const Tensor& x, const nn::KeyValueCache* cache) const;
};

// One for each block.
using TransformerCache = std::vector<nn::KeyValueCache>;

struct Transformer {
  explicit Transformer(const TransformerConfig& config);

  // From ids of [batch, positions], the logits of each one's successor: [batch, positions,
  // vocabulary].
  Tensor operator()(const Tensor& ids, double dropout = 0) const;

  // An empty cache for texts of up to `capacity` ids.
  TransformerCache NewCache(int64_t batch, int64_t capacity) const;
  // Adds `ids` to the texts in `cache`, and gives the logits of what follows: [batch, vocabulary].
  Tensor Continue(const Tensor& ids, const TransformerCache& cache) const;

  // Under the names that the transformers package gives them.
  NamedVariables State() const;

  TransformerConfig config;
  nn::Embedding tokens;
  std::optional<nn::Embedding> positions;
  std::vector<TransformerBlock> blocks;
  Norm norm;
  // [vocabulary, width], which may be the weight of `tokens`.
  Variable output;

 private:
  // The last block's result. `cache` is empty if there is none.
  Tensor Features(const Tensor& ids, double dropout, const TransformerCache& cache) const;
  Tensor Logits(const Tensor& features) const;
};

}  // namespace backtape::examples

#endif  // BACKTAPE_EXAMPLES_TEXT_TRANSFORMER_H_
