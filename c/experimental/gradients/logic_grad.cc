#include "c/experimental/gradients/rule_helpers.h"

namespace backtape {

absl::Status internal::RegisterLogicGradients(GradientRegistry* registry) {
  return RegisterRows(registry, {
                                    {"BitwiseAnd", nullptr},
                                    {"BitwiseOr", nullptr},
                                    {"BitwiseXor", nullptr},
                                    {"Equal", nullptr},
                                    {"Greater", nullptr},
                                    {"GreaterEqual", nullptr},
                                    {"Invert", nullptr},
                                    {"IsFinite", nullptr},
                                    {"IsInf", nullptr},
                                    {"IsNan", nullptr},
                                    {"LeftShift", nullptr},
                                    {"Less", nullptr},
                                    {"LessEqual", nullptr},
                                    {"LogicalAnd", nullptr},
                                    {"LogicalNot", nullptr},
                                    {"LogicalOr", nullptr},
                                    {"NotEqual", nullptr},
                                    {"RightShift", nullptr},
                                });
}

}  // namespace backtape
