// Optimizers, by name, and clipping.

#include "c/nn/optimizers.h"

#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "c/api/attributes.h"
#include "c/api/context.h"
#include "c/api/conversions.h"
#include "c/api/schedules.h"
#include "c/api/status.h"
#include "c/api/tensor_callback.h"
#include "c/c_api.h"
#include "c/core/status_macros.h"
#include "c/nn/clipping.h"
#include "c/nn/lbfgs.h"
#include "c/tensor/current_context.h"

struct BT_Optimizer {
  // One of these two is set.
  std::unique_ptr<backtape::Optimizer> optimizer;
  std::unique_ptr<backtape::Lbfgs> lbfgs;
  // Set with `lbfgs`, which borrows its gradients. Variables belong to no runtime.
  std::shared_ptr<backtape::Runtime> runtime;
  backtape::NamedVariables state;
};

namespace backtape::internal {
namespace {

using Options = absl::Span<const BT_NamedAttribute>;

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

absl::StatusOr<std::unique_ptr<Optimizer>> MakeSgd(std::vector<Variable> variables, Options options,
                                                   const Schedule& schedule) {
  const SgdOptions defaults;
  BACKTAPE_ASSIGN_OR_RETURN(const AttributeList values,
                            ConvertOptions({{"learning_rate", defaults.learning_rate},
                                            {"momentum", defaults.momentum},
                                            {"nesterov", defaults.nesterov},
                                            {"weight_decay", defaults.weight_decay},
                                            {"max_gradient_norm", defaults.max_gradient_norm}},
                                           options));
  return std::make_unique<Sgd>(std::move(variables),
                               SgdOptions{.learning_rate = values[0].AsFloat(),
                                          .momentum = values[1].AsFloat(),
                                          .nesterov = values[2].AsBool(),
                                          .weight_decay = values[3].AsFloat(),
                                          .max_gradient_norm = values[4].AsFloat(),
                                          .schedule = schedule});
}

template <typename Kind, typename KindOptions>
absl::StatusOr<std::unique_ptr<Optimizer>> MakeAdam(std::vector<Variable> variables,
                                                    Options options, const Schedule& schedule) {
  const KindOptions defaults;
  BACKTAPE_ASSIGN_OR_RETURN(const AttributeList values,
                            ConvertOptions({{"learning_rate", defaults.learning_rate},
                                            {"beta1", defaults.beta1},
                                            {"beta2", defaults.beta2},
                                            {"epsilon", defaults.epsilon},
                                            {"weight_decay", defaults.weight_decay},
                                            {"max_gradient_norm", defaults.max_gradient_norm}},
                                           options));
  return std::make_unique<Kind>(std::move(variables),
                                KindOptions{.learning_rate = values[0].AsFloat(),
                                            .beta1 = values[1].AsFloat(),
                                            .beta2 = values[2].AsFloat(),
                                            .epsilon = values[3].AsFloat(),
                                            .weight_decay = values[4].AsFloat(),
                                            .max_gradient_norm = values[5].AsFloat(),
                                            .schedule = schedule});
}

absl::StatusOr<std::unique_ptr<Optimizer>> MakeOptimizer(absl::string_view name,
                                                         std::vector<Variable> variables,
                                                         Options options,
                                                         const Schedule& schedule) {
  if (name == "Sgd") return MakeSgd(std::move(variables), options, schedule);
  if (name == "Adam") return MakeAdam<Adam, AdamOptions>(std::move(variables), options, schedule);
  if (name == "AdamW")
    return MakeAdam<AdamW, AdamWOptions>(std::move(variables), options, schedule);
  return absl::NotFoundError(absl::StrCat("there is no optimizer \"", name,
                                          "\"; the optimizers are Adam, AdamW, Lbfgs, Sgd"));
}

absl::StatusOr<std::unique_ptr<Lbfgs>> MakeLbfgs(std::vector<Variable> variables, Options options,
                                                 Runtime& runtime) {
  const LbfgsOptions defaults;
  BACKTAPE_ASSIGN_OR_RETURN(const AttributeList values,
                            ConvertOptions({{"history_size", defaults.history_size},
                                            {"max_iterations", defaults.max_iterations},
                                            {"gradient_tolerance", defaults.gradient_tolerance}},
                                           options));
  return std::make_unique<Lbfgs>(std::move(variables),
                                 LbfgsOptions{.history_size = values[0].AsInt(),
                                              .max_iterations = values[1].AsInt(),
                                              .gradient_tolerance = values[2].AsFloat(),
                                              .registry = &runtime.gradients()});
}

absl::Status NewOptimizer(BT_Context* context, const char* name, BT_Tensor* const* variables,
                          int64_t num_variables, Options options, const Schedule& schedule,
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
  } else {
    BACKTAPE_ASSIGN_OR_RETURN(made.optimizer,
                              MakeOptimizer(name, std::move(list), options, schedule));
    made.state = made.optimizer->State();
  }
  for (const NamedVariable& entry : made.state) BACKTAPE_RETURN_IF_ERROR(entry.variable.status());
  *optimizer = new BT_Optimizer(std::move(made));
  return absl::OkStatus();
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
    return NewOptimizer(context, name, variables, num_variables, Options(options, num_options),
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
    return NewOptimizer(context, name, variables, num_variables, Options(options, num_options),
                        schedule->factor, optimizer);
  });
}

void BT_ReleaseOptimizer(BT_Optimizer* optimizer) { delete optimizer; }

BT_Status* BT_OptimizerStep(BT_Optimizer* optimizer, BT_Context* context,
                            BT_Tensor* const* gradients, int64_t num_gradients) {
  BACKTAPE_REQUIRE(optimizer);
  BACKTAPE_REQUIRE(context);
  BACKTAPE_REQUIRE_ARRAY(gradients, num_gradients);
  return Guard([&] {
    if (optimizer->lbfgs) return InvalidArgument("BT_OptimizerStep: use BT_LbfgsStep for Lbfgs");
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

BT_Status* BT_OptimizerSetLearningRate(BT_Optimizer* optimizer, BT_Context* context,
                                       double learning_rate) {
  BACKTAPE_REQUIRE(optimizer);
  BACKTAPE_REQUIRE(context);
  return Guard([&] {
    if (optimizer->lbfgs) return InvalidArgument("Lbfgs has no learning rate");
    const ContextScope scope(context);
    return optimizer->optimizer->SetLearningRate(learning_rate);
  });
}

BT_Tensor* BT_OptimizerLearningRate(const BT_Optimizer* optimizer) {
  if (optimizer == nullptr || optimizer->lbfgs) return nullptr;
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
