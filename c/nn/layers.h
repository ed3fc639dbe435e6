// Layers: plain structs of variables, with PyTorch's names and layouts, so that its weights load as
// they are. Calling one computes, and `State()` lists its variables; c/nn/model.h joins those
// lists.
//
//   const nn::Dense dense(784, 10);
//   Tensor logits = dense(images);
//
// Copies share their variables, and assigning a member ties weights. Variables are made on the
// current device, and biases start at 0. A bad argument leaves its error in the variables, and so
// in every result.

#ifndef BACKTAPE_C_NN_LAYERS_H_
#define BACKTAPE_C_NN_LAYERS_H_

#include <cstdint>

#include "c/core/dtype.h"
#include "c/core/shape.h"
#include "c/nn/initializers.h"
#include "c/ops/attention_ops.h"
#include "c/runtime/named_variable.h"
#include "c/runtime/random.h"
#include "c/runtime/runtime.h"
#include "c/runtime/variable.h"
#include "c/tensor/operand.h"
#include "c/tensor/tensor.h"

namespace backtape::nn {

struct DenseOptions {
  bool bias = true;
  Initializer initializer = GlorotUniform;
  DType dtype = DType::kFloat32;
  Generator generator = Runtime::Default().generator();
};

// [..., inputs] to [..., outputs].
struct Dense {
  Dense(int64_t inputs, int64_t outputs, const DenseOptions& options = {});

  Tensor operator()(Operand input) const;
  NamedVariables State() const;

  Variable weight;  // [outputs, inputs]
  Variable bias;    // [outputs]
};

struct EmbeddingOptions {
  Initializer initializer = Normal(1);
  DType dtype = DType::kFloat32;
  Generator generator = Runtime::Default().generator();
};

// Int32 or int64 ids of any shape to [..., width]. An id outside [0, count) is an error.
struct Embedding {
  Embedding(int64_t count, int64_t width, const EmbeddingOptions& options = {});

  Tensor operator()(Operand ids) const;
  NamedVariables State() const;

  Variable weight;  // [count, width]
};

struct LayerNormOptions {
  double epsilon = 1e-5;
  DType dtype = DType::kFloat32;
};

// Normalises each example over its last axes, which have `shape`, or over the last one.
struct LayerNorm {
  explicit LayerNorm(const Shape& shape, const LayerNormOptions& options = {});
  explicit LayerNorm(int64_t size, const LayerNormOptions& options = {})
      : LayerNorm(Shape({size}), options) {}

  Tensor operator()(Operand input) const;
  NamedVariables State() const;

  Variable weight;  // Starts at 1.
  Variable bias;
  double epsilon;
};

struct BatchNormOptions {
  // The share of each batch in the running statistics, from 0 to 1.
  double momentum = 0.1;
  double epsilon = 1e-5;
  DType dtype = DType::kFloat32;
};

// Normalises each channel, along the last axis, over all other axes.
struct BatchNorm {
  explicit BatchNorm(int64_t channels, const BatchNormOptions& options = {});

  // While `training`, it uses the batch's statistics, and moves the running ones toward its mean
  // and its unbiased variance. That takes two values per channel; an empty batch changes nothing.
  // Otherwise it uses the running statistics.
  Tensor operator()(Operand input, bool training) const;
  NamedVariables State() const;

  Variable weight;  // Starts at 1.
  Variable bias;
  // These are not trainable.
  Variable running_mean, running_var, num_batches_tracked;
  double momentum, epsilon;
};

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

#endif  // BACKTAPE_C_NN_LAYERS_H_
