// Normalisations as layers, which follow the conventions of c/nn/layers.h.

#ifndef BACKTAPE_C_NN_NORMALIZATION_LAYERS_H_
#define BACKTAPE_C_NN_NORMALIZATION_LAYERS_H_

#include <cstdint>

#include "c/core/dtype.h"
#include "c/core/shape.h"
#include "c/runtime/named_variable.h"
#include "c/runtime/variable.h"
#include "c/tensor/operand.h"
#include "c/tensor/tensor.h"

namespace backtape::nn {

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

struct RmsNormOptions {
  double epsilon = 1e-6;
  DType dtype = DType::kFloat32;
};

// Divides each example by its root mean square over its last axes, which have `shape`, or over the
// last one.
struct RmsNorm {
  explicit RmsNorm(const Shape& shape, const RmsNormOptions& options = {});
  explicit RmsNorm(int64_t size, const RmsNormOptions& options = {})
      : RmsNorm(Shape({size}), options) {}

  Tensor operator()(Operand input) const;
  NamedVariables State() const;

  Variable weight;  // Starts at 1.
  double epsilon;
};

struct GroupNormOptions {
  double epsilon = 1e-5;
  DType dtype = DType::kFloat32;
};

// Normalises each example of [batch, ..., channels] over each group of consecutive channels. With
// as many groups as channels, this is instance normalisation.
struct GroupNorm {
  GroupNorm(int64_t groups, int64_t channels, const GroupNormOptions& options = {});

  Tensor operator()(Operand input) const;
  NamedVariables State() const;

  Variable weight;  // [channels], and starts at 1.
  Variable bias;
  int64_t groups;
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

}  // namespace backtape::nn

#endif  // BACKTAPE_C_NN_NORMALIZATION_LAYERS_H_
