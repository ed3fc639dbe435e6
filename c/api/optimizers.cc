// Optimizers, by name, and clipping.

#include "c/nn/optimizers.h"

#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "c/api/context.h"
#include "c/api/conversions.h"
#include "c/api/optimizer_options.h"
#include "c/api/schedules.h"
#include "c/api/status.h"
#include "c/api/tensor_callback.h"
#include "c/c_api.h"
#include "c/core/status_macros.h"
#include "c/nn/clipping.h"
#include "c/nn/lbfgs.h"
#include "c/nn/moving_average.h"
#include "c/tensor/current_context.h"

struct BT_Optimizer {
  // One of these three is set.
  std::unique_ptr<backtape::Optimizer> optimizer;
  std::unique_ptr<backtape::Lbfgs> lbfgs;
  std::unique_ptr<backtape::ExponentialMovingAverage> average;
  // Set with `lbfgs`, which borrows its gradients. Variables belong to no runtime.
  std::shared_ptr<backtape::Runtime> runtime;
  backtape::NamedVariables state;
};

namespace backtape::internal {
namespace {

absl::StatusOr<std::vector<Variable>> ToVariables(const char* owner, BT_Tensor* const* variables,
                                                  int64_t count) {
  std::vector<Variable> list;
  for (int64_t i = 0; i < count; ++i) {
    if (!IsVariable(FromC(variables[i]))) {
      return InvalidArgument(owner, ": `variables[", i, "]` is not a variable");
    }
    list.push_back(VariableOf(ShareTensor(variables[i])));
  }
  return list;
}

absl::Status NewOptimizer(BT_Context* context, const char* name, BT_Tensor* const* variables,
                          int64_t num_variables, NamedOptions options, const Schedule& schedule,
                          BT_Optimizer** optimizer) {
  BACKTAPE_ASSIGN_OR_RETURN(std::vector<Variable> list,
                            ToVariables(name, variables, num_variables));
  const ContextScope scope(context);
  BT_Optimizer made;
  if (absl::string_view(name) == "Lbfgs") {
    if (schedule) return InvalidArgument("Lbfgs has no learning rate, and takes no schedule");
    made.runtime = context->runtime();
    BACKTAPE_ASSIGN_OR_RETURN(made.lbfgs, MakeLbfgs(std::move(list), options, *made.runtime));
    made.state = made.lbfgs->State();
  } else if (absl::string_view(name) == "ExponentialMovingAverage") {
    if (schedule) return InvalidArgument(name, " has no learning rate, and takes no schedule");
    BACKTAPE_ASSIGN_OR_RETURN(made.average, MakeMovingAverage(list, options));
    made.state = made.average->State();
  } else {
    BACKTAPE_ASSIGN_OR_RETURN(made.optimizer,
                              MakeOptimizer(name, std::move(list), options, schedule));
    made.state = made.optimizer->State();
  }
  for (const NamedVariable& entry : made.state) BACKTAPE_RETURN_IF_ERROR(entry.variable.status());
  *optimizer = new BT_Optimizer(std::move(made));
  return absl::OkStatus();
}

// An error unless it is one of those that take gradients. `what` is what the others lack.
absl::Status RequireGradientOptimizer(const BT_Optimizer& optimizer, const char* what) {
  if (optimizer.optimizer) return absl::OkStatus();
  return InvalidArgument(optimizer.lbfgs ? "Lbfgs" : "ExponentialMovingAverage", " has no ", what);
}

const NamedVariable* StateAt(const BT_Optimizer* optimizer, int64_t index) {
  return optimizer != nullptr ? ElementAt(optimizer->state, index) : nullptr;
}

}  // namespace

extern "C" {

BT_Status* BT_NewOptimizer(BT_Context* context, const char* name, BT_Tensor* const* variables,
                           int64_t num_variables, const BT_NamedAttribute* options,
                           int64_t num_options, BT_Optimizer** optimizer) {
  Clear(optimizer);
  BACKTAPE_REQUIRE(context);
  BACKTAPE_REQUIRE(name);
  BACKTAPE_REQUIRE_ARRAY(variables, num_variables);
  BACKTAPE_REQUIRE_ARRAY(options, num_options);
  BACKTAPE_REQUIRE(optimizer);
  return Guard([&] {
    return NewOptimizer(context, name, variables, num_variables, NamedOptions(options, num_options),
                        /*schedule=*/nullptr, optimizer);
  });
}

BT_Status* BT_NewScheduledOptimizer(BT_Context* context, const char* name,
                                    BT_Tensor* const* variables, int64_t num_variables,
                                    const BT_NamedAttribute* options, int64_t num_options,
                                    const BT_Schedule* schedule, BT_Optimizer** optimizer) {
  Clear(optimizer);
  BACKTAPE_REQUIRE(context);
  BACKTAPE_REQUIRE(name);
  BACKTAPE_REQUIRE_ARRAY(variables, num_variables);
  BACKTAPE_REQUIRE_ARRAY(options, num_options);
  BACKTAPE_REQUIRE(schedule);
  BACKTAPE_REQUIRE(optimizer);
  return Guard([&] {
    return NewOptimizer(context, name, variables, num_variables, NamedOptions(options, num_options),
                        schedule->factor, optimizer);
  });
}

void BT_ReleaseOptimizer(BT_Optimizer* optimizer) { delete optimizer; }

BT_Status* BT_OptimizerAddGroup(BT_Optimizer* optimizer, BT_Context* context,
                                BT_Tensor* const* variables, int64_t num_variables,
                                const BT_NamedAttribute* options, int64_t num_options,
                                const BT_Schedule* schedule) {
  BACKTAPE_REQUIRE(optimizer);
  BACKTAPE_REQUIRE(context);
  BACKTAPE_REQUIRE_ARRAY(variables, num_variables);
  BACKTAPE_REQUIRE_ARRAY(options, num_options);
  return Guard([&] {
    BACKTAPE_RETURN_IF_ERROR(RequireGradientOptimizer(*optimizer, "groups"));
    BACKTAPE_ASSIGN_OR_RETURN(const std::vector<Variable> list,
                              ToVariables("BT_OptimizerAddGroup", variables, num_variables));
    BACKTAPE_ASSIGN_OR_RETURN(GroupOptions group,
                              ToGroupOptions(NamedOptions(options, num_options)));
    if (schedule != nullptr) group.schedule = schedule->factor;
    const ContextScope scope(context);
    BACKTAPE_RETURN_IF_ERROR(optimizer->optimizer->AddGroup(list, group));
    // If memory runs out from here on, a list without the group must not pass for the whole state.
    optimizer->state.clear();
    optimizer->state = optimizer->optimizer->State();
    return absl::OkStatus();
  });
}

BT_Status* BT_OptimizerStep(BT_Optimizer* optimizer, BT_Context* context,
                            BT_Tensor* const* gradients, int64_t num_gradients) {
  BACKTAPE_REQUIRE(optimizer);
  BACKTAPE_REQUIRE(context);
  BACKTAPE_REQUIRE_ARRAY(gradients, num_gradients);
  return Guard([&] {
    if (optimizer->lbfgs) return InvalidArgument("BT_OptimizerStep: use BT_LbfgsStep for Lbfgs");
    if (optimizer->average) {
      return InvalidArgument("BT_OptimizerStep: use BT_AverageUpdate for ExponentialMovingAverage");
    }
    const ContextScope scope(context);
    return optimizer->optimizer->Step(ShareTensors(gradients, num_gradients));
  });
}

BT_Status* BT_LbfgsStep(BT_Optimizer* optimizer, BT_Context* context, BT_LossCallback callback,
                        void* user_data, BT_LbfgsResult* result) {
  Clear(result);
  BACKTAPE_REQUIRE(optimizer);
  BACKTAPE_REQUIRE(context);
  BACKTAPE_REQUIRE(callback);
  BACKTAPE_REQUIRE(result);
  return Guard([&] {
    if (!optimizer->lbfgs) return InvalidArgument("BT_LbfgsStep: `optimizer` is not an Lbfgs");
    if (context->runtime() != optimizer->runtime) {
      return InvalidArgument("BT_LbfgsStep: `context` is of another runtime than `optimizer`");
    }
    const auto loss = [&] {
      return TensorFromCallback(context->runtime(), "loss", [&](BT_Context* lent, BT_Tensor** out) {
        return callback(user_data, lent, out);
      });
    };
    const ContextScope scope(context);
    BACKTAPE_ASSIGN_OR_RETURN(const LbfgsResult done, optimizer->lbfgs->Step(loss));
    *result = {
        done.loss, done.iterations, done.evaluations, done.converged ? 1 : 0, {done.stuck ? 1 : 0}};
    return absl::OkStatus();
  });
}

int32_t BT_LbfgsIsStuck(const BT_LbfgsResult* result) {
  return result != nullptr && result->reserved[0] != 0 ? 1 : 0;
}

BT_Status* BT_AverageUpdate(BT_Optimizer* average, BT_Context* context) {
  BACKTAPE_REQUIRE(average);
  BACKTAPE_REQUIRE(context);
  return Guard([&] {
    if (!average->average) {
      return InvalidArgument("BT_AverageUpdate: `average` is not an ExponentialMovingAverage");
    }
    const ContextScope scope(context);
    return average->average->Update();
  });
}

BT_Status* BT_AverageSwap(BT_Optimizer* average, BT_Context* context) {
  BACKTAPE_REQUIRE(average);
  BACKTAPE_REQUIRE(context);
  return Guard([&] {
    if (!average->average) {
      return InvalidArgument("BT_AverageSwap: `average` is not an ExponentialMovingAverage");
    }
    const ContextScope scope(context);
    return average->average->Swap();
  });
}

BT_Status* BT_OptimizerSetLearningRate(BT_Optimizer* optimizer, BT_Context* context,
                                       double learning_rate) {
  BACKTAPE_REQUIRE(optimizer);
  BACKTAPE_REQUIRE(context);
  return Guard([&] {
    BACKTAPE_RETURN_IF_ERROR(RequireGradientOptimizer(*optimizer, "learning rate"));
    const ContextScope scope(context);
    return optimizer->optimizer->SetLearningRate(learning_rate);
  });
}

BT_Status* BT_OptimizerSetGroupLearningRate(BT_Optimizer* optimizer, BT_Context* context,
                                            int64_t group, double learning_rate) {
  BACKTAPE_REQUIRE(optimizer);
  BACKTAPE_REQUIRE(context);
  return Guard([&] {
    BACKTAPE_RETURN_IF_ERROR(RequireGradientOptimizer(*optimizer, "learning rate"));
    if (group < 0) return InvalidArgument("there is no group ", group);
    const ContextScope scope(context);
    return optimizer->optimizer->SetGroupLearningRate(group, learning_rate);
  });
}

BT_Tensor* BT_OptimizerLearningRate(const BT_Optimizer* optimizer) {
  if (optimizer == nullptr || !optimizer->optimizer) return nullptr;
  return ToC(optimizer->optimizer->learning_rate().resource().handle());
}

int64_t BT_OptimizerStateSize(const BT_Optimizer* optimizer) {
  return optimizer != nullptr ? std::ssize(optimizer->state) : 0;
}

const char* BT_OptimizerStateName(const BT_Optimizer* optimizer, int64_t index) {
  const NamedVariable* entry = StateAt(optimizer, index);
  return entry != nullptr ? entry->name.c_str() : nullptr;
}

BT_Tensor* BT_OptimizerStateVariable(const BT_Optimizer* optimizer, int64_t index) {
  const NamedVariable* entry = StateAt(optimizer, index);
  return entry != nullptr ? ToC(entry->variable.resource().handle()) : nullptr;
}

BT_Status* BT_ClipByGlobalNorm(BT_Context* context, BT_Tensor* const* gradients,
                               BT_Tensor* const* variables, int64_t count, double max_norm,
                               BT_Tensor** clipped, BT_Tensor** norm) {
  const absl::Span<AbstractTensorHandle*> outputs = ClearedOutputs(clipped, count);
  Clear(norm);
  BACKTAPE_REQUIRE(context);
  BACKTAPE_REQUIRE_ARRAY(gradients, count);
  BACKTAPE_REQUIRE_ARRAY(clipped, count);
  BACKTAPE_REQUIRE(norm);
  return Guard([&] {
    BACKTAPE_ASSIGN_OR_RETURN(
        const std::vector<Variable> owners,
        ToVariables("BT_ClipByGlobalNorm", variables, variables != nullptr ? count : 0));
    const ContextScope scope(context);
    BACKTAPE_ASSIGN_OR_RETURN(ClipResult result,
                              ClipByGlobalNorm(ShareTensors(gradients, count), max_norm, owners));
    for (size_t i = 0; i < outputs.size(); ++i) {
      outputs[i] = std::move(result.gradients[i]).TakeHandle().release();
    }
    *norm = ToC(std::move(result.norm).TakeHandle().release());
    return absl::OkStatus();
  });
}

}  // extern "C"
}  // namespace backtape::internal
