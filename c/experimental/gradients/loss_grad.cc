#include "c/experimental/gradients/rule_helpers.h"

namespace backtape {

absl::Status internal::RegisterLossGradients(GradientRegistry*) { return absl::OkStatus(); }

}  // namespace backtape
