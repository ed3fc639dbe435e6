#include "c/nn/optimizer_groups.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <unordered_set>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "c/core/host_allocator.h"
#include "c/core/status_macros.h"
#include "c/nn/distinct_variables.h"
#include "c/nn/step_counter.h"
#include "c/ops/array_ops.h"
#include "c/ops/elementwise_ops.h"
#include "c/ops/formula_ops.h"
#include "c/ops/join_ops.h"
#include "c/ops/optimizer_ops.h"
#include "c/tensor/device_scope.h"

namespace backtape::internal {
namespace {

constexpr std::array kPieceNames = {"first_moment", "second_moment", "step", "velocity"};
constexpr size_t kStepPiece = 2;

std::array<bool, kPieceNames.size()> PiecesOf(const UpdateOptions& options) {
  return {options.has_first_moment(), options.has_second_moment(), options.has_step(),
          options.has_velocity()};
}

// It stays on the host, where setting it launches nothing.
Tensor CheckedLearningRate(double learning_rate) {
  if (std::isfinite(learning_rate) && learning_rate >= 0) return HostScalar(learning_rate);
  return Tensor(InvalidArgument("the learning rate is ", learning_rate,
                                ", but must be finite and not negative"));
}

// `options`, with those that `group` gives in their places.
absl::StatusOr<UpdateOptions> WithGroupOptions(UpdateOptions options, const GroupOptions& group) {
  const bool is_sgd = options.rule == UpdateRule::kSgd;
  const bool is_adam = options.rule == UpdateRule::kAdam;
  const bool is_rms_prop = options.rule == UpdateRule::kRmsProp;
  const char* foreign = nullptr;
  const auto take = [&](const char* name, bool applies, const auto& given, auto& option) {
    if (given && !applies) foreign = name;
    option = given.value_or(option);
  };
  take("weight_decay", true, group.weight_decay, options.weight_decay);
  take("momentum", !is_adam, group.momentum, options.momentum);
  take("nesterov", is_sgd, group.nesterov, options.nesterov);
  take("beta1", is_adam, group.beta1, options.beta1);
  take("beta2", is_adam, group.beta2, options.beta2);
  take("alpha", is_rms_prop, group.alpha, options.beta2);
  take("epsilon", !is_sgd, group.epsilon, options.epsilon);
  take("centered", is_rms_prop, group.centered, options.centered);
  take("lazy", is_adam, group.lazy, options.lazy);
  if (foreign != nullptr) return InvalidArgument("this optimizer has no option `", foreign, "`");
  BACKTAPE_RETURN_IF_ERROR(CheckUpdateOptions(options));
  return options;
}

absl::Status CheckNewVariables(const std::vector<Variable>& held,
                               const std::vector<Variable>& added) {
  std::unordered_set<const AbstractTensorHandle*> known;
  for (const Variable& variable : held) known.insert(variable.resource().handle());
  for (size_t i = 0; i < added.size(); ++i) {
    BACKTAPE_RETURN_IF_ERROR(added[i].status());
    const AbstractTensorHandle& handle = *added[i].resource().handle();
    if (known.contains(&handle)) {
      return InvalidArgument("`variables[", i, "]` (", handle.TypeString(),
                             ") is in a group already");
    }
    const Device& device = (held.empty() ? added[0] : held[0]).device();
    if (&handle.device() != &device) {
      return InvalidArgument("`variables[", i, "]` is on ", handle.device().name(),
                             ", but the optimizer's first variable is on ", device.name());
    }
  }
  return absl::OkStatus();
}

}  // namespace

OptimizerGroups::OptimizerGroups(std::vector<Variable> variables, const UpdateOptions& options,
                                 double learning_rate, Schedule schedule)
    : variables_(std::move(variables)),
      learning_rate_(CheckedLearningRate(learning_rate), /*trainable=*/false),
      options_{options},
      has_schedule_(schedule != nullptr) {
  rates_.push_back({learning_rate_, std::move(schedule)});
  if (has_schedule_) {
    schedule_step_ = CounterOn(variables_.empty() ? CpuDevice() : variables_[0].device());
  }
  for (const size_t position : DistinctPositions(variables_)) {
    members_.push_back({position, /*group=*/0, {}});
    MakeState(variables_[position], options, NeedsGroupedOp(), members_.back());
  }
}

bool OptimizerGroups::NeedsGroupedOp() const {
  return options_.size() > 1 || options_[0].rule == UpdateRule::kRmsProp || options_[0].lazy;
}

void OptimizerGroups::MakeState(const Variable& variable, const UpdateOptions& options,
                                bool for_grouped_op, Member& member) {
  const DeviceScope beside(variable.device());
  const auto is_used = PiecesOf(options);
  for (size_t piece = 0; piece < kNumPieces; ++piece) {
    if (!member.state[piece].resource().is_null() || (!is_used[piece] && !for_grouped_op)) continue;
    member.state[piece] =
        piece == kStepPiece
            ? CounterOn(variable.device())
            : Variable(Zeros(is_used[piece] ? variable.shape() : Shape{0}, variable.dtype()),
                       /*trainable=*/false);
  }
}

absl::Status OptimizerGroups::Add(const std::vector<Variable>& variables,
                                  const GroupOptions& options) {
  BACKTAPE_ASSIGN_OR_RETURN(const UpdateOptions own, WithGroupOptions(options_[0], options));
  BACKTAPE_RETURN_IF_ERROR(CheckNewVariables(variables_, variables));
  GroupRate rate = {{}, options.schedule};
  if (options.learning_rate) {
    rate.learning_rate = Variable(CheckedLearningRate(*options.learning_rate), /*trainable=*/false);
    BACKTAPE_RETURN_IF_ERROR(rate.learning_rate.status());
  }

  // All that can fail happens to a copy, which shares the state so far.
  OptimizerGroups grown = *this;
  for (const size_t position : DistinctPositions(variables)) {
    grown.members_.push_back({variables_.size() + position, options_.size(), {}});
  }
  grown.variables_.insert(grown.variables_.end(), variables.begin(), variables.end());
  grown.options_.push_back(own);
  grown.rates_.push_back(std::move(rate));
  for (Member& member : grown.members_) {
    MakeState(grown.variables_[member.position], grown.options_[member.group],
              /*for_grouped_op=*/true, member);
    for (const Variable& piece : member.state) BACKTAPE_RETURN_IF_ERROR(piece.status());
  }
  grown.has_schedule_ = has_schedule_ || options.schedule != nullptr;
  const Device& device = grown.variables_.empty() ? CpuDevice() : grown.variables_[0].device();
  // A count that is elsewhere is from when there were no variables, and so no steps.
  if (grown.has_schedule_ && (!has_schedule_ || &schedule_step_.device() != &device)) {
    grown.schedule_step_ = CounterOn(device);
    BACKTAPE_RETURN_IF_ERROR(grown.schedule_step_.status());
  }
  *this = std::move(grown);
  num_groups_.Set(static_cast<int64_t>(options_.size()));
  return absl::OkStatus();
}

const std::vector<Variable>& OptimizerGroups::variables() const {
  num_groups_.Get();
  return variables_;
}

absl::Status OptimizerGroups::SetLearningRate(size_t group, double learning_rate) const {
  if (group >= rates_.size()) {
    return InvalidArgument("there is no group ", group, "; the optimizer has ", rates_.size());
  }
  if (rates_[group].learning_rate.resource().is_null()) {
    return InvalidArgument("group ", group,
                           " follows the optimizer's learning rate; add it with one of its own");
  }
  return rates_[group].learning_rate.Assign(CheckedLearningRate(learning_rate));
}

NamedVariables OptimizerGroups::State() const {
  NamedVariables state = {{"learning_rate", learning_rate_}};
  if (has_schedule_) state.push_back({"schedule_step", schedule_step_});
  for (size_t group = 1; group < rates_.size(); ++group) {
    const Variable& rate = rates_[group].learning_rate;
    if (!rate.ok()) continue;
    const std::string owner = absl::StrCat("group.", group);
    state.push_back({owner + ".learning_rate", rate});
    int64_t count = 0;
    for (const Member& member : members_) {
      if (member.group != group) continue;
      state.push_back({absl::StrCat(owner, ".member.", count++), variables_[member.position]});
    }
  }
  for (size_t i = 0; i < members_.size(); ++i) {
    const Member& member = members_[i];
    const auto is_used = PiecesOf(options_[member.group]);
    if (std::ranges::count(is_used, true) == 0) continue;
    const std::string owner = absl::StrCat("variable.", i);
    state.push_back({owner, variables_[member.position]});
    for (size_t piece = 0; piece < kNumPieces; ++piece) {
      if (!is_used[piece]) continue;
      state.push_back({absl::StrCat(owner, ".", kPieceNames[piece]), member.state[piece]});
    }
  }
  return state;
}

Tensor OptimizerGroups::FactorOf(const Schedule& schedule) const {
  Tensor factor = schedule(Cast(schedule_step_, DType::kFloat64));
  if (factor.is_null() || factor.rank() != 0) {
    return Tensor(InvalidArgument("the schedule gave ",
                                  factor.ok() ? factor.handle()->TypeString() : "nothing",
                                  ", but must give a scalar"));
  }
  return factor.dtype() == DType::kFloat64 ? factor : Cast(std::move(factor), DType::kFloat64);
}

Tensor OptimizerGroups::CurrentRates(const Device& device) const {
  const auto scaled = [](const Variable& rate, const Tensor& factor) {
    return factor.is_null() ? rate.Read() : rate * factor;
  };
  const Tensor common = rates_[0].schedule ? FactorOf(rates_[0].schedule) : Tensor();
  Tensor rates = scaled(learning_rate_, common);
  const auto has_own = [](const GroupRate& own) { return own.learning_rate.ok() || own.schedule; };
  if (std::any_of(rates_.begin() + 1, rates_.end(), has_own)) {
    std::vector<Tensor> each(rates_.size(), rates);
    for (size_t group = 1; group < rates_.size(); ++group) {
      const GroupRate& own = rates_[group];
      if (!has_own(own)) continue;
      each[group] = scaled(own.learning_rate.ok() ? own.learning_rate : learning_rate_,
                           own.schedule ? FactorOf(own.schedule) : common);
    }
    rates = Pack(each);
    if (&rates.device() != &device) rates = CopyToDevice(std::move(rates), device);
  }
  if (!has_schedule_) return rates;
  const absl::Status status =
      RefuseStepIf(LogicalNot(LogicalAnd(IsFinite(rates), rates >= 0)), "rate");
  return status.ok() ? rates : Tensor(status);
}

absl::Status OptimizerGroups::Update(const std::vector<Tensor>& gradients) const {
  const bool is_grouped = NeedsGroupedOp();
  PooledVector<const Member*> updated;
  IntList groups;
  for (const Member& member : members_) {
    if (!gradients[member.position].ok()) continue;
    updated.push_back(&member);
    if (is_grouped) groups.push_back(static_cast<int64_t>(member.group));
  }
  // Another thread may have frozen the last of them since the caller looked.
  if (updated.empty()) return InvalidArgument("the optimizer has nothing to update");

  PooledVector<Operand> inputs;
  inputs.reserve(1 + updated.size() * (2 + kNumPieces));
  const Device& device = variables_[updated[0]->position].device();
  BACKTAPE_RETURN_IF_ERROR(inputs.emplace_back(CurrentRates(device)).tensor().status());
  for (const Member* member : updated) inputs.emplace_back(variables_[member->position].resource());
  for (const Member* member : updated) inputs.emplace_back(gradients[member->position]);
  const auto is_used = PiecesOf(options_[0]);
  for (size_t piece = 0; piece < kNumPieces; ++piece) {
    if (!is_grouped && !is_used[piece]) continue;
    for (const Member* member : updated) inputs.emplace_back(member->state[piece].resource());
  }
  if (!has_schedule_) return Apply(inputs, groups);
  return RunCounted(schedule_step_, [&] { return Apply(inputs, groups); });
}

absl::Status OptimizerGroups::Apply(absl::Span<const Operand> inputs, const IntList& groups) const {
  if (NeedsGroupedOp()) return GroupedUpdate(inputs, groups, options_);
  const UpdateOptions& only = options_[0];
  if (only.rule == UpdateRule::kAdam) {
    return AdamUpdate(inputs, only.beta1, only.beta2, only.epsilon, only.weight_decay,
                      only.decoupled);
  }
  if (!only.has_velocity()) return SgdUpdate(inputs, only.weight_decay);
  return MomentumUpdate(inputs, only.momentum, only.nesterov, only.weight_decay);
}

}  // namespace backtape::internal
