// The keys and values that one attention layer has seen so far, so that a model which writes a
// token at a time computes each position once.
//
//   const nn::KeyValueCache cache(/*batch=*/1, /*heads=*/3, /*capacity=*/2048, /*depth=*/64);
//   const Tensor start = cache.Length();
//   Tensor mixed = cache.Attend(RotaryEmbedding(q, start), RotaryEmbedding(k, start), v,
//                               {.causal = true});
//
// All its state is in variables, so one trace of a step serves every length. Copies share them.
// Calls on one cache must not overlap.
//
// The cache is an assignment to a tape: a derivative that would pass through a key or a value in it
// is refused. To train, use `ScaledDotProductAttention`.

#ifndef BACKTAPE_C_NN_KEY_VALUE_CACHE_H_
#define BACKTAPE_C_NN_KEY_VALUE_CACHE_H_

#include <cstdint>
#include <optional>

#include "absl/status/status.h"
#include "c/core/dtype.h"
#include "c/ops/attention_ops.h"
#include "c/runtime/named_variable.h"
#include "c/runtime/variable.h"
#include "c/tensor/operand.h"
#include "c/tensor/tensor.h"

namespace backtape::nn {

struct KeyValueCacheOptions {
  // By default that of the keys.
  std::optional<int64_t> value_depth;
  DType dtype = DType::kFloat32;
};

struct KeyValueCache {
  // An empty cache on the current device, with room for `capacity` positions of `heads` key heads.
  // A bad argument leaves its error in the variables, and so in every result.
  KeyValueCache(int64_t batch, int64_t heads, int64_t capacity, int64_t depth,
                const KeyValueCacheOptions& options = {});

  // Appends `key` and `value` in place, and gives `ScaledDotProductAttention` of `query` to all
  // that the cache then holds. They are [batch, heads, positions, depth], unless `positions_first`.
  //
  // Under `causal` the queries are by default the last positions. A mask's last axis has size 1, or
  // any from the new length to the capacity. Dropout is refused, and so are more positions than
  // there is room for. After an error the cache holds what it did before. A GPU reports some errors
  // only at a later read, when the positions have been counted: `Truncate` then takes them back.
  Tensor Attend(Operand query, Operand key, Operand value,
                const AttentionOptions& options = {}) const;

  // How many positions it holds: an int64 scalar on the CPU.
  Tensor Length() const { return length.Read(); }

  // Forgets all but the first `count` positions, which is an integer scalar. So 0 empties it.
  absl::Status Truncate(Operand count) const;

  NamedVariables State() const;

  // None is trainable. While a snapshot of the keys or the values is alive, appending copies them.
  Variable keys, values;  // [batch, heads, capacity, depth]
  Variable length;
};

}  // namespace backtape::nn

#endif  // BACKTAPE_C_NN_KEY_VALUE_CACHE_H_
