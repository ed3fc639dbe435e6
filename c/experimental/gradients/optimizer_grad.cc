#include "c/experimental/gradients/rule_helpers.h"
#include "c/ops/formula_ops.h"

namespace backtape {

// Nothing flows through an update.
absl::Status internal::RegisterOptimizerGradients(GradientRegistry* registry) {
  return RegisterRows(registry, {
                                    {"AdamUpdate", nullptr},
                                    {"AverageUpdate", nullptr},
                                    {"GroupedUpdate", nullptr},
                                    {"MomentumUpdate", nullptr},
                                    {"RefuseStepIf", nullptr},
                                    {"SgdUpdate", nullptr},
                                });
}

}  // namespace backtape
