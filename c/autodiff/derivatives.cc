#include "c/autodiff/derivatives.h"

#include <cstddef>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "c/autodiff/forward_accumulator.h"
#include "c/autodiff/gradient_tape.h"
#include "c/autodiff/tape_jacobian.h"
#include "c/autodiff/tensor_lists.h"
#include "c/core/status_macros.h"
#include "c/experimental/gradients/standard_gradients.h"
#include "c/ops/array_ops.h"

namespace backtape {
namespace {

using internal::CatchOutOfMemory;
using internal::InvalidArgument;
using Tensors = std::vector<Tensor>;

// The inputs as new tensors. One that is given twice, or that the function also captures, is then
// told apart from itself.
absl::StatusOr<Tensors> Point(absl::string_view caller, const DifferentiableFunction& function,
                              absl::Span<const Tensor> inputs) {
  if (!function) return InvalidArgument(caller, ": `function` is null");
  BACKTAPE_RETURN_IF_ERROR(internal::ValuesOf(absl::StrCat(caller, ": input"), inputs).status());
  Tensors point;
  for (const Tensor& input : inputs) {
    if (!IsDifferentiable(input.dtype())) {
      return InvalidArgument(caller, ": input ", point.size(), " is ", input.handle()->TypeString(),
                             ", and only floating-point and complex tensors have derivatives");
    }
    BACKTAPE_RETURN_IF_ERROR(point.emplace_back(Identity(input)).status());
  }
  return point;
}

// With ones for the weights if there is no cotangent.
absl::StatusOr<VjpResult> PullBack(absl::string_view caller, const DifferentiableFunction& function,
                                   absl::Span<const Tensor> inputs, Tensors cotangent,
                                   const GradientRegistry* registry) {
  BACKTAPE_ASSIGN_OR_RETURN(const Tensors point, Point(caller, function, inputs));
  GradientTape tape({.watch_variables = false, .registry = registry});
  tape.Watch(point);
  VjpResult result{function(point)};
  BACKTAPE_ASSIGN_OR_RETURN(
      result.gradients,
      tape.Gradient(result.value, point, {std::move(cotangent), UnconnectedGradients::kZero}));
  return result;
}

// Entry [i][j] is the Jacobian of `function`'s result i with respect to `point[j]`.
absl::StatusOr<std::vector<Tensors>> Jacobians(const internal::ListFunction& function,
                                               const Tensors& point,
                                               const GradientRegistry* registry) {
  BACKTAPE_ASSIGN_OR_RETURN(const internal::HandleList sources, internal::HandlesOf(point));
  Tape tape(StandardTapeOps(), /*persistent=*/true);
  for (const AbstractTensorHandle* source : sources) tape.Watch(source);
  TapeContext recording(nullptr, &tape, &internal::RegistryOrDefault(registry),
                        /*watch_variables=*/false);
  internal::ContextEntry entry;
  entry.Wrap(&recording);
  const internal::UnseenErrors errors;
  const Tensors values = function(point);
  entry.Leave();

  BACKTAPE_ASSIGN_OR_RETURN(const internal::HandleList targets, internal::HandlesOf(values));
  BACKTAPE_RETURN_IF_ERROR(errors.Take());
  std::vector<Tensors> jacobians(targets.size());
  for (size_t i = 0; i < targets.size(); ++i) {
    BACKTAPE_ASSIGN_OR_RETURN(jacobians[i],
                              internal::TapeJacobian(tape, CurrentContext(), targets[i], sources,
                                                     {internal::JacobianKind::kByShape,
                                                      UnconnectedGradients::kZero, registry}));
  }
  return jacobians;
}

}  // namespace

absl::StatusOr<Tensors> Gradient(const DifferentiableFunction& function,
                                 absl::Span<const Tensor> inputs,
                                 const DerivativeOptions& options) {
  return CatchOutOfMemory([&]() -> absl::StatusOr<Tensors> {
    BACKTAPE_ASSIGN_OR_RETURN(VjpResult result,
                              PullBack("Gradient", function, inputs, {}, options.registry));
    return std::move(result.gradients);
  });
}

absl::StatusOr<VjpResult> ValueAndGradient(const DifferentiableFunction& function,
                                           absl::Span<const Tensor> inputs,
                                           const DerivativeOptions& options) {
  return CatchOutOfMemory(
      [&] { return PullBack("ValueAndGradient", function, inputs, {}, options.registry); });
}

absl::StatusOr<VjpResult> Vjp(const DifferentiableFunction& function,
                              absl::Span<const Tensor> inputs, const Tensor& cotangent,
                              const DerivativeOptions& options) {
  return CatchOutOfMemory([&]() -> absl::StatusOr<VjpResult> {
    if (cotangent.is_null()) return InvalidArgument("Vjp: `cotangent` is null");
    BACKTAPE_RETURN_IF_ERROR(cotangent.status());
    return PullBack("Vjp", function, inputs, {cotangent}, options.registry);
  });
}

absl::StatusOr<JvpResult> Jvp(const DifferentiableFunction& function,
                              absl::Span<const Tensor> inputs, absl::Span<const Tensor> tangents,
                              const DerivativeOptions& options) {
  return CatchOutOfMemory([&]() -> absl::StatusOr<JvpResult> {
    BACKTAPE_ASSIGN_OR_RETURN(const Tensors point, Point("Jvp", function, inputs));
    const ForwardAccumulator accumulator(point, tangents, {options.registry});
    JvpResult result{function(point)};
    result.tangent = accumulator.Jvp(result.value, UnconnectedGradients::kZero);
    BACKTAPE_RETURN_IF_ERROR(result.tangent.status());
    return result;
  });
}

absl::StatusOr<Tensors> Jacobian(const DifferentiableFunction& function,
                                 absl::Span<const Tensor> inputs,
                                 const DerivativeOptions& options) {
  return CatchOutOfMemory([&]() -> absl::StatusOr<Tensors> {
    BACKTAPE_ASSIGN_OR_RETURN(const Tensors point, Point("Jacobian", function, inputs));
    const auto value = [&](absl::Span<const Tensor> x) { return Tensors{function(x)}; };
    BACKTAPE_ASSIGN_OR_RETURN(std::vector<Tensors> jacobians,
                              Jacobians(value, point, options.registry));
    return std::move(jacobians[0]);
  });
}

absl::StatusOr<std::vector<Tensors>> Hessian(const DifferentiableFunction& function,
                                             absl::Span<const Tensor> inputs,
                                             const DerivativeOptions& options) {
  return CatchOutOfMemory([&]() -> absl::StatusOr<std::vector<Tensors>> {
    BACKTAPE_ASSIGN_OR_RETURN(const Tensors point, Point("Hessian", function, inputs));
    const auto gradient = [&](absl::Span<const Tensor> x) {
      absl::StatusOr<Tensors> gradients = Gradient(function, x, options);
      return gradients.ok() ? *std::move(gradients) : Tensors{Tensor(gradients.status())};
    };
    return Jacobians(gradient, point, options.registry);
  });
}

}  // namespace backtape
