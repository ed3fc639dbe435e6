// The attributes of the optimizers' ops.

#ifndef BACKTAPE_C_OPS_PLANS_OPTIMIZER_ATTRIBUTES_H_
#define BACKTAPE_C_OPS_PLANS_OPTIMIZER_ATTRIBUTES_H_

#include <bit>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "c/core/attribute.h"
#include "c/core/int_list.h"
#include "c/eager/op_def.h"
#include "c/ops/plans/choice_names.h"

namespace backtape::internal {

// `kAverage` is that of AverageUpdate alone, and has no name.
enum class UpdateRule : uint8_t { kSgd, kAdam, kRmsProp, kAverage };
inline constexpr const char* kUpdateRuleNames[] = {"SGD", "ADAM", "RMSPROP"};

// All that decides how a variable is updated, but for the rate. A rule ignores what it has no use
// for. RMSprop's `alpha` is `beta2`.
struct UpdateOptions {
  // The state that a variable needs.
  bool has_first_moment() const {
    return rule == UpdateRule::kAdam || (rule == UpdateRule::kRmsProp && centered);
  }
  bool has_second_moment() const {
    return rule == UpdateRule::kAdam || rule == UpdateRule::kRmsProp;
  }
  bool has_step() const { return rule == UpdateRule::kAdam; }
  bool has_velocity() const { return rule != UpdateRule::kAdam && momentum != 0; }

  UpdateRule rule = UpdateRule::kSgd;
  double weight_decay = 0;
  double momentum = 0;
  double beta1 = 0;
  double beta2 = 0;
  double epsilon = 0;
  bool nesterov = false;
  bool decoupled = false;
  bool centered = false;
  bool lazy = false;
};

// Of MomentumUpdate, or of SgdUpdate, which has only `weight_decay`.
struct SgdAttributes : UpdateOptions {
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
      : UpdateOptions{.weight_decay = all.back().AsFloat(),
                      .momentum = all.size() > 1 ? all[0].AsFloat() : 0,
                      .nesterov = all.size() > 1 && all[1].AsBool()} {}
};

struct AdamAttributes : UpdateOptions {
  static std::vector<AttributeDef> Schema() {
    return {
        {"beta1", 0.9, "The share of a first moment that a step keeps, in [0, 1)."},
        {"beta2", 0.999, "The share of a second moment that a step keeps, in [0, 1)."},
        {"epsilon", 1e-8, "Added to the root of the second moment; positive."},
        {"weight_decay", 0.0, "The multiple of a variable that joins its gradient; not negative."},
        {"decoupled", false, "Whether `weight_decay` shrinks the variable directly instead."}};
  }
  explicit AdamAttributes(Attributes all)
      : UpdateOptions{.rule = UpdateRule::kAdam,
                      .weight_decay = all[3].AsFloat(),
                      .beta1 = all[0].AsFloat(),
                      .beta2 = all[1].AsFloat(),
                      .epsilon = all[2].AsFloat(),
                      .decoupled = all[4].AsBool()} {}
};

// The lists of GroupedUpdate: variables, gradients, two moments, steps and velocities.
inline constexpr size_t kNumGroupedLists = 6;

// No attribute holds a list of floats, so `options` holds their bits. In a tensor they could be on
// a GPU, where neither the shape rule nor the choice of launches could see them without a wait.
struct GroupedUpdateAttributes {
  static constexpr size_t kOptionsPerGroup = 9;

  static std::vector<AttributeDef> Schema() {
    return {AttributeDef("rule", AttributeKind::kString, "The optimizer.").OneOf(kUpdateRuleNames),
            {"groups", AttributeKind::kIntList, "For each variable, the number of its group."},
            {"options", AttributeKind::kIntList,
             "For each group, the bits of the float64s weight_decay, momentum, beta1, beta2 and "
             "epsilon, and then 0 or 1 for nesterov, decoupled, centered and lazy."}};
  }
  explicit GroupedUpdateAttributes(Attributes all)
      : rule(DecodeChoice<UpdateRule, kUpdateRuleNames>(all[0])),
        groups(all[1].AsIntList()),
        options(all[2].AsIntList()) {}
  GroupedUpdateAttributes(const GroupedUpdateAttributes&) = delete;

  static void AppendOptions(const UpdateOptions& group, IntList& options) {
    for (const double number :
         {group.weight_decay, group.momentum, group.beta1, group.beta2, group.epsilon}) {
      options.push_back(std::bit_cast<int64_t>(number));
    }
    for (const bool flag : {group.nesterov, group.decoupled, group.centered, group.lazy}) {
      options.push_back(flag ? 1 : 0);
    }
  }

  int64_t num_groups() const { return static_cast<int64_t>(options.size() / kOptionsPerGroup); }

  UpdateOptions OptionsOf(int64_t group) const {
    const int64_t* const own = options.data() + group * kOptionsPerGroup;
    return {.rule = rule,
            .weight_decay = std::bit_cast<double>(own[0]),
            .momentum = std::bit_cast<double>(own[1]),
            .beta1 = std::bit_cast<double>(own[2]),
            .beta2 = std::bit_cast<double>(own[3]),
            .epsilon = std::bit_cast<double>(own[4]),
            .nesterov = own[5] != 0,
            .decoupled = own[6] != 0,
            .centered = own[7] != 0,
            .lazy = own[8] != 0};
  }

  UpdateRule rule;
  const IntList& groups;
  const IntList& options;
};

enum class RefusalReason : uint8_t { kNorm, kRate, kGradients, kSwapped };
inline constexpr const char* kRefusalReasonNames[] = {"norm", "rate", "gradients", "swapped"};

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
