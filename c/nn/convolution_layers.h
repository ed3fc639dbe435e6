// Convolutions and their transposes as layers, which follow the conventions of c/nn/layers.h. Each
// takes [batch, spatial axes..., inputs] to [batch, spatial axes..., outputs]; the axes, and lists
// of sizes, are as in c/ops/convolution_ops.h.
//
//   const nn::Conv2D down(3, 16, {3, 3}, {.strides = {2, 2}, .padding = Padding::kSame});
//   const nn::Conv2DTranspose up(16, 3, {3, 3}, {.strides = {2, 2}, .padding = Padding::kSame});
//   Tensor restored = up(Relu(down(images)));

#ifndef BACKTAPE_C_NN_CONVOLUTION_LAYERS_H_
#define BACKTAPE_C_NN_CONVOLUTION_LAYERS_H_

#include <array>
#include <cstdint>

#include "absl/types/span.h"
#include "c/core/dtype.h"
#include "c/nn/initializers.h"
#include "c/ops/convolution_ops.h"
#include "c/ops/plans/window_attributes.h"
#include "c/runtime/named_variable.h"
#include "c/runtime/random.h"
#include "c/runtime/runtime.h"
#include "c/runtime/variable.h"
#include "c/tensor/operand.h"
#include "c/tensor/tensor.h"

namespace backtape::nn {

struct Conv1DOptions {
  // As in `ConvOptions1D`.
  std::array<int64_t, 1> strides = {1};
  Padding padding = Padding::kValid;
  std::array<int64_t, 2> explicit_paddings = {};
  std::array<int64_t, 1> dilations = {1};
  // Divides the inputs and the outputs. Each group of outputs sees only its own group of inputs.
  int64_t groups = 1;
  bool bias = true;
  Initializer initializer = GlorotUniform;
  DType dtype = DType::kFloat32;
  Generator generator = Runtime::Default().generator();
};

struct Conv1D {
  Conv1D(int64_t inputs, int64_t outputs, int64_t window, const Conv1DOptions& options = {});

  Tensor operator()(Operand input) const;
  NamedVariables State() const;

  Variable weight;   // [outputs, inputs / groups, width]
  Variable bias;     // [outputs]
  int64_t channels;  // Of the input.
  ConvOptions1D geometry;
};

struct Conv2DOptions {
  // As in `ConvOptions`.
  std::array<int64_t, 2> strides = {1, 1};
  Padding padding = Padding::kValid;
  std::array<int64_t, 4> explicit_paddings = {};
  std::array<int64_t, 2> dilations = {1, 1};
  int64_t groups = 1;
  bool bias = true;
  Initializer initializer = GlorotUniform;
  DType dtype = DType::kFloat32;
  Generator generator = Runtime::Default().generator();
};

struct Conv2D {
  Conv2D(int64_t inputs, int64_t outputs, std::array<int64_t, 2> window,
         const Conv2DOptions& options = {});

  Tensor operator()(Operand input) const;
  NamedVariables State() const;

  Variable weight;   // [outputs, inputs / groups, height, width]
  Variable bias;     // [outputs]
  int64_t channels;  // Of the input.
  ConvOptions geometry;
};

struct Conv3DOptions {
  // As in `ConvOptions3D`.
  std::array<int64_t, 3> strides = {1, 1, 1};
  Padding padding = Padding::kValid;
  std::array<int64_t, 6> explicit_paddings = {};
  std::array<int64_t, 3> dilations = {1, 1, 1};
  int64_t groups = 1;
  bool bias = true;
  Initializer initializer = GlorotUniform;
  DType dtype = DType::kFloat32;
  Generator generator = Runtime::Default().generator();
};

struct Conv3D {
  Conv3D(int64_t inputs, int64_t outputs, std::array<int64_t, 3> window,
         const Conv3DOptions& options = {});

  Tensor operator()(Operand input) const;
  NamedVariables State() const;

  Variable weight;   // [outputs, inputs / groups, depth, height, width]
  Variable bias;     // [outputs]
  int64_t channels;  // Of the input.
  ConvOptions3D geometry;
};

// A transposed layer takes the shape of a convolution's output back to that of its input. Along an
// axis, n inputs give this many outputs, or with Padding::kSame n * stride:
//
//   (n - 1) * stride + (window - 1) * dilation + 1 - both paddings + output_padding
//
// As in PyTorch, the initializer takes the weight's first axis for that of the outputs.

struct Conv1DTransposeOptions {
  // As in `ConvOptions1D`.
  std::array<int64_t, 1> strides = {1};
  Padding padding = Padding::kValid;
  std::array<int64_t, 2> explicit_paddings = {};
  std::array<int64_t, 1> dilations = {1};
  // Lengthens each axis at its end. It is less than the stride or than the dilation, and is 0 with
  // Padding::kSame.
  std::array<int64_t, 1> output_padding = {};
  int64_t groups = 1;
  bool bias = true;
  Initializer initializer = GlorotUniform;
  DType dtype = DType::kFloat32;
  Generator generator = Runtime::Default().generator();
};

struct Conv1DTranspose {
  Conv1DTranspose(int64_t inputs, int64_t outputs, int64_t window,
                  const Conv1DTransposeOptions& options = {});

