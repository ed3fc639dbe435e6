#include "c/nn/clipping.h"

#include <cmath>
#include <cstddef>
#include <numeric>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "c/core/status_macros.h"
#include "c/nn/distinct_variables.h"
#include "c/ops/device_scope.h"
#include "c/ops/elementwise_ops.h"
#include "c/ops/join_ops.h"
#include "c/ops/reduction_ops.h"

namespace backtape {
namespace {

using internal::InvalidArgument;

absl::Status CheckArguments(absl::Span<const Tensor> gradients, double max_norm,
                            absl::Span<const Variable> variables) {
  if (std::isnan(max_norm) || max_norm <= 0) {
    return InvalidArgument("ClipByGlobalNorm: `max_norm` is ", max_norm, ", but must be positive");
  }
  if (!variables.empty() && variables.size() != gradients.size()) {
    return InvalidArgument("ClipByGlobalNorm: there are ", variables.size(), " variables, but ",
                           gradients.size(), " gradients");
  }
  for (size_t i = 0; i < gradients.size(); ++i) {
    if (gradients[i].is_null()) continue;
    BACKTAPE_RETURN_IF_ERROR(gradients[i].status());
    if (!IsDifferentiable(gradients[i].dtype())) {
      return InvalidArgument("ClipByGlobalNorm: `gradients[", i, "]` is ",
                             DTypeName(gradients[i].dtype()), ", but must be one of ",
                             kInexactTypes.ToString());
    }
  }
  return absl::OkStatus();
}

Tensor GlobalNorm(absl::Span<const Tensor> gradients, absl::Span<const Variable> variables) {
  std::vector<size_t> counted = internal::DistinctPositions(variables);
  if (variables.empty()) {
    counted.resize(gradients.size());
    std::iota(counted.begin(), counted.end(), 0);
  }
  std::vector<Tensor> norms;
  for (size_t i : counted) {
    if (gradients[i].ok()) norms.push_back(Cast(EuclideanNorm(gradients[i]), DType::kFloat64));
  }
  return norms.empty() ? internal::HostScalar(0.0) : EuclideanNorm(Pack(norms));
}

}  // namespace

absl::StatusOr<ClippedGradients> ClipByGlobalNorm(std::vector<Tensor> gradients, double max_norm,
                                                  absl::Span<const Variable> variables) {
  return internal::CatchOutOfMemory([&]() -> absl::StatusOr<ClippedGradients> {
    BACKTAPE_RETURN_IF_ERROR(CheckArguments(gradients, max_norm, variables));
    Tensor norm = GlobalNorm(gradients, variables);
    BACKTAPE_RETURN_IF_ERROR(norm.status());
    if (std::isfinite(max_norm)) {
      const Tensor exact_scale = max_norm / Maximum(norm, max_norm);
      Tensor scale = exact_scale;
      for (Tensor& gradient : gradients) {
        if (gradient.is_null()) continue;
        if (scale.dtype() != gradient.dtype()) scale = Cast(exact_scale, gradient.dtype());
        gradient *= scale;
        BACKTAPE_RETURN_IF_ERROR(gradient.status());
      }
    }
    return ClippedGradients{std::move(gradients), std::move(norm)};
  });
}

}  // namespace backtape
