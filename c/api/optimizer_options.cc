#include "c/api/optimizer_options.h"

#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "c/api/option_values.h"
#include "c/core/status_macros.h"

namespace backtape::internal {
namespace {

absl::StatusOr<std::unique_ptr<Optimizer>> MakeSgd(std::vector<Variable> variables,
                                                   NamedOptions options, const Schedule& schedule) {
  const SgdOptions defaults;
  BACKTAPE_ASSIGN_OR_RETURN(const OptionValues values,
                            OptionValues::Read({{"learning_rate", defaults.learning_rate},
                                                {"momentum", defaults.momentum},
                                                {"nesterov", defaults.nesterov},
                                                {"weight_decay", defaults.weight_decay},
                                                {"max_gradient_norm", defaults.max_gradient_norm}},
                                               options));
  return std::make_unique<Sgd>(
      std::move(variables), SgdOptions{.learning_rate = values["learning_rate"].AsFloat(),
                                       .momentum = values["momentum"].AsFloat(),
                                       .nesterov = values["nesterov"].AsBool(),
                                       .weight_decay = values["weight_decay"].AsFloat(),
                                       .max_gradient_norm = values["max_gradient_norm"].AsFloat(),
                                       .schedule = schedule});
}

template <typename Kind, typename KindOptions>
absl::StatusOr<std::unique_ptr<Optimizer>> MakeAdam(std::vector<Variable> variables,
                                                    NamedOptions options,
                                                    const Schedule& schedule) {
  const KindOptions defaults;
  BACKTAPE_ASSIGN_OR_RETURN(const OptionValues values,
                            OptionValues::Read({{"learning_rate", defaults.learning_rate},
                                                {"beta1", defaults.beta1},
                                                {"beta2", defaults.beta2},
                                                {"epsilon", defaults.epsilon},
                                                {"weight_decay", defaults.weight_decay},
                                                {"max_gradient_norm", defaults.max_gradient_norm},
                                                {"lazy", defaults.lazy}},
                                               options));
  return std::make_unique<Kind>(
      std::move(variables), KindOptions{.learning_rate = values["learning_rate"].AsFloat(),
                                        .beta1 = values["beta1"].AsFloat(),
                                        .beta2 = values["beta2"].AsFloat(),
                                        .epsilon = values["epsilon"].AsFloat(),
                                        .weight_decay = values["weight_decay"].AsFloat(),
                                        .max_gradient_norm = values["max_gradient_norm"].AsFloat(),
                                        .schedule = schedule,
                                        .lazy = values["lazy"].AsBool()});
}

absl::StatusOr<std::unique_ptr<Optimizer>> MakeRmsProp(std::vector<Variable> variables,
                                                       NamedOptions options,
                                                       const Schedule& schedule) {
  const RmsPropOptions defaults;
  BACKTAPE_ASSIGN_OR_RETURN(const OptionValues values,
                            OptionValues::Read({{"learning_rate", defaults.learning_rate},
                                                {"alpha", defaults.alpha},
                                                {"epsilon", defaults.epsilon},
                                                {"weight_decay", defaults.weight_decay},
                                                {"momentum", defaults.momentum},
                                                {"centered", defaults.centered},
                                                {"max_gradient_norm", defaults.max_gradient_norm}},
                                               options));
  return std::make_unique<RmsProp>(
      std::move(variables),
      RmsPropOptions{.learning_rate = values["learning_rate"].AsFloat(),
                     .alpha = values["alpha"].AsFloat(),
                     .epsilon = values["epsilon"].AsFloat(),
                     .weight_decay = values["weight_decay"].AsFloat(),
                     .momentum = values["momentum"].AsFloat(),
                     .centered = values["centered"].AsBool(),
                     .max_gradient_norm = values["max_gradient_norm"].AsFloat(),
                     .schedule = schedule});
}

}  // namespace

absl::StatusOr<std::unique_ptr<Optimizer>> MakeOptimizer(absl::string_view name,
                                                         std::vector<Variable> variables,
                                                         NamedOptions options,
                                                         const Schedule& schedule) {
  if (name == "Sgd") return MakeSgd(std::move(variables), options, schedule);
  if (name == "Adam") return MakeAdam<Adam, AdamOptions>(std::move(variables), options, schedule);
  if (name == "AdamW")
    return MakeAdam<AdamW, AdamWOptions>(std::move(variables), options, schedule);
  if (name == "RmsProp") return MakeRmsProp(std::move(variables), options, schedule);
  return absl::NotFoundError(absl::StrCat(
      "there is no optimizer \"", name,
      "\"; the optimizers are Adam, AdamW, ExponentialMovingAverage, Lbfgs, RmsProp, Sgd"));
}

absl::StatusOr<std::unique_ptr<Lbfgs>> MakeLbfgs(std::vector<Variable> variables,
                                                 NamedOptions options, Runtime& runtime) {
  const LbfgsOptions defaults;
  BACKTAPE_ASSIGN_OR_RETURN(
      const OptionValues values,
      OptionValues::Read({{"history_size", defaults.history_size},
                          {"max_iterations", defaults.max_iterations},
                          {"gradient_tolerance", defaults.gradient_tolerance}},
                         options));
  return std::make_unique<Lbfgs>(
      std::move(variables),
      LbfgsOptions{.history_size = values["history_size"].AsInt(),
                   .max_iterations = values["max_iterations"].AsInt(),
                   .gradient_tolerance = values["gradient_tolerance"].AsFloat(),
                   .registry = &runtime.gradients()});
}

absl::StatusOr<std::unique_ptr<ExponentialMovingAverage>> MakeMovingAverage(
    const std::vector<Variable>& variables, NamedOptions options) {
  const MovingAverageOptions defaults;
  BACKTAPE_ASSIGN_OR_RETURN(
      const OptionValues values,
      OptionValues::Read({{"decay", defaults.decay}, {"warm_up", defaults.warm_up}}, options));
  return std::make_unique<ExponentialMovingAverage>(
      variables, MovingAverageOptions{.decay = values["decay"].AsFloat(),
                                      .warm_up = values["warm_up"].AsBool()});
}

absl::StatusOr<GroupOptions> ToGroupOptions(NamedOptions options) {
  // These defaults only give the kinds: an option that is left out stays empty.
  BACKTAPE_ASSIGN_OR_RETURN(const OptionValues values, OptionValues::Read({{"learning_rate", 0.0},
                                                                           {"weight_decay", 0.0},
                                                                           {"momentum", 0.0},
                                                                           {"nesterov", false},
                                                                           {"beta1", 0.0},
                                                                           {"beta2", 0.0},
                                                                           {"alpha", 0.0},
                                                                           {"epsilon", 0.0},
                                                                           {"centered", false},
                                                                           {"lazy", false}},
                                                                          options));
  const auto number = [&](const char* name) {
    return values.IsGiven(name) ? std::optional(values[name].AsFloat()) : std::nullopt;
  };
  const auto flag = [&](const char* name) {
    return values.IsGiven(name) ? std::optional(values[name].AsBool()) : std::nullopt;
  };
  return GroupOptions{.learning_rate = number("learning_rate"),
                      .weight_decay = number("weight_decay"),
                      .momentum = number("momentum"),
                      .nesterov = flag("nesterov"),
                      .beta1 = number("beta1"),
                      .beta2 = number("beta2"),
                      .alpha = number("alpha"),
                      .epsilon = number("epsilon"),
                      .centered = flag("centered"),
                      .lazy = flag("lazy")};
}

}  // namespace backtape::internal
