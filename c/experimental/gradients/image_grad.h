// The public registerers of the ops that resample images.
// Each is defined in its op's <family>_grad.cc. `GradientRegistry::Lookup` reaches all others.

#ifndef BACKTAPE_C_EXPERIMENTAL_GRADIENTS_IMAGE_GRAD_H_
#define BACKTAPE_C_EXPERIMENTAL_GRADIENTS_IMAGE_GRAD_H_

#include "c/eager/gradients.h"

namespace backtape {

GradientFunction* ImageProjectiveTransformV2Registerer(const ForwardOperation& op);
GradientFunction* ImageProjectiveTransformV3Registerer(const ForwardOperation& op);
GradientFunction* ResizeBilinearRegisterer(const ForwardOperation& op);
GradientFunction* ResizeNearestNeighborRegisterer(const ForwardOperation& op);

}  // namespace backtape

#endif  // BACKTAPE_C_EXPERIMENTAL_GRADIENTS_IMAGE_GRAD_H_
