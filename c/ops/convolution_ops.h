// Convolution and pooling of images, which are [batch, height, width, channels] in float32 or
// float64. Pairs of sizes are {height, width}.
//
//   Tensor h = Relu(Conv2D(images, filter, {.padding = Padding::kSame}) + bias);
//   h = MaxPool(h, {2, 2});

#ifndef BACKTAPE_C_OPS_CONVOLUTION_OPS_H_
#define BACKTAPE_C_OPS_CONVOLUTION_OPS_H_

#include <array>
#include <cstdint>
#include <optional>

#include "c/core/shape.h"
#include "c/tensor/operand.h"
#include "c/tensor/tensor.h"

namespace backtape {

enum class Padding : uint8_t {
  // None: every window lies within the image.
  kValid,
  // Enough for ceil(size / stride) windows. An odd one goes at the bottom or on the right.
  kSame,
  // What `explicit_paddings` says.
  kExplicit,
};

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

struct PoolOptions {
  // By default the window's size, so that windows do not overlap.
  std::optional<std::array<int64_t, 2>> strides;
  Padding padding = Padding::kValid;
  // As for a convolution. Each must be less than the window.
  std::array<int64_t, 4> explicit_paddings = {};
};

// Per channel, the greatest element of each window, or NaN if it has one. Padding takes no part.
// The gradient goes to the first such element in row-major order.
Tensor MaxPool(Operand input, std::array<int64_t, 2> window, const PoolOptions& options = {});

// Per channel, the mean of each window. Padding is not counted.
Tensor AvgPool(Operand input, std::array<int64_t, 2> window, const PoolOptions& options = {});

}  // namespace backtape

#endif  // BACKTAPE_C_OPS_CONVOLUTION_OPS_H_
