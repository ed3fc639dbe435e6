#include "examples/text/transformer.h"

#include <backtape/backtape.h>

#include <cmath>
#include <cstdint>

namespace backtape::examples {
namespace {

// Rows of norm about 1/2 keep the first logits small, at any width.
nn::Embedding SmallEmbedding(int64_t count, int64_t width) {
  return {count, width, {.initializer = nn::Normal(0.5 / std::sqrt(width))}};
}

Tensor Drop(const Tensor& x, double rate) { return rate == 0 ? x : Dropout(x, rate); }

}  // namespace

TransformerBlock::TransformerBlock(int64_t width, int64_t heads)
    : attention_norm(width),
      attention(width, heads),
      network_norm(width),
      expand(width, 4 * width),
      contract(4 * width, width) {}

Tensor TransformerBlock::operator()(const Tensor& x, double dropout) const {
  const Tensor h = x + Drop(attention(attention_norm(x), {.causal = true}), dropout);
  return h + Drop(contract(GeluTanh(expand(network_norm(h)))), dropout);
}

NamedVariables TransformerBlock::State() const {
  return nn::Collect({{"ln_1", attention_norm},
                      {"attn.c_attn.weight", attention.in_proj_weight},
                      {"attn.c_attn.bias", attention.in_proj_bias},
                      {"attn.c_proj", attention.out_proj},
                      {"ln_2", network_norm},
                      {"mlp.c_fc", expand},
                      {"mlp.c_proj", contract}});
}

Transformer::Transformer(const TransformerSize& size)
    : tokens(SmallEmbedding(size.vocabulary, size.width)),
      positions(SmallEmbedding(size.context, size.width)),
      norm(size.width) {
  for (int64_t i = 0; i < size.layers; ++i) blocks.emplace_back(size.width, size.heads);
}

Tensor Transformer::operator()(const Tensor& ids, double dropout) const {
  Tensor h = Drop(tokens(ids) + Slice(positions.weight, {0, 0}, {ids.size(1), -1}), dropout);
  for (const TransformerBlock& block : blocks) h = block(h, dropout);
  return Einsum("bpw,vw->bpv", {norm(h), tokens.weight});
}

NamedVariables Transformer::State() const {
  return nn::Collect({{"transformer.wte", tokens},
                      {"transformer.wpe", positions},
                      {"transformer.h", blocks},
                      {"transformer.ln_f", norm}});
}

}  // namespace backtape::examples
