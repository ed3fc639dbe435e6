// The registerers of the activations beyond Relu, Sigmoid and Tanh.

#ifndef BACKTAPE_C_EXPERIMENTAL_GRADIENTS_ACTIVATION_GRAD_H_
#define BACKTAPE_C_EXPERIMENTAL_GRADIENTS_ACTIVATION_GRAD_H_

#include "absl/status/status.h"
#include "c/eager/gradients.h"

namespace backtape {

GradientFunction* Relu6Registerer(const ForwardOperation& op);
GradientFunction* LeakyReluRegisterer(const ForwardOperation& op);
GradientFunction* EluRegisterer(const ForwardOperation& op);
GradientFunction* SeluRegisterer(const ForwardOperation& op);
GradientFunction* SoftplusRegisterer(const ForwardOperation& op);
GradientFunction* SoftsignRegisterer(const ForwardOperation& op);
GradientFunction* GeluRegisterer(const ForwardOperation& op);
GradientFunction* GeluTanhRegisterer(const ForwardOperation& op);
GradientFunction* SiluRegisterer(const ForwardOperation& op);

namespace internal {
absl::Status RegisterActivationGradients(GradientRegistry* registry);
}  // namespace internal
}  // namespace backtape

#endif  // BACKTAPE_C_EXPERIMENTAL_GRADIENTS_ACTIVATION_GRAD_H_
