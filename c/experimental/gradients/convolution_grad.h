// The registerers of convolutions and poolings.

#ifndef BACKTAPE_C_EXPERIMENTAL_GRADIENTS_CONVOLUTION_GRAD_H_
#define BACKTAPE_C_EXPERIMENTAL_GRADIENTS_CONVOLUTION_GRAD_H_

#include "absl/status/status.h"
#include "c/eager/gradients.h"

namespace backtape {

GradientFunction* Conv2DRegisterer(const ForwardOperation& op);
GradientFunction* Conv2DBackpropInputRegisterer(const ForwardOperation& op);
GradientFunction* DepthwiseConv2dNativeRegisterer(const ForwardOperation& op);
GradientFunction* MaxPoolRegisterer(const ForwardOperation& op);
GradientFunction* AvgPoolRegisterer(const ForwardOperation& op);

namespace internal {
absl::Status RegisterConvolutionGradients(GradientRegistry* registry);
}  // namespace internal
}  // namespace backtape

#endif  // BACKTAPE_C_EXPERIMENTAL_GRADIENTS_CONVOLUTION_GRAD_H_
