// Layer, group and batch normalisation: (x - mean) / sqrt(variance + epsilon) * scale + offset.
// RMS normalisation takes the mean to be 0, and has no offset.
//
// A variance is the mean of the squared deviations. It loses no digits to a large mean, and the
// result is right even where the variance itself overflows.

#ifndef BACKTAPE_C_OPS_NORMALIZATION_OPS_H_
#define BACKTAPE_C_OPS_NORMALIZATION_OPS_H_

#include <cstdint>

#include "c/tensor/operand.h"
#include "c/tensor/tensor.h"

namespace backtape {

// Each example has its own statistics, over the last axes of `x`. `scale` and `offset` have the
// shape of those axes.
Tensor LayerNorm(Operand x, Operand scale, Operand offset, double epsilon = 1e-5);

// x / sqrt(mean(x^2) + epsilon) * scale. Each example has its own mean, over the last axes of `x`,
// whose shape `scale` has.
Tensor RmsNorm(Operand x, Operand scale, double epsilon = 1e-6);

// `x` is [batch, ..., channels], with any number of spatial axes. The channels are cut into
// `groups` equal runs, and each run of each example has its own statistics, over the spatial axes
// too. `scale` and `offset` are vectors with an element per channel. With a group for each channel,
// this is instance normalisation.
Tensor GroupNorm(Operand x, int64_t groups, Operand scale, Operand offset, double epsilon = 1e-5);

// On failure, each holds the error.
struct BatchNormResult {
  Tensor y;
  // The batch's, per channel, and differentiable. They are NaN for an empty batch.
  Tensor mean;
  Tensor variance;
};

// For training. The last axis of `x` holds channels, and each has its own statistics, over all
// other axes. `scale` and `offset` are vectors with an element per channel.
BatchNormResult BatchNorm(Operand x, Operand scale, Operand offset, double epsilon = 1e-5);

// Likewise, with statistics that are given, such as running averages of the batches'.
Tensor BatchNormInference(Operand x, Operand scale, Operand offset, Operand mean, Operand variance,
                          double epsilon = 1e-5);

namespace internal {

struct NormGradients {
  Tensor x, scale, offset;
};

// From the gradient `dy` of the normalised tensor.
NormGradients LayerNormGrad(Operand x, Operand scale, Operand dy, double epsilon);
NormGradients BatchNormGrad(Operand x, Operand scale, Operand dy, double epsilon);
NormGradients GroupNormGrad(Operand x, int64_t groups, Operand scale, Operand dy, double epsilon);
// Its `offset` is null.
NormGradients RmsNormGrad(Operand x, Operand scale, Operand dy, double epsilon);

}  // namespace internal
}  // namespace backtape

#endif  // BACKTAPE_C_OPS_NORMALIZATION_OPS_H_
