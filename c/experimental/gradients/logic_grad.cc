#include "c/experimental/gradients/rule_helpers.h"

namespace backtape {

absl::Status internal::RegisterLogicGradients(GradientRegistry* registry) {
  return RegisterRows(registry, {
                                    {"Equal", nullptr},
                                    {"Greater", nullptr},
                                    {"GreaterEqual", nullptr},
                                    {"IsFinite", nullptr},
                                    {"IsInf", nullptr},
                                    {"IsNan", nullptr},
                                    {"Less", nullptr},
                                    {"LessEqual", nullptr},
                                    {"LogicalAnd", nullptr},
                                    {"LogicalNot", nullptr},
                                    {"LogicalOr", nullptr},
                                    {"NotEqual", nullptr},
                                });
}

}  // namespace backtape
