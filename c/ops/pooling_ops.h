// Pooling of images, which are [batch, height, width, channels] in float32 or float64. Pairs of
// sizes are {height, width}.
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

namespace internal {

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
