// Convolution in float32 or float64, with the channels last:
//
//   signals  [batch, width, channels]
//   images   [batch, height, width, channels]
//   volumes  [batch, depth, height, width, channels]
//
// Lists of sizes have one for each spatial axis, in that order.
//
//   Tensor h = Relu(Conv2D(images, filter, {.padding = Padding::kSame}) + bias);

#ifndef BACKTAPE_C_OPS_CONVOLUTION_OPS_H_
#define BACKTAPE_C_OPS_CONVOLUTION_OPS_H_

#include <array>
#include <cstdint>

#include "c/core/shape.h"
#include "c/ops/formula_ops.h"
#include "c/ops/plans/convolution_attributes.h"
#include "c/ops/plans/window_attributes.h"
#include "c/tensor/operand.h"
#include "c/tensor/tensor.h"

namespace backtape {

struct ConvOptions {
  std::array<int64_t, 2> strides = {1, 1};
  Padding padding = Padding::kValid;
  // {top, bottom, left, right}. Any but 0 needs Padding::kExplicit.
  std::array<int64_t, 4> explicit_paddings = {};
  // The distances between the filter's taps.
  std::array<int64_t, 2> dilations = {1, 1};
};

struct ConvOptions1D {
  std::array<int64_t, 1> strides = {1};
  Padding padding = Padding::kValid;
  // {left, right}.
  std::array<int64_t, 2> explicit_paddings = {};
  std::array<int64_t, 1> dilations = {1};
};

struct ConvOptions3D {
  std::array<int64_t, 3> strides = {1, 1, 1};
  Padding padding = Padding::kValid;
  // {front, back, top, bottom, left, right}.
  std::array<int64_t, 6> explicit_paddings = {};
  std::array<int64_t, 3> dilations = {1, 1, 1};
};

// Slides `filter`, which is [window..., input channels, output channels] unless `format` says
// otherwise and is not flipped, over `input` padded with zeros. If `input` has n times the filter's
// input channels, both its channels and the output's are split into n groups, and each group sees
// only its own.
Tensor Conv1D(Operand input, Operand filter, const ConvOptions1D& options = {},
              FilterFormat format = FilterFormat::kTapsFirst);
Tensor Conv2D(Operand input, Operand filter, const ConvOptions& options = {},
              FilterFormat format = FilterFormat::kTapsFirst);
Tensor Conv3D(Operand input, Operand filter, const ConvOptions3D& options = {},
              FilterFormat format = FilterFormat::kTapsFirst);

// The transpose of the convolution that takes a tensor of `output_shape` to one of `input`'s shape.
// So `filter` is [window..., output channels / groups, input channels], or with `kOutputsFirst`
// [input channels, output channels / groups, window...]. Strides enlarge the input.
Tensor Conv1DTranspose(Operand input, Operand filter, const Shape& output_shape,
                       const ConvOptions1D& options = {},
                       FilterFormat format = FilterFormat::kTapsFirst);
Tensor Conv2DTranspose(Operand input, Operand filter, const Shape& output_shape,
                       const ConvOptions& options = {},
                       FilterFormat format = FilterFormat::kTapsFirst);
Tensor Conv3DTranspose(Operand input, Operand filter, const Shape& output_shape,
                       const ConvOptions3D& options = {},
                       FilterFormat format = FilterFormat::kTapsFirst);

// Convolves each channel on its own. `filter` is [height, width, channels, multiplier], and channel
// c gives the output's channels from c * multiplier on.
Tensor DepthwiseConv2dNative(Operand input, Operand filter, const ConvOptions& options = {});

namespace internal {

// A convolution of any rank. Each function is linear in both tensors, and the other two are its
// gradients.
struct Convolution {
  Tensor Output(Operand input, Operand filter) const;
  Tensor Input(const Shape& shape, Operand filter, Operand output) const;
  Tensor Filter(const Shape& shape, Operand input, Operand output) const;

  ConvolutionAttributes attributes;
  // Only for images, with the taps first.
  bool depthwise = false;
};

}  // namespace internal
}  // namespace backtape

#endif  // BACKTAPE_C_OPS_CONVOLUTION_OPS_H_
