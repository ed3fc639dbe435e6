// Convolution of images, which are [batch, height, width, channels] in float32 or float64. Pairs of
// sizes are {height, width}.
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

// Slides `filter`, which is [height, width, input channels, output channels] and is not flipped,
// over `input` padded with zeros. If `input` has n times the filter's input channels, both its
// channels and the output's are split into n groups, and each group sees only its own.
Tensor Conv2D(Operand input, Operand filter, const ConvOptions& options = {});

// The transpose of the `Conv2D` that takes images of `output_shape` to those of `input`'s shape, so
// `filter` is [height, width, output channels, input channels]. Strides enlarge the images.
Tensor Conv2DTranspose(Operand input, Operand filter, const Shape& output_shape,
                       const ConvOptions& options = {});

// Convolves each channel on its own. `filter` is [height, width, channels, multiplier], and channel
// c gives the output's channels from c * multiplier on.
Tensor DepthwiseConv2dNative(Operand input, Operand filter, const ConvOptions& options = {});

namespace internal {

// Each function is linear in both tensors, and the other two are its gradients.
struct Convolution {
  Tensor Output(Operand input, Operand filter) const;
  Tensor Input(const Shape& shape, Operand filter, Operand output) const;
  Tensor Filter(const Shape& shape, Operand input, Operand output) const;

  ConvolutionAttributes attributes;
  bool depthwise = false;
};

}  // namespace internal
}  // namespace backtape

#endif  // BACKTAPE_C_OPS_CONVOLUTION_OPS_H_
