// The registerers of layer and batch normalisation.

#ifndef BACKTAPE_C_EXPERIMENTAL_GRADIENTS_NORMALIZATION_GRAD_H_
#define BACKTAPE_C_EXPERIMENTAL_GRADIENTS_NORMALIZATION_GRAD_H_

#include "absl/status/status.h"
#include "c/eager/gradients.h"

namespace backtape {

GradientFunction* LayerNormRegisterer(const ForwardOperation& op);
GradientFunction* BatchNormRegisterer(const ForwardOperation& op);
GradientFunction* BatchNormInferenceRegisterer(const ForwardOperation& op);

namespace internal {
absl::Status RegisterNormalizationGradients(GradientRegistry* registry);
}  // namespace internal
}  // namespace backtape

#endif  // BACKTAPE_C_EXPERIMENTAL_GRADIENTS_NORMALIZATION_GRAD_H_
