// The registerers of attention.

#ifndef BACKTAPE_C_EXPERIMENTAL_GRADIENTS_ATTENTION_GRAD_H_
#define BACKTAPE_C_EXPERIMENTAL_GRADIENTS_ATTENTION_GRAD_H_

#include "absl/status/status.h"
#include "c/eager/gradients.h"

namespace backtape {

GradientFunction* ScaledDotProductAttentionRegisterer(const ForwardOperation& op);

namespace internal {
absl::Status RegisterAttentionGradients(GradientRegistry* registry);
}  // namespace internal
}  // namespace backtape

#endif  // BACKTAPE_C_EXPERIMENTAL_GRADIENTS_ATTENTION_GRAD_H_
