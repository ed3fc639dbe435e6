#include "examples/text/transformer.h"

#include <backtape/backtape.h>

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "absl/status/status.h"
#include "examples/text/projection.h"

namespace backtape::examples {
namespace {

bool IsGpt2(const TransformerConfig& config) { return config.architecture == Architecture::kGpt2; }

// Rows of norm about 1/2 keep the first logits small, at any width.
nn::Embedding SmallEmbedding(int64_t count, int64_t width) {
  return {count, width, {.initializer = nn::Normal(0.5 / std::sqrt(width))}};
}

std::vector<Projection> AttentionInputs(const TransformerConfig& config) {
  const int64_t queries = config.heads * config.depth;
  const int64_t keys = config.key_heads * config.depth;
  if (IsGpt2(config)) return {Projection(config.width, 3 * queries, /*bias=*/true)};
  return {Projection(config.width, queries, /*bias=*/false),
          Projection(config.width, keys, /*bias=*/false),
          Projection(config.width, keys, /*bias=*/false)};
}

Tensor Drop(const Tensor& x, double rate) { return rate == 0 ? x : Dropout(x, rate); }

}  // namespace

Norm::Norm(const TransformerConfig& config)
    : weight(Ones({config.width})), epsilon(config.epsilon) {
  if (IsGpt2(config)) bias.emplace(Zeros({config.width}));
}

Tensor Norm::operator()(const Tensor& x) const {
  return bias ? LayerNorm(x, weight, *bias, epsilon) : RmsNorm(x, weight, epsilon);
}

NamedVariables Norm::State() const {
  return nn::Collect({{"weight", weight}, {"bias", bias.value_or(Variable())}});
}

TransformerBlock::TransformerBlock(const TransformerConfig& config)
    : config(config),
      attention_norm(config),
      attention_inputs(AttentionInputs(config)),
      attention_output(config.heads * config.depth, config.width, /*bias=*/IsGpt2(config)),
      network_norm(config),
      expand(config.width, config.hidden, /*bias=*/IsGpt2(config)),
      contract(config.hidden, config.width, /*bias=*/IsGpt2(config)) {
  if (!IsGpt2(config)) gate.emplace(config.width, config.hidden, /*bias=*/false);
}

Tensor TransformerBlock::Attend(const Tensor& x, const nn::KeyValueCache* cache) const {
  std::vector<Tensor> qkv;
  qkv.reserve(attention_inputs.size());
  for (const Projection& projection : attention_inputs) qkv.push_back(projection(x));
  if (qkv.size() == 1) qkv = Split(qkv[0], 3, -1);
  if (qkv.size() != 3) return Tensor(absl::ResourceExhaustedError("out of memory"));
  for (Tensor& each : qkv) each = Reshape(each, {x.size(0), x.size(1), -1, config.depth});
  if (!IsGpt2(config)) {
    const RotaryOptions rotary = {.base = config.rotary_base, .positions_first = true};
    for (const int i : {0, 1}) {
      qkv[i] = RotaryEmbedding(qkv[i], cache != nullptr ? Operand(cache->Length()) : 0, rotary);
    }
  }
  const AttentionOptions options = {.causal = true, .positions_first = true};
  const Tensor mixed = cache != nullptr
                           ? cache->Attend(qkv[0], qkv[1], qkv[2], options)
                           : ScaledDotProductAttention(qkv[0], qkv[1], qkv[2], options);
  return attention_output(Reshape(mixed, {x.size(0), x.size(1), -1}));
}

Tensor TransformerBlock::operator()(const Tensor& x, double dropout,
                                    const nn::KeyValueCache* cache) const {
  const Tensor h = x + Drop(Attend(attention_norm(x), cache), dropout);
  const Tensor normal = network_norm(h);
  const Tensor inner = gate ? Silu((*gate)(normal)) * expand(normal) : GeluTanh(expand(normal));
  return h + Drop(contract(inner), dropout);
}

NamedVariables TransformerBlock::State() const {
  if (!gate) {
    return nn::Collect({{"ln_1", attention_norm},
                        {"attn.c_attn", attention_inputs[0]},
                        {"attn.c_proj", attention_output},
                        {"ln_2", network_norm},
                        {"mlp.c_fc", expand},
                        {"mlp.c_proj", contract}});
  }
  return nn::Collect({{"input_layernorm", attention_norm},
                      {"self_attn.q_proj", attention_inputs[0]},
                      {"self_attn.k_proj", attention_inputs[1]},
                      {"self_attn.v_proj", attention_inputs[2]},
                      {"self_attn.o_proj", attention_output},
                      {"post_attention_layernorm", network_norm},
                      {"mlp.gate_proj", *gate},
                      {"mlp.up_proj", expand},
                      {"mlp.down_proj", contract}});
}

Transformer::Transformer(const TransformerConfig& config)
    : config(config),
      tokens(SmallEmbedding(config.vocabulary, config.width)),
      norm(config),
      output(config.is_tied ? tokens.weight
                            : SmallEmbedding(config.vocabulary, config.width).weight) {
  if (IsGpt2(config)) positions = SmallEmbedding(config.context, config.width);
  for (int64_t i = 0; i < config.layers; ++i) blocks.emplace_back(config);
}

Tensor Transformer::Features(const Tensor& ids, double dropout,
                             const TransformerCache& cache) const {
  Tensor h = tokens(ids);
  if (positions) {
    const Tensor places = Range(Constant(int64_t{0}), Constant(ids.size(1)));
    h = h + (*positions)(cache.empty() ? places : places + cache[0].Length());
  }
  h = Drop(h, dropout);
  for (size_t i = 0; i < blocks.size(); ++i) {
    h = blocks[i](h, dropout, cache.empty() ? nullptr : &cache[i]);
  }
  return h;
}

Tensor Transformer::Logits(const Tensor& features) const {
  return Einsum("...w,vw->...v", {norm(features), output});
}

Tensor Transformer::operator()(const Tensor& ids, double dropout) const {
  return Logits(Features(ids, dropout, {}));
}

TransformerCache Transformer::NewCache(int64_t batch, int64_t capacity) const {
  TransformerCache cache;
  for (size_t i = 0; i < blocks.size(); ++i) {
    cache.emplace_back(batch, config.key_heads, capacity, config.depth);
  }
  return cache;
}

Tensor Transformer::Continue(const Tensor& ids, const TransformerCache& cache) const {
  return Logits(Index(Features(ids, /*dropout=*/0, cache), {kAll, -1}));
}

NamedVariables Transformer::State() const {
  const Variable own_output = config.is_tied ? Variable() : output;
  if (positions) {
    return nn::Collect({{"transformer.wte", tokens},
                        {"transformer.wpe", *positions},
                        {"transformer.h", blocks},
                        {"transformer.ln_f", norm},
                        {"lm_head.weight", own_output}});
  }
  return nn::Collect({{"model.embed_tokens", tokens},
                      {"model.layers", blocks},
                      {"model.norm", norm},
                      {"lm_head.weight", own_output}});
}

}  // namespace backtape::examples
