#include "c/nn/schedules.h"

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <numbers>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "c/core/status_macros.h"
#include "c/ops/array_ops.h"
#include "c/ops/elementwise_ops.h"
#include "c/ops/formula_ops.h"

namespace backtape {
namespace {

using internal::InvalidArgument;

Schedule Failing(const char* name, const absl::Status& error) {
  return [result = Tensor(internal::WithPrefix(name, error))](const Tensor& /*step*/) {
    return result;
  };
}

Tensor AsFloat64(const Tensor& step) {
  return step.dtype() == DType::kFloat64 ? step : Cast(step, DType::kFloat64);
}

absl::Status CheckFactor(double factor) {
  if (std::isfinite(factor) && factor >= 0) return absl::OkStatus();
  return InvalidArgument("a factor is ", factor, ", but must be finite and not negative");
}

// `curve` gets the step as a multiple of `steps`.
Schedule Decay(const char* name, int64_t steps, double factor,
               Tensor (*curve)(Tensor periods, double factor)) {
  if (steps <= 0) {
    return Failing(name, InvalidArgument("`steps` is ", steps, ", but must be positive"));
  }
  if (const absl::Status status = CheckFactor(factor); !status.ok()) return Failing(name, status);
  return [=](const Tensor& step) { return curve(AsFloat64(step) / steps, factor); };
}

absl::Status CheckPieces(const std::vector<int64_t>& boundaries,
                         const std::vector<double>& factors) {
  if (factors.size() != boundaries.size() + 1) {
    return InvalidArgument(boundaries.size(), " `boundaries` need ", boundaries.size() + 1,
                           " `factors`, but there are ", factors.size());
  }
  for (size_t i = 1; i < boundaries.size(); ++i) {
    if (boundaries[i] <= boundaries[i - 1]) {
      return InvalidArgument("`boundaries` must rise, but ", boundaries[i], " follows ",
                             boundaries[i - 1]);
    }
  }
  for (double factor : factors) BACKTAPE_RETURN_IF_ERROR(CheckFactor(factor));
  return absl::OkStatus();
}

}  // namespace

Schedule LinearDecay(int64_t steps, double final_factor) {
  return Decay("LinearDecay", steps, final_factor, [](Tensor periods, double last) {
    return Relu(1 - std::move(periods)) * (1 - last) + last;
  });
}

Schedule CosineDecay(int64_t steps, double final_factor) {
  return Decay("CosineDecay", steps, final_factor, [](Tensor periods, double last) {
    return (Cos(Minimum(std::move(periods), 1) * std::numbers::pi) + 1) * ((1 - last) / 2) + last;
  });
}

Schedule ExponentialDecay(int64_t steps, double factor) {
  return Decay("ExponentialDecay", steps, factor,
               [](Tensor periods, double base) { return Pow(base, std::move(periods)); });
}

Schedule StepDecay(int64_t steps, double factor) {
  return Decay("StepDecay", steps, factor,
               [](Tensor periods, double base) { return Pow(base, Floor(std::move(periods))); });
}

Schedule PiecewiseConstant(std::vector<int64_t> boundaries, std::vector<double> factors) {
  if (const absl::Status status = CheckPieces(boundaries, factors); !status.ok()) {
    return Failing("PiecewiseConstant", status);
  }
  return [boundaries = std::move(boundaries), factors = std::move(factors)](const Tensor& step) {
    const Tensor now = AsFloat64(step);
    Tensor factor = ZerosLike(now) + factors[0];
    for (size_t i = 0; i < boundaries.size(); ++i) {
      factor = SelectV2(now >= boundaries[i], factors[i + 1], std::move(factor));
    }
    return factor;
  };
}

Schedule WarmUp(int64_t steps, Schedule then) {
  if (steps < 0) {
    return Failing("WarmUp", InvalidArgument("`steps` is ", steps, ", but must not be negative"));
  }
  return [steps, then = std::move(then)](const Tensor& step) {
    const Tensor now = AsFloat64(step);
    Tensor ramp = steps == 0 ? OnesLike(now) : Minimum(now / steps, 1);
    if (then) ramp *= AsFloat64(then(Relu(now - steps)));
    return ramp;
  };
}

}  // namespace backtape
