#include "c/nn/moving_average.h"

#include <cmath>
#include <cstddef>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "c/core/host_allocator.h"
#include "c/core/status_macros.h"
#include "c/eager/failure.h"
#include "c/nn/distinct_variables.h"
#include "c/nn/step_counter.h"
#include "c/ops/array_ops.h"
#include "c/ops/elementwise_ops.h"
#include "c/ops/formula_ops.h"
#include "c/ops/optimizer_ops.h"
#include "c/ops/variable_ops.h"
#include "c/tensor/device_scope.h"

namespace backtape {
namespace {

absl::Status CheckAveraged(const std::vector<Variable>& variables, double decay) {
  if (std::isnan(decay) || decay < 0 || decay > 1) {
    return internal::InvalidArgument("`decay` is ", decay, ", but must be from 0 to 1");
  }
  if (variables.empty()) return internal::InvalidArgument("there are no variables");
  for (size_t i = 0; i < variables.size(); ++i) {
    BACKTAPE_RETURN_IF_ERROR(variables[i].status());
    if (!kFloatTypes.Contains(variables[i].dtype())) {
      return internal::InvalidArgument("`variables[", i, "]` is ", DTypeName(variables[i].dtype()),
                                       ", but must be one of ", kFloatTypes.ToString());
    }
    if (&variables[i].device() != &variables[0].device()) {
      return internal::InvalidArgument("`variables[0]` is on ", variables[0].device().name(),
                                       ", but `variables[", i, "]` is on ",
                                       variables[i].device().name());
    }
  }
  return absl::OkStatus();
}

}  // namespace

ExponentialMovingAverage::ExponentialMovingAverage(const std::vector<Variable>& variables,
                                                   const MovingAverageOptions& options)
    : options_(options) {
  status_ = internal::CatchOutOfMemory([&] {
    const absl::Status status = MakeState(variables);
    return status.ok() ? status : internal::WithPrefix("ExponentialMovingAverage", status);
  });
}

absl::Status ExponentialMovingAverage::MakeState(const std::vector<Variable>& variables) {
  BACKTAPE_RETURN_IF_ERROR(CheckAveraged(variables, options_.decay));
  variables_ = internal::DistinctVariables(variables);
  for (const Variable& variable : variables_) {
    BACKTAPE_RETURN_IF_ERROR(
        averages_.emplace_back(StopGradient(variable), /*trainable=*/false).status());
  }
  for (Variable* counter : {&updates_, &swaps_}) {
    *counter = internal::CounterOn(variables_[0].device());
    BACKTAPE_RETURN_IF_ERROR(counter->status());
  }
  return absl::OkStatus();
}

absl::Status ExponentialMovingAverage::Update() const {
  // Several of these ops may fail, and those that are not reported must not spoil the next step.
  const internal::UnseenErrors own_errors;
  return internal::CatchOutOfMemory([&] {
    BACKTAPE_RETURN_IF_ERROR(status_);
    BACKTAPE_RETURN_IF_ERROR(internal::RefuseStepIf(Equal(FloorMod(swaps_, 2), 1), "swapped"));
    Tensor rate = internal::HostScalar(1 - options_.decay);
    if (options_.warm_up) rate = Maximum(9 / (Cast(updates_, DType::kFloat64) + 10), rate);
    internal::PooledVector<Operand> inputs;
    inputs.reserve(1 + 2 * variables_.size());
    inputs.emplace_back(std::move(rate));
    for (const Variable& average : averages_) inputs.emplace_back(average.resource());
    for (const Variable& variable : variables_) inputs.emplace_back(StopGradient(variable));
    return internal::RunCounted(updates_, [&] { return internal::AverageUpdate(inputs); });
  });
}

absl::Status ExponentialMovingAverage::Swap() const {
  return internal::CatchOutOfMemory([&] {
    BACKTAPE_RETURN_IF_ERROR(status_);
    internal::PooledVector<Operand> inputs;
    inputs.reserve(2 * variables_.size());
    for (const Variable& variable : variables_) inputs.emplace_back(variable.resource());
    for (const Variable& average : averages_) inputs.emplace_back(average.resource());
    return internal::RunCounted(swaps_, [&] { return internal::SwapVariables(inputs); });
  });
}

NamedVariables ExponentialMovingAverage::State() const {
  if (!status_.ok()) return {{"updates", Variable(Tensor(status_))}};
  NamedVariables state = {{"updates", updates_}, {"swaps", swaps_}};
  for (size_t i = 0; i < variables_.size(); ++i) {
    const std::string owner = absl::StrCat("variable.", i);
    state.push_back({owner, variables_[i]});
    state.push_back({owner + ".average", averages_[i]});
  }
  return state;
}

}  // namespace backtape
