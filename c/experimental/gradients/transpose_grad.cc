#include <cstddef>
#include <cstdint>
#include <utility>

#include "c/experimental/gradients/array_grad.h"
#include "c/experimental/gradients/gradient_rule.h"
#include "c/experimental/gradients/rule_helpers.h"
#include "c/ops/formula_ops.h"
#include "c/ops/plans/shape_rules.h"
#include "c/ops/plans/transpose_attributes.h"
#include "c/ops/transpose_ops.h"

namespace backtape {

GradientFunction* TransposeRegisterer(const ForwardOperation& op) {
  const internal::TransposeAttributes attributes(op.attrs);
  const IntList& perm = attributes.perm;
  IntList inverse = perm;
  for (size_t i = 0; i < perm.size(); ++i) {
    inverse[internal::WrapAxis(perm[i], perm.size())] = static_cast<int64_t>(i);
  }
  return MakeGradient(op, [inverse](Tensor g) { return Transpose(std::move(g), inverse); });
}

absl::Status internal::RegisterTransposeGradients(GradientRegistry* registry) {
  return RegisterRows(registry, {
                                    {"Transpose", TransposeRegisterer, kAllInputs},
                                });
}

}  // namespace backtape
