// The registerers of the ops that resample images.

#ifndef BACKTAPE_C_EXPERIMENTAL_GRADIENTS_IMAGE_GRAD_H_
#define BACKTAPE_C_EXPERIMENTAL_GRADIENTS_IMAGE_GRAD_H_

#include "absl/status/status.h"
#include "c/eager/gradients.h"

namespace backtape {

GradientFunction* ImageProjectiveTransformV2Registerer(const ForwardOperation& op);
GradientFunction* ImageProjectiveTransformV3Registerer(const ForwardOperation& op);
GradientFunction* ResizeBilinearRegisterer(const ForwardOperation& op);
GradientFunction* ResizeNearestNeighborRegisterer(const ForwardOperation& op);

namespace internal {
absl::Status RegisterImageGradients(GradientRegistry* registry);
}  // namespace internal
}  // namespace backtape

#endif  // BACKTAPE_C_EXPERIMENTAL_GRADIENTS_IMAGE_GRAD_H_
