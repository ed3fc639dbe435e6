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
//
// The other *_layers.h files in this folder follow the same conventions.

#ifndef BACKTAPE_C_NN_LAYERS_H_
#define BACKTAPE_C_NN_LAYERS_H_

#include <cstdint>

#include "c/core/dtype.h"
#include "c/nn/initializers.h"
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

}  // namespace backtape::nn

#endif  // BACKTAPE_C_NN_LAYERS_H_
