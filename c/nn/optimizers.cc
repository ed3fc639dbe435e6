#include "c/nn/optimizers.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <source_location>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "c/core/host_allocator.h"
#include "c/core/status_macros.h"
#include "c/eager/failure.h"
#include "c/eager/origins.h"
#include "c/nn/clipping.h"
#include "c/nn/distinct_variables.h"
#include "c/ops/array_ops.h"
#include "c/ops/elementwise_ops.h"
#include "c/ops/formula_ops.h"
#include "c/ops/optimizer_ops.h"
#include "c/tensor/device_scope.h"

namespace backtape {
namespace {

// It stays on the host, where setting it launches nothing.
Tensor CheckedLearningRate(double learning_rate) {
  if (std::isfinite(learning_rate) && learning_rate >= 0)
    return internal::HostScalar(learning_rate);
  return Tensor(internal::InvalidArgument("the learning rate is ", learning_rate,
                                          ", but must be finite and not negative"));
}

// On the variable's device, a count is skipped whenever a late error there skips the update.
Variable CounterBeside(const Variable& variable) {
  const DeviceScope beside(variable.device());
  return Variable(Constant(int64_t{0}));
}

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
absl::StatusOr<std::vector<Tensor>> OnePerVariable(const std::vector<Variable>& variables,
                                                   const std::vector<Tensor>& gradients) {
  std::vector<Tensor> merged(gradients.size());
  std::unordered_map<const AbstractTensorHandle*, size_t> first_places;
  for (size_t i = 0; i < gradients.size(); ++i) {
    Tensor& kept = merged[first_places.emplace(variables[i].resource().handle(), i).first->second];
    if (kept.is_null()) {
      kept = gradients[i];
    } else if (!gradients[i].is_null()) {
      BACKTAPE_RETURN_IF_ERROR(RequireSameGradient(kept, gradients[i]));
    }
  }
  return merged;
}

}  // namespace

Optimizer::Optimizer(std::vector<Variable> variables, double learning_rate,
                     double max_gradient_norm, Schedule schedule)
    : variables_(std::move(variables)),
      distinct_(internal::DistinctPositions(variables_)),
      learning_rate_(CheckedLearningRate(learning_rate), /*trainable=*/false),
      max_gradient_norm_(max_gradient_norm),
      schedule_(std::move(schedule)) {
  if (schedule_) {
    schedule_step_ = CounterBeside(variables_.empty() ? learning_rate_ : variables_[0]);
  }
}

void Optimizer::AddMoment(const char* name) {
  Piece moments{name};
  for (size_t i : distinct_) {
    const DeviceScope beside(variables_[i].device());
    moments.variables.emplace_back(Zeros(variables_[i].shape(), variables_[i].dtype()),
                                   /*trainable=*/false);
  }
  state_.push_back(std::move(moments));
}

void Optimizer::AddAdamState() {
  AddMoment("first_moment");
  AddMoment("second_moment");
  Piece counters{"step"};
  for (size_t i : distinct_) counters.variables.push_back(CounterBeside(variables_[i]));
  state_.push_back(std::move(counters));
}

NamedVariables Optimizer::State() const {
  NamedVariables state = {{"learning_rate", learning_rate_}};
  if (schedule_) state.push_back({"schedule_step", schedule_step_});
  if (state_.empty()) return state;
  for (size_t slot = 0; slot < distinct_.size(); ++slot) {
    const std::string owner = absl::StrCat("variable.", slot);
    state.push_back({owner, variables_[distinct_[slot]]});
    for (const Piece& piece : state_) {
      state.push_back({absl::StrCat(owner, ".", piece.name), piece.variables[slot]});
    }
  }
  return state;
}

absl::Status Optimizer::Step(const std::vector<Tensor>& gradients, std::source_location place) {
  const internal::CallerScope caller(place);
  // Several of a step's ops may fail, and those that are not reported must not spoil the next step.
  const internal::UnseenErrors own_errors;
  return internal::CatchOutOfMemory([&] {
    if (gradients.size() != variables_.size()) {
      return internal::InvalidArgument("the optimizer has ", variables_.size(),
                                       " variables, but got ", gradients.size(), " gradients");
    }
    BACKTAPE_RETURN_IF_ERROR(learning_rate_.status());
    for (size_t i = 0; i < gradients.size(); ++i) {
      BACKTAPE_RETURN_IF_ERROR(variables_[i].status());
      if (!gradients[i].is_null()) BACKTAPE_RETURN_IF_ERROR(gradients[i].status());
    }
    if (std::ranges::all_of(gradients, &Tensor::is_null)) {
      return internal::InvalidArgument(
          "the optimizer got no gradient for any of its ", variables_.size(),
          " variables; compute the loss from them while the tape records, or skip the step");
    }
    if (distinct_.size() == variables_.size()) return ClipAndUpdate(gradients);
    BACKTAPE_ASSIGN_OR_RETURN(const std::vector<Tensor> merged,
                              OnePerVariable(variables_, gradients));
    return ClipAndUpdate(merged);
  });
}

absl::Status Optimizer::ClipAndUpdate(const std::vector<Tensor>& gradients) const {
  if (max_gradient_norm_ == std::numeric_limits<double>::infinity()) return Update(gradients);
  BACKTAPE_ASSIGN_OR_RETURN(const ClipResult clipped,
                            ClipByGlobalNorm(gradients, max_gradient_norm_));
  BACKTAPE_RETURN_IF_ERROR(internal::RefuseStepIf(LogicalNot(IsFinite(clipped.norm)), "norm"));
  return Update(clipped.gradients);
}

Tensor Optimizer::CurrentRate() const {
  if (!schedule_) return learning_rate_.Read();
  Tensor factor = schedule_(Cast(schedule_step_, DType::kFloat64));
  if (factor.is_null() || factor.rank() != 0) {
    return Tensor(internal::InvalidArgument("the schedule gave ",
                                            factor.ok() ? factor.handle()->TypeString() : "nothing",
                                            ", but must give a scalar"));
  }
  if (factor.dtype() != DType::kFloat64) factor = Cast(std::move(factor), DType::kFloat64);
  Tensor rate = learning_rate_ * std::move(factor);
  const absl::Status status =
      internal::RefuseStepIf(LogicalNot(LogicalAnd(IsFinite(rate), rate >= 0)), "rate");
  return status.ok() ? rate : Tensor(status);
}

absl::Status Optimizer::Update(const std::vector<Tensor>& gradients) const {
  internal::PooledVector<size_t> updated;
  for (size_t slot = 0; slot < distinct_.size(); ++slot) {
    if (gradients[distinct_[slot]].ok()) updated.push_back(slot);
  }
  internal::PooledVector<Operand> inputs;
  inputs.reserve(1 + updated.size() * (2 + state_.size()));
  BACKTAPE_RETURN_IF_ERROR(inputs.emplace_back(CurrentRate()).tensor().status());
  for (size_t slot : updated) inputs.emplace_back(variables_[distinct_[slot]].resource());
  for (size_t slot : updated) inputs.emplace_back(gradients[distinct_[slot]]);
  for (const Piece& piece : state_) {
    for (size_t slot : updated) inputs.emplace_back(piece.variables[slot].resource());
  }
  if (!schedule_) return Apply(inputs);

  // Counting must not run out of memory once the variables have changed. So its operand is made
  // first, and adding 0 takes the count's buffer away from any snapshot.
  const Tensor one = internal::HostScalar(int64_t{1});
  BACKTAPE_RETURN_IF_ERROR(one.status());
  BACKTAPE_RETURN_IF_ERROR(schedule_step_.AssignAdd(0));
  BACKTAPE_RETURN_IF_ERROR(Apply(inputs));
  return schedule_step_.AssignAdd(one);
}

absl::Status Optimizer::SetLearningRate(double learning_rate) {
  return internal::CatchOutOfMemory(
      [&] { return learning_rate_.Assign(CheckedLearningRate(learning_rate)); });
}

Sgd::Sgd(std::vector<Variable> variables, const SgdOptions& options)
    : Optimizer(std::move(variables), options.learning_rate, options.max_gradient_norm,
                options.schedule),
      options_(options) {
  if (options_.momentum != 0) AddMoment("velocity");
}

absl::Status Sgd::Apply(absl::Span<const Operand> inputs) const {
  if (options_.momentum == 0) return internal::SgdUpdate(inputs, options_.weight_decay);
  return internal::MomentumUpdate(inputs, options_.momentum, options_.nesterov,
                                  options_.weight_decay);
}

Adam::Adam(std::vector<Variable> variables, const AdamOptions& options)
    : Optimizer(std::move(variables), options.learning_rate, options.max_gradient_norm,
                options.schedule),
      options_(options) {
  AddAdamState();
}

absl::Status Adam::Apply(absl::Span<const Operand> inputs) const {
  return internal::AdamUpdate(inputs, options_.beta1, options_.beta2, options_.epsilon,
                              options_.weight_decay, /*decoupled=*/false);
}

AdamW::AdamW(std::vector<Variable> variables, const AdamWOptions& options)
    : Optimizer(std::move(variables), options.learning_rate, options.max_gradient_norm,
                options.schedule),
      options_(options) {
  AddAdamState();
}

absl::Status AdamW::Apply(absl::Span<const Operand> inputs) const {
  return internal::AdamUpdate(inputs, options_.beta1, options_.beta2, options_.epsilon,
                              options_.weight_decay, /*decoupled=*/true);
}

}  // namespace backtape
