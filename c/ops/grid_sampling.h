// The ops behind `GridSample` of image_ops.h, which are of the image family.
//
// In each helper, `orders` says how often the sampled values are differentiated by each of a
// point's coordinates. Every gradient is then one of these ops again.

#ifndef BACKTAPE_C_OPS_GRID_SAMPLING_H_
#define BACKTAPE_C_OPS_GRID_SAMPLING_H_

#include "c/core/shape.h"
#include "c/ops/plans/resampling_modes.h"
#include "c/ops/standard_ops.h"
#include "c/tensor/operand.h"
#include "c/tensor/tensor.h"

namespace backtape::internal {

OpList GridSamplingOps();

Tensor GridSampleSlope(Operand images, Operand grid, const GridSampleOptions& options,
                       const IntList& orders);

// The gradients, by the images and by the grid, of the sum of `grads` times `GridSampleSlope`.
// `image_shape` has the sizes of the spatial axes.
Tensor GridSampleGrad(Operand grads, Operand grid, const GridSampleOptions& options,
                      const IntList& orders, const IntList& image_shape);
Tensor GridSampleGridGrad(Operand images, Operand grid, Operand grads,
                          const GridSampleOptions& options, const IntList& orders);

}  // namespace backtape::internal

#endif  // BACKTAPE_C_OPS_GRID_SAMPLING_H_
