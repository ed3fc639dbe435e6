// Pooling of signals, images and volumes in float32 or float64. Their axes, and lists of sizes, are
// as in c/ops/convolution_ops.h.
//
//   Tensor smaller = MaxPool(images, {2, 2});

#ifndef BACKTAPE_C_OPS_POOLING_OPS_H_
#define BACKTAPE_C_OPS_POOLING_OPS_H_

#include <array>
#include <cstdint>
#include <optional>

#include "c/core/shape.h"
#include "c/ops/formula_ops.h"
#include "c/ops/plans/pooling_attributes.h"
#include "c/ops/plans/window_attributes.h"
#include "c/ops/reduction_ops.h"
#include "c/tensor/operand.h"
#include "c/tensor/tensor.h"

namespace backtape {

// It is an error if a window is of padding alone.
struct PoolOptions {
  // By default the window's size, so that windows do not overlap.
  std::optional<std::array<int64_t, 2>> strides;
  Padding padding = Padding::kValid;
  // As for a convolution. Each must be less than the dilated window.
  std::array<int64_t, 4> explicit_paddings = {};
  // The distances between a window's elements.
  std::array<int64_t, 2> dilations = {1, 1};
  // Rounds the number of windows up, which keeps a last one that overhangs the padding, unless it
  // would start beyond the input. Padding::kSame leaves no such window.
  bool ceil_mode = false;
  // An average counts padding as zeros, but never what overhangs it. A maximum does not change.
  bool count_include_pad = false;
};

struct PoolOptions1D {
  std::optional<std::array<int64_t, 1>> strides;
  Padding padding = Padding::kValid;
  std::array<int64_t, 2> explicit_paddings = {};
  std::array<int64_t, 1> dilations = {1};
  bool ceil_mode = false;
  bool count_include_pad = false;
};

struct PoolOptions3D {
  std::optional<std::array<int64_t, 3>> strides;
  Padding padding = Padding::kValid;
  std::array<int64_t, 6> explicit_paddings = {};
  std::array<int64_t, 3> dilations = {1, 1, 1};
  bool ceil_mode = false;
  bool count_include_pad = false;
};

// Per channel, the greatest element of each window, or NaN if it has one. Padding takes no part.
// The gradient goes to the first such element in row-major order.
Tensor MaxPool(Operand input, std::array<int64_t, 2> window, const PoolOptions& options = {});
Tensor MaxPool1D(Operand input, int64_t window, const PoolOptions1D& options = {});
Tensor MaxPool3D(Operand input, std::array<int64_t, 3> window, const PoolOptions3D& options = {});

// Per channel, the mean of each window. By default padding is not counted.
Tensor AvgPool(Operand input, std::array<int64_t, 2> window, const PoolOptions& options = {});
Tensor AvgPool1D(Operand input, int64_t window, const PoolOptions1D& options = {});
Tensor AvgPool3D(Operand input, std::array<int64_t, 3> window, const PoolOptions3D& options = {});

// Pool one, two or three spatial axes to `output_size`. Where n inputs give m outputs, output i
// takes those from floor(i * n / m) up to ceil((i + 1) * n / m).
Tensor AdaptiveMaxPool(Operand input, const IntList& output_size);
Tensor AdaptiveAvgPool(Operand input, const IntList& output_size);

namespace internal {

// A pooling of any rank, with sliding windows or adaptive ones.
struct Pooling {
  Tensor Max(Operand input) const;
  // Adds each element of `grad` at the place of its window's maximum; and reads from those places.
  Tensor MaxGrad(Operand input, Operand output, Operand grad) const;
  Tensor MaxGradGrad(Operand input, Operand output, Operand grad) const;

  Tensor Average(Operand input) const;
  Tensor AverageGrad(const Shape& input_shape, Operand grad) const;

  PoolingAttributes attributes;
};

}  // namespace internal
}  // namespace backtape

#endif  // BACKTAPE_C_OPS_POOLING_OPS_H_
