#include "c/autodiff/gradient_checker.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/strings/str_cat.h"
#include "c/autodiff/gradient_checker_jacobian.h"
#include "c/autodiff/gradient_checker_values.h"
#include "c/autodiff/gradient_tape.h"
#include "c/core/status_macros.h"
#include "c/kernels/gpu/gpu_options.h"
#include "c/tensor/device_scope.h"

namespace backtape::internal::gradient_check {
namespace {

// Holds the place of a gradient that does not exist. It is not floating, so no check looks at it.
Tensor Placeholder() { return HostScalar(false); }

// Weights of both signs, none of them near 0 and no two alike.
Tensor UpstreamFor(const Tensor& output, int64_t& num_drawn) {
  if (!IsDifferentiable(output.dtype())) return Placeholder();
  constexpr double kGoldenRatio = 1.618033988749895;
  Values weights(NumValues(output));
  for (double& weight : weights) {
    weight = 0.5 + std::fmod(++num_drawn * kGoldenRatio, 1.0);
    if (num_drawn % 3 == 1) weight = -weight;
  }
  return WithValues(output, weights);
}

// Per input, the gradient of `function` for one upstream gradient per output.
absl::StatusOr<std::vector<Tensor>> Backward(const Function& function,
                                             absl::Span<const Tensor> inputs,
                                             absl::Span<const Tensor> upstream,
                                             const std::vector<size_t>& watched,
                                             const GradientRegistry* registry) {
  GradientTape tape({.watch_variables = false, .registry = registry});
  const std::vector<Tensor> sources = Pick(inputs, watched);
  tape.Watch(sources);
  BACKTAPE_ASSIGN_OR_RETURN(const std::vector<Tensor> outputs, Call(function, inputs));
  BACKTAPE_ASSIGN_OR_RETURN(
      const std::vector<Tensor> gradients,
      tape.Gradient(Pick(outputs, FloatingPositions(outputs)), sources,
                    {.output_gradients = Pick(upstream, FloatingPositions(upstream))}));
  std::vector<Tensor> by_input(inputs.size(), Placeholder());
  for (size_t i = 0; i < watched.size(); ++i) {
    by_input[watched[i]] = gradients[i].is_null() ? Zeroed(sources[i]) : gradients[i];
  }
  return by_input;
}

absl::StatusOr<std::vector<size_t>> WatchedInputs(absl::Span<const Tensor> inputs,
                                                  std::vector<size_t> watched) {
  for (const Tensor& input : inputs) BACKTAPE_RETURN_IF_ERROR(input.status());
  if (watched.empty()) watched = FloatingPositions(inputs);
  if (watched.empty()) return InvalidArgument(kName, "no input is floating");
  for (size_t i : watched) {
    const std::string subject = absl::StrCat(kName, "`watched_inputs` holds ", i);
    if (i >= inputs.size()) {
      return InvalidArgument(subject, ", but there are ", inputs.size(), " inputs");
    }
    if (!IsDifferentiable(inputs[i].dtype())) {
      return InvalidArgument(subject, ", but that input is ", DTypeName(inputs[i].dtype()));
    }
    if (std::ranges::count(watched, i) > 1) return InvalidArgument(subject, " more than once");
  }
  return watched;
}

absl::StatusOr<GradientCheckReport> Check(const Function& function, absl::Span<const Tensor> inputs,
                                          const GradientCheckOptions& options) {
  if (!function) return InvalidArgument(kName, "`function` is empty");
  if (options.order != 1 && options.order != 2) {
    return InvalidArgument(kName, "`order` is ", options.order, ", but must be 1 or 2");
  }
  if (const double given = options.tolerance.value_or(0); !std::isfinite(given) || given < 0) {
    return InvalidArgument(kName, "`tolerance` is ", given, ", but must be finite and at least 0");
  }
  BACKTAPE_ASSIGN_OR_RETURN(const std::vector<size_t> watched,
                            WatchedInputs(inputs, options.watched_inputs));
  const ExactFloat32Scope exact;
  std::vector<Tensor> arguments(inputs.begin(), inputs.end());
  GradientCheckReport report = {.passed = true};
  BACKTAPE_ASSIGN_OR_RETURN(const CheckedFunction first,
                            CheckJacobian(function, arguments, watched, options,
                                          /*least_magnitude=*/0, /*order=*/1, report));
  if (options.order == 1 || !report.passed) return report;

  std::vector<size_t> watched_arguments = watched;
  for (size_t i : FloatingPositions(first.outputs)) watched_arguments.push_back(inputs.size() + i);
  int64_t num_drawn = 0;
  for (const Tensor& output : first.outputs) arguments.push_back(UpstreamFor(output, num_drawn));
  const Function gradient = [&](absl::Span<const Tensor> x) {
    absl::StatusOr<std::vector<Tensor>> gradients = Backward(
        function, x.first(inputs.size()), x.subspan(inputs.size()), watched, options.registry);
    return gradients.ok() ? *std::move(gradients) : std::vector{Tensor(gradients.status())};
  };
  BACKTAPE_RETURN_IF_ERROR(CheckJacobian(gradient, std::move(arguments),
                                         std::move(watched_arguments), options,
                                         first.least_magnitude, /*order=*/2, report)
                               .status());
  return report;
}

}  // namespace
}  // namespace backtape::internal::gradient_check

namespace backtape {

absl::StatusOr<GradientCheckReport> CheckGradients(
    const std::function<std::vector<Tensor>(absl::Span<const Tensor>)>& function,
    absl::Span<const Tensor> inputs, const GradientCheckOptions& options) {
  return internal::CatchOutOfMemory(
      [&] { return internal::gradient_check::Check(function, inputs, options); });
}

absl::StatusOr<GradientCheckReport> CheckGradients(
    const std::function<Tensor(absl::Span<const Tensor>)>& function,
    absl::Span<const Tensor> inputs, const GradientCheckOptions& options) {
  using internal::gradient_check::Function;
  const auto as_list = [&](absl::Span<const Tensor> x) { return std::vector{function(x)}; };
  return CheckGradients(function ? Function(as_list) : Function(), inputs, options);
}

}  // namespace backtape
