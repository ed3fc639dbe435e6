#include <utility>

#include "c/experimental/gradients/gradient_rule.h"
#include "c/experimental/gradients/rule_helpers.h"
#include "c/ops/formula_ops.h"
#include "c/ops/plans/random_attributes.h"
#include "c/ops/random_ops.h"

namespace backtape {
namespace {

// For a given key the op is linear, and its own adjoint.
GradientFunction* KeyedDropoutRegisterer(const ForwardOperation& op) {
  return MakeGradient(
      op,
      [key = SavedInput(op, 1), rate = internal::DropoutAttributes(op.attrs).rate](Tensor g) {
        return internal::KeyedDropout(std::move(g), key, rate);
      },
      kNoGradient);
}

}  // namespace

absl::Status internal::RegisterRandomGradients(GradientRegistry* registry) {
  return RegisterRows(registry, {
                                    {"KeyedDropout", KeyedDropoutRegisterer, InputBit(0)},
                                    {"KeyedRandomNormal", nullptr},
                                    {"KeyedRandomUniform", nullptr},
                                    {"NextRandomKey", nullptr},
                                });
}

}  // namespace backtape
