// The attributes of the optimizers' ops.

#ifndef BACKTAPE_C_OPS_PLANS_OPTIMIZER_ATTRIBUTES_H_
#define BACKTAPE_C_OPS_PLANS_OPTIMIZER_ATTRIBUTES_H_

#include <cstdint>
#include <vector>

#include "c/core/attribute.h"
#include "c/eager/op_def.h"
#include "c/ops/plans/choice_names.h"

namespace backtape::internal {

// Of MomentumUpdate, or of SgdUpdate, which has only `weight_decay`.
struct SgdAttributes {
  static std::vector<AttributeDef> Schema(bool has_momentum) {
    const AttributeDef decay("weight_decay", 0.0,
                             "The multiple of a variable that joins its gradient; not negative.");
    if (!has_momentum) return {decay};
    return {{"momentum", 0.9, "The share of a velocity that a step keeps; not negative."},
            {"nesterov", false,
             "Whether to step by the gradient plus `momentum` times the new velocity."},
            decay};
  }
  explicit SgdAttributes(Attributes all)
      : momentum(all.size() > 1 ? all[0].AsFloat() : 0),
        nesterov(all.size() > 1 && all[1].AsBool()),
        weight_decay(all.back().AsFloat()) {}

  double momentum;
  bool nesterov;
  double weight_decay;
};

struct AdamAttributes {
  static std::vector<AttributeDef> Schema() {
    return {
        {"beta1", 0.9, "The share of a first moment that a step keeps, in [0, 1)."},
        {"beta2", 0.999, "The share of a second moment that a step keeps, in [0, 1)."},
        {"epsilon", 1e-8, "Added to the root of the second moment; positive."},
        {"weight_decay", 0.0, "The multiple of a variable that joins its gradient; not negative."},
        {"decoupled", false, "Whether `weight_decay` shrinks the variable directly instead."}};
  }
  explicit AdamAttributes(Attributes all)
      : beta1(all[0].AsFloat()),
        beta2(all[1].AsFloat()),
        epsilon(all[2].AsFloat()),
        weight_decay(all[3].AsFloat()),
        decoupled(all[4].AsBool()) {}

  double beta1, beta2, epsilon, weight_decay;
  bool decoupled;
};

enum class RefusalReason : uint8_t { kNorm, kRate, kGradients };
inline constexpr const char* kRefusalReasonNames[] = {"norm", "rate", "gradients"};

struct RefuseStepAttributes {
  static std::vector<AttributeDef> Schema() {
    return {AttributeDef("reason", AttributeKind::kString, "What the error's text blames.")
                .OneOf(kRefusalReasonNames)};
  }
  explicit RefuseStepAttributes(Attributes all)
      : reason(DecodeChoice<RefusalReason, kRefusalReasonNames>(all[0])) {}

  RefusalReason reason;
};

}  // namespace backtape::internal

#endif  // BACKTAPE_C_OPS_PLANS_OPTIMIZER_ATTRIBUTES_H_
