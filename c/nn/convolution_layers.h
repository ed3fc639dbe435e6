// Convolutions as layers, which follow the conventions of c/nn/layers.h.

#ifndef BACKTAPE_C_NN_CONVOLUTION_LAYERS_H_
#define BACKTAPE_C_NN_CONVOLUTION_LAYERS_H_

#include <array>
#include <cstdint>

#include "c/core/dtype.h"
#include "c/nn/initializers.h"
#include "c/ops/convolution_ops.h"
#include "c/runtime/named_variable.h"
#include "c/runtime/random.h"
#include "c/runtime/runtime.h"
#include "c/runtime/variable.h"
#include "c/tensor/operand.h"
#include "c/tensor/tensor.h"

namespace backtape::nn {

struct Conv2DOptions {
  // As in `ConvOptions`.
  std::array<int64_t, 2> strides = {1, 1};
  Padding padding = Padding::kValid;
  std::array<int64_t, 4> explicit_paddings = {};
  std::array<int64_t, 2> dilations = {1, 1};
  // Divides the inputs and the outputs. Each group of outputs sees only its own group of inputs.
  int64_t groups = 1;
  bool bias = true;
  Initializer initializer = GlorotUniform;
  DType dtype = DType::kFloat32;
  Generator generator = Runtime::Default().generator();
};

// Images of [batch, height, width, inputs] to those with `outputs` channels.
struct Conv2D {
  // `window` is {height, width}.
  Conv2D(int64_t inputs, int64_t outputs, std::array<int64_t, 2> window,
         const Conv2DOptions& options = {});

  Tensor operator()(Operand input) const;
  NamedVariables State() const;

  Variable weight;   // [outputs, inputs / groups, height, width]
  Variable bias;     // [outputs]
  int64_t channels;  // Of the input.
  ConvOptions geometry;
};

}  // namespace backtape::nn

#endif  // BACKTAPE_C_NN_CONVOLUTION_LAYERS_H_
