#include "c/nn/clipping.h"

#include <cmath>
#include <cstddef>
#include <unordered_set>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "c/core/status_macros.h"
#include "c/eager/failure.h"
#include "c/ops/array_ops.h"
#include "c/ops/elementwise_ops.h"
#include "c/ops/formula_ops.h"
#include "c/ops/join_ops.h"
#include "c/ops/reduction_ops.h"
#include "c/tensor/device_scope.h"

namespace backtape {
namespace {

using internal::InvalidArgument;

// A power of two, so that it changes no digit, and well within the range of float32.
constexpr double kShrink = 0x1p-100;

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

bool IsSinglePrecision(const Tensor& x) {
  return internal::PartDType(x.dtype()) == DType::kFloat32;
}

// Whether a scalar is known to be false, without waiting for a device.
bool IsRuledOut(const Tensor& condition) {
  return condition.ok() && condition.handle()->kind() == internal::HandleKind::kDense &&
         &condition.device() == &CpuDevice() && !condition.Item<bool>().value_or(true);
}

// In float64, also where that of a single-precision gradient overflows its own dtype.
Tensor NormOf(const Tensor& gradient) {
  Tensor norm = Cast(EuclideanNorm(gradient), DType::kFloat64);
  if (!IsSinglePrecision(gradient)) return norm;
  const Tensor overflowed = IsInf(norm);
  if (IsRuledOut(overflowed)) return norm;
  return SelectV2(overflowed, Cast(EuclideanNorm(gradient * kShrink), DType::kFloat64) / kShrink,
                  norm);
}

// `factor` is finite. Only with MulNoNan is it plain that zeros stay zeros, even while the factor
// is on a GPU, and so a row-sparse gradient stays sparse.
Tensor Scaled(Tensor gradient, const Tensor& factor) {
  // The factor's error may only follow from this one.
  if (!gradient.ok()) return gradient;
  if (internal::IsComplex(gradient.dtype())) return std::move(gradient) * factor;
  return MulNoNan(factor, std::move(gradient));
}

Tensor GlobalNorm(absl::Span<const Tensor> gradients, absl::Span<const Variable> variables) {
  std::unordered_set<const AbstractTensorHandle*> counted;
  std::vector<Tensor> norms;
  for (size_t i = 0; i < gradients.size(); ++i) {
    if (gradients[i].is_null()) continue;
    const bool has_owner = !variables.empty() && variables[i].ok();
    if (has_owner && !counted.insert(variables[i].resource().handle()).second) continue;
    norms.push_back(NormOf(gradients[i]));
  }
  return norms.empty() ? internal::HostScalar(0.0) : EuclideanNorm(Pack(norms));
}

}  // namespace

absl::StatusOr<ClipResult> ClipByGlobalNorm(std::vector<Tensor> gradients, double max_norm,
                                            absl::Span<const Variable> variables) {
  return internal::CatchOutOfMemory([&]() -> absl::StatusOr<ClipResult> {
    // Several of these ops may fail, and those that are not reported must not spoil the next step.
    const internal::UnseenErrors own_errors;
    BACKTAPE_RETURN_IF_ERROR(CheckArguments(gradients, max_norm, variables));
    Tensor norm = GlobalNorm(gradients, variables);
    BACKTAPE_RETURN_IF_ERROR(norm.status());
    if (std::isfinite(max_norm)) {
      Tensor exact_scale = max_norm / Maximum(norm, max_norm);
      if (const Tensor is_nan = IsNan(norm); !IsRuledOut(is_nan)) {
        exact_scale = SelectV2(is_nan, 0, exact_scale);
      }
      // Single precision cannot hold a tiny scale, and takes it as two factors.
      const Tensor is_tiny = exact_scale < kShrink;
      Tensor second;
      if (!IsRuledOut(is_tiny)) second = SelectV2(is_tiny, kShrink, OnesLike(exact_scale));
      const Tensor first = second.is_null() ? exact_scale : exact_scale / second;
      Tensor scale = first;
      for (Tensor& gradient : gradients) {
        if (gradient.is_null()) continue;
        if (scale.dtype() != gradient.dtype()) scale = Cast(first, gradient.dtype());
        gradient = Scaled(std::move(gradient), scale);
        if (!second.is_null()) gradient = Scaled(std::move(gradient), Cast(second, scale.dtype()));
        BACKTAPE_RETURN_IF_ERROR(gradient.status());
      }
    }
    return ClipResult{std::move(gradients), std::move(norm)};
  });
}

}  // namespace backtape
