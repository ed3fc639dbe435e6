// Optimizers and their like, made from C's names and options.

#ifndef BACKTAPE_C_API_OPTIMIZER_OPTIONS_H_
#define BACKTAPE_C_API_OPTIMIZER_OPTIONS_H_

#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "c/c_api.h"
#include "c/nn/lbfgs.h"
#include "c/nn/moving_average.h"
#include "c/nn/optimizers.h"
#include "c/runtime/runtime.h"

namespace backtape::internal {

using NamedOptions = absl::Span<const BT_NamedAttribute>;

// NotFound if `name` is none of those that take gradients.
absl::StatusOr<std::unique_ptr<Optimizer>> MakeOptimizer(absl::string_view name,
                                                         std::vector<Variable> variables,
                                                         NamedOptions options,
                                                         const Schedule& schedule);

// It borrows the gradients of `runtime`.
absl::StatusOr<std::unique_ptr<Lbfgs>> MakeLbfgs(std::vector<Variable> variables,
                                                 NamedOptions options, Runtime& runtime);

absl::StatusOr<std::unique_ptr<ExponentialMovingAverage>> MakeMovingAverage(
    const std::vector<Variable>& variables, NamedOptions options);

absl::StatusOr<GroupOptions> ToGroupOptions(NamedOptions options);

}  // namespace backtape::internal

#endif  // BACKTAPE_C_API_OPTIMIZER_OPTIONS_H_
