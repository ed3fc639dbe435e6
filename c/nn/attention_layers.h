// Attention as a layer, which follows the conventions of c/nn/layers.h.

#ifndef BACKTAPE_C_NN_ATTENTION_LAYERS_H_
#define BACKTAPE_C_NN_ATTENTION_LAYERS_H_

#include <cstdint>

#include "c/core/dtype.h"
#include "c/nn/initializers.h"
#include "c/nn/layers.h"
#include "c/ops/attention_ops.h"
#include "c/runtime/named_variable.h"
#include "c/runtime/random.h"
#include "c/runtime/runtime.h"
#include "c/runtime/variable.h"
#include "c/tensor/operand.h"
#include "c/tensor/tensor.h"

namespace backtape::nn {

struct MultiHeadAttentionOptions {
  bool bias = true;
  Initializer initializer = GlorotUniform;
  DType dtype = DType::kFloat32;
  Generator generator = Runtime::Default().generator();
};

// Attention with `heads` heads, which divide `width`. Inputs are [..., positions, width], and the
// result has the shape of the query. A call's options are those of `ScaledDotProductAttention`,
// apart from `positions_first`: a bool mask is true where a query may see a key.
struct MultiHeadAttention {
  MultiHeadAttention(int64_t width, int64_t heads, const MultiHeadAttentionOptions& options = {});

  // Self-attention.
  Tensor operator()(Operand input, const AttentionOptions& options = {}) const;
  Tensor operator()(Operand query, const Tensor& key, const Tensor& value,
                    const AttentionOptions& options = {}) const;
  NamedVariables State() const;

  Variable in_proj_weight;  // [3 * width, width]: for the query, the key and the value.
  Variable in_proj_bias;    // [3 * width]
  Dense out_proj;
  int64_t heads;
};

}  // namespace backtape::nn

#endif  // BACKTAPE_C_NN_ATTENTION_LAYERS_H_
