#include "c/nn/optimizers.h"

#include <cstddef>
#include <limits>
#include <memory>
#include <source_location>
#include <unordered_map>
#include <utility>
#include <vector>

#include "c/core/status_macros.h"
#include "c/eager/failure.h"
#include "c/eager/origins.h"
#include "c/nn/clipping.h"
#include "c/nn/optimizer_groups.h"
#include "c/ops/elementwise_ops.h"
#include "c/ops/formula_ops.h"
#include "c/ops/optimizer_ops.h"
#include "c/ops/plans/optimizer_attributes.h"

namespace backtape {
namespace {

// Equal gradients are those of a tied weight, and count once. Different ones may be parts that are
// meant to be added, but then so may equal ones, and a step must not guess.
absl::Status RequireSameGradient(const Tensor& a, const Tensor& b) {
  if (a.handle() == b.handle()) return absl::OkStatus();
  if (a.dtype() != b.dtype() || a.shape() != b.shape()) {
    return internal::InvalidArgument("a variable is listed twice with different gradients, ",
                                     a.handle()->TypeString(), " and ", b.handle()->TypeString());
  }
  const Tensor has_number = LogicalOr(Equal(a, a), Equal(b, b));
  return internal::RefuseStepIf(LogicalAnd(NotEqual(a, b), has_number), "gradients");
}

// Puts each variable's gradient where the variable is first listed, and null at its other places.
// A frozen variable gets null everywhere.
absl::StatusOr<std::vector<Tensor>> OnePerVariable(const std::vector<Variable>& variables,
                                                   const std::vector<Tensor>& gradients) {
  std::vector<Tensor> merged(gradients.size());
  std::unordered_map<const AbstractTensorHandle*, size_t> first_places;
  for (size_t i = 0; i < gradients.size(); ++i) {
    if (variables[i].frozen()) continue;
    Tensor& kept = merged[first_places.emplace(variables[i].resource().handle(), i).first->second];
    if (kept.is_null()) {
      kept = gradients[i];
    } else if (!gradients[i].is_null()) {
      BACKTAPE_RETURN_IF_ERROR(RequireSameGradient(kept, gradients[i]));
    }
  }
  return merged;
}

template <typename Options>
internal::UpdateOptions AdamUpdateOptions(const Options& options, bool decoupled) {
  return {.rule = internal::UpdateRule::kAdam,
          .weight_decay = options.weight_decay,
          .beta1 = options.beta1,
          .beta2 = options.beta2,
          .epsilon = options.epsilon,
          .decoupled = decoupled,
          .lazy = options.lazy};
}

}  // namespace

Optimizer::Optimizer(std::vector<Variable> variables, const internal::UpdateOptions& options,
                     double learning_rate, double max_gradient_norm, Schedule schedule)
    : groups_(std::make_unique<internal::OptimizerGroups>(std::move(variables), options,
                                                          learning_rate, std::move(schedule))),
      max_gradient_norm_(max_gradient_norm) {}

Optimizer::~Optimizer() = default;

const std::vector<Variable>& Optimizer::variables() const { return groups_->variables(); }

const Variable& Optimizer::learning_rate() const { return groups_->learning_rate(); }

NamedVariables Optimizer::State() const { return groups_->State(); }

absl::Status Optimizer::AddGroup(const std::vector<Variable>& variables,
                                 const GroupOptions& options) {
  const internal::UnseenErrors own_errors;
  return internal::CatchOutOfMemory([&] {
    const absl::Status status = groups_->Add(variables, options);
    return status.ok() ? status : internal::WithPrefix("AddGroup", status);
  });
}

absl::Status Optimizer::Step(const std::vector<Tensor>& gradients, std::source_location place) {
  const internal::CallerScope caller(place);
  // Several of a step's ops may fail, and those that are not reported must not spoil the next step.
  const internal::UnseenErrors own_errors;
  return internal::CatchOutOfMemory([&] {
    const std::vector<Variable>& all = variables();
    if (gradients.size() != all.size()) {
      return internal::InvalidArgument("the optimizer has ", all.size(), " variables, but got ",
                                       gradients.size(), " gradients");
    }
    BACKTAPE_RETURN_IF_ERROR(learning_rate().status());
    size_t num_frozen = 0;
    bool has_work = false;
    for (size_t i = 0; i < gradients.size(); ++i) {
      BACKTAPE_RETURN_IF_ERROR(all[i].status());
      if (!gradients[i].is_null()) BACKTAPE_RETURN_IF_ERROR(gradients[i].status());
      const bool is_frozen = all[i].frozen();
      num_frozen += is_frozen ? 1 : 0;
      has_work = has_work || (!is_frozen && !gradients[i].is_null());
    }
    if (!has_work && num_frozen > 0) {
      return internal::InvalidArgument(
          "the optimizer has nothing to update: ", num_frozen, " of its ", all.size(),
          " variables are frozen, and it got no gradient for any other");
    }
    if (!has_work) {
      return internal::InvalidArgument(
          "the optimizer got no gradient for any of its ", all.size(),
          " variables; compute the loss from them while the tape records, or skip the step");
    }
    if (num_frozen == 0 && groups_->num_distinct() == all.size()) return ClipAndUpdate(gradients);
    BACKTAPE_ASSIGN_OR_RETURN(const std::vector<Tensor> merged, OnePerVariable(all, gradients));
    return ClipAndUpdate(merged);
  });
}

absl::Status Optimizer::ClipAndUpdate(const std::vector<Tensor>& gradients) const {
  if (max_gradient_norm_ == std::numeric_limits<double>::infinity()) {
    return groups_->Update(gradients);
  }
  BACKTAPE_ASSIGN_OR_RETURN(const ClipResult clipped,
                            ClipByGlobalNorm(gradients, max_gradient_norm_));
  BACKTAPE_RETURN_IF_ERROR(internal::RefuseStepIf(LogicalNot(IsFinite(clipped.norm)), "norm"));
  return groups_->Update(clipped.gradients);
}

absl::Status Optimizer::SetLearningRate(double learning_rate) {
  return SetGroupLearningRate(0, learning_rate);
}

absl::Status Optimizer::SetGroupLearningRate(size_t group, double learning_rate) {
  return internal::CatchOutOfMemory([&] { return groups_->SetLearningRate(group, learning_rate); });
}

Sgd::Sgd(std::vector<Variable> variables, const SgdOptions& options)
    : Optimizer(std::move(variables),
                {.rule = internal::UpdateRule::kSgd,
                 .weight_decay = options.weight_decay,
                 .momentum = options.momentum,
                 .nesterov = options.nesterov},
                options.learning_rate, options.max_gradient_norm, options.schedule) {}

Adam::Adam(std::vector<Variable> variables, const AdamOptions& options)
    : Optimizer(std::move(variables), AdamUpdateOptions(options, /*decoupled=*/false),
                options.learning_rate, options.max_gradient_norm, options.schedule) {}

AdamW::AdamW(std::vector<Variable> variables, const AdamWOptions& options)
    : Optimizer(std::move(variables), AdamUpdateOptions(options, /*decoupled=*/true),
                options.learning_rate, options.max_gradient_norm, options.schedule) {}

RmsProp::RmsProp(std::vector<Variable> variables, const RmsPropOptions& options)
    : Optimizer(std::move(variables),
                {.rule = internal::UpdateRule::kRmsProp,
                 .weight_decay = options.weight_decay,
                 .momentum = options.momentum,
                 .beta2 = options.alpha,
                 .epsilon = options.epsilon,
                 .centered = options.centered},
                options.learning_rate, options.max_gradient_norm, options.schedule) {}

}  // namespace backtape