  Tensor operator()(Operand input) const;
  NamedVariables State() const;

  Variable weight;   // [inputs, outputs / groups, width]
  Variable bias;     // [outputs]
  int64_t channels;  // Of the output.
  ConvOptions1D geometry;
  std::array<int64_t, 1> output_padding;
};

struct Conv2DTransposeOptions {
  // As in `ConvOptions`.
  std::array<int64_t, 2> strides = {1, 1};
  Padding padding = Padding::kValid;
  std::array<int64_t, 4> explicit_paddings = {};
  std::array<int64_t, 2> dilations = {1, 1};
  std::array<int64_t, 2> output_padding = {};
  int64_t groups = 1;
  bool bias = true;
  Initializer initializer = GlorotUniform;
  DType dtype = DType::kFloat32;
  Generator generator = Runtime::Default().generator();
};

struct Conv2DTranspose {
  Conv2DTranspose(int64_t inputs, int64_t outputs, std::array<int64_t, 2> window,
                  const Conv2DTransposeOptions& options = {});

  Tensor operator()(Operand input) const;
  NamedVariables State() const;

  Variable weight;   // [inputs, outputs / groups, height, width]
  Variable bias;     // [outputs]
  int64_t channels;  // Of the output.
  ConvOptions geometry;
  std::array<int64_t, 2> output_padding;
};

struct Conv3DTransposeOptions {
  // As in `ConvOptions3D`.
  std::array<int64_t, 3> strides = {1, 1, 1};
  Padding padding = Padding::kValid;
  std::array<int64_t, 6> explicit_paddings = {};
  std::array<int64_t, 3> dilations = {1, 1, 1};
  std::array<int64_t, 3> output_padding = {};
  int64_t groups = 1;
  bool bias = true;
  Initializer initializer = GlorotUniform;
  DType dtype = DType::kFloat32;
  Generator generator = Runtime::Default().generator();
};

struct Conv3DTranspose {
  Conv3DTranspose(int64_t inputs, int64_t outputs, std::array<int64_t, 3> window,
                  const Conv3DTransposeOptions& options = {});

  Tensor operator()(Operand input) const;
  NamedVariables State() const;

  Variable weight;   // [inputs, outputs / groups, depth, height, width]
  Variable bias;     // [outputs]
  int64_t channels;  // Of the output.
  ConvOptions3D geometry;
  std::array<int64_t, 3> output_padding;
};

}  // namespace backtape::nn

namespace backtape::internal {

struct ConvolutionLayerOptions {
  bool transposed = false;
  // Each list has a number for each axis of the window, or two for `explicit_paddings`, or is empty
  // for its default. Only the layer's constructor reads them.
  absl::Span<const int64_t> strides;
  Padding padding = Padding::kValid;
  absl::Span<const int64_t> explicit_paddings;
  absl::Span<const int64_t> dilations;
  // Any but 0 needs `transposed`.
  absl::Span<const int64_t> output_padding;
  int64_t groups = 1;
  bool bias = true;
  nn::Initializer initializer = nn::GlorotUniform;
  DType dtype = DType::kFloat32;
  Generator generator = Runtime::Default().generator();
};

// Any of the layers above, for callers that learn the rank at run time. It checks all its
// arguments.
struct ConvolutionLayer {
  // `window` has one, two or three sizes.
  static ConvolutionLayer Make(int64_t inputs, int64_t outputs, absl::Span<const int64_t> window,
                               const ConvolutionLayerOptions& options = {});

  Tensor operator()(Operand input) const;
  NamedVariables State() const;

  Variable weight, bias;
  // Of the input, or if `transposed`, of the output. The weight gives only those of one group.
  int64_t channels;
  WindowAttributes geometry;
  bool transposed = false;
  std::array<int64_t, kMaxWindowRank> output_padding = {};
};

}  // namespace backtape::internal

#endif  // BACKTAPE_C_NN_CONVOLUTION_LAYERS_H_
