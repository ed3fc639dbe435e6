// What all layers do with their variables. Each error starts with the name in `layer`.

#ifndef BACKTAPE_C_NN_LAYER_VARIABLES_H_
#define BACKTAPE_C_NN_LAYER_VARIABLES_H_

#include <cstdint>

#include "absl/status/status.h"
#include "c/core/dtype.h"
#include "c/core/shape.h"
#include "c/nn/initializers.h"
#include "c/ops/array_ops.h"
#include "c/runtime/random.h"
#include "c/runtime/variable.h"
#include "c/tensor/tensor.h"

namespace backtape::internal {

Variable NewVariable(const char* layer, const Tensor& value, bool trainable = true);

// It is an error if the initializer is null, or gives another dtype or shape. One of the library's
// own takes its random key now, but computes a large weight only when that is first used.
Variable NewWeight(const char* layer, const Shape& shape, const nn::Initializer& initializer,
                   DType dtype, const Generator& generator);

// `options` has an initializer, a dtype and a generator.
template <typename Options>
Variable NewWeight(const char* layer, const Shape& shape, const Options& options) {
  return NewWeight(layer, shape, options.initializer, options.dtype, options.generator);
}

// Zeros, or a variable that is left out. `options` has a dtype, and says whether there is a `bias`.
template <typename Options>
Variable NewBias(const char* layer, int64_t size, const Options& options) {
  return options.bias ? NewVariable(layer, Zeros({size}, options.dtype)) : Variable();
}

inline bool IsLeftOut(const Variable& variable) { return variable.resource().is_null(); }

// Null for a variable that is left out.
Tensor ReadUnlessLeftOut(const Variable& variable);

// Whether the argument `name` has the dtype of `weight`, and a last axis of `size`.
absl::Status CheckFeatures(const char* layer, const char* name, const Tensor& input,
                           const Tensor& weight, int64_t size);

}  // namespace backtape::internal

#endif  // BACKTAPE_C_NN_LAYER_VARIABLES_H_
