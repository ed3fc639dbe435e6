#include "c/nn/normalization_layers.h"

#include <cstdint>
#include <utility>

#include "absl/status/status.h"
#include "c/core/status_macros.h"
#include "c/eager/origins.h"
#include "c/nn/layer_variables.h"
#include "c/nn/model.h"
#include "c/ops/array_ops.h"
#include "c/ops/formula_ops.h"
#include "c/ops/normalization_ops.h"

namespace backtape::nn {
namespace {

using internal::InvalidArgument;
using internal::NewVariable;

// `count` is the number of values per channel.
absl::Status TrackStatistics(const BatchNorm& layer, const BatchNormResult& batch, int64_t count) {
  if (count == 1) {
    return InvalidArgument("BatchNorm: `input` is ", batch.y.handle()->TypeString(),
                           ", but training needs more than one value per channel");
  }
  const double unbias = static_cast<double>(count) / static_cast<double>(count - 1);
  // Two terms, since their difference would round a small statistic away when `momentum` is 1.
  struct Change {
    const Variable& variable;
    Tensor lost, gained;
  };
  const Change changes[] = {{layer.running_mean, layer.momentum * layer.running_mean,
                             layer.momentum * StopGradient(batch.mean)},
                            {layer.running_var, layer.momentum * layer.running_var,
                             layer.momentum * unbias * StopGradient(batch.variance)}};
  // All that can fail comes before the first change. Adding zeros checks a variable's type and
  // takes its buffer away from any snapshot, so that later updates in place need no memory.
  for (const auto& [variable, lost, gained] : changes) {
    BACKTAPE_RETURN_IF_ERROR(lost.status());
    BACKTAPE_RETURN_IF_ERROR(variable.AssignAdd(ZerosLike(gained)));
  }
  BACKTAPE_RETURN_IF_ERROR(layer.num_batches_tracked.AssignAdd(1));
  for (const auto& [variable, lost, gained] : changes) {
    BACKTAPE_RETURN_IF_ERROR(variable.AssignSub(lost));
    BACKTAPE_RETURN_IF_ERROR(variable.AssignAdd(gained));
  }
  return absl::OkStatus();
}

Tensor FirstBatchNormWeight(int64_t channels, const BatchNormOptions& options) {
  if (options.momentum >= 0 && options.momentum <= 1) return Ones({channels}, options.dtype);
  return Tensor(InvalidArgument("`momentum` is ", options.momentum, ", but must be in [0, 1]"));
}

Tensor FirstGroupNormWeight(int64_t groups, int64_t channels, const GroupNormOptions& options) {
  if (groups >= 1 && channels % groups == 0) return Ones({channels}, options.dtype);
  return Tensor(InvalidArgument("`groups` is ", groups, ", but must be positive and divide ",
                                channels, " channels"));
}

}  // namespace

LayerNorm::LayerNorm(const Shape& shape, const LayerNormOptions& options)
    : weight(NewVariable("LayerNorm", Ones(shape, options.dtype))),
      bias(NewVariable("LayerNorm", Zeros(shape, options.dtype))),
      epsilon(options.epsilon) {}

Tensor LayerNorm::operator()(Operand input) const {
  return backtape::LayerNorm(std::move(input), weight, bias, epsilon);
}

NamedVariables LayerNorm::State() const { return Collect({{"weight", weight}, {"bias", bias}}); }

RmsNorm::RmsNorm(const Shape& shape, const RmsNormOptions& options)
    : weight(NewVariable("RmsNorm", Ones(shape, options.dtype))), epsilon(options.epsilon) {}

Tensor RmsNorm::operator()(Operand input) const {
  return backtape::RmsNorm(std::move(input), weight, epsilon);
}

NamedVariables RmsNorm::State() const { return Collect({{"weight", weight}}); }

GroupNorm::GroupNorm(int64_t groups, int64_t channels, const GroupNormOptions& options)
    : weight(NewVariable("GroupNorm", FirstGroupNormWeight(groups, channels, options))),
      bias(NewVariable("GroupNorm", Zeros({channels}, options.dtype))),
      groups(groups),
      epsilon(options.epsilon) {}

Tensor GroupNorm::operator()(Operand input) const {
  return backtape::GroupNorm(std::move(input), groups, weight, bias, epsilon);
}

NamedVariables GroupNorm::State() const { return Collect({{"weight", weight}, {"bias", bias}}); }

BatchNorm::BatchNorm(int64_t channels, const BatchNormOptions& options)
    : weight(NewVariable("BatchNorm", FirstBatchNormWeight(channels, options))),
      bias(NewVariable("BatchNorm", Zeros({channels}, options.dtype))),
      running_mean(NewVariable("BatchNorm", Zeros({channels}, options.dtype), /*trainable=*/false)),
      running_var(NewVariable("BatchNorm", Ones({channels}, options.dtype), /*trainable=*/false)),
      num_batches_tracked(NewVariable("BatchNorm", Constant(int64_t{0}))),
      momentum(options.momentum),
      epsilon(options.epsilon) {}

Tensor BatchNorm::operator()(Operand input, bool training) const {
  const internal::CallerScope caller(input.place());
  const Tensor x = std::move(input).ToTensor();
  if (!training) return BatchNormInference(x, weight, bias, running_mean, running_var, epsilon);
  return internal::CatchOutOfMemory([&] {
    BatchNormResult batch = backtape::BatchNorm(x, weight, bias, epsilon);
    if (batch.y.num_elements() == 0) return std::move(batch.y);
    absl::Status status = TrackStatistics(*this, batch, x.num_elements() / x.size(-1));
    return status.ok() ? std::move(batch.y) : Tensor(std::move(status));
  });
}

NamedVariables BatchNorm::State() const {
  return Collect({{"weight", weight},
                  {"bias", bias},
                  {"running_mean", running_mean},
                  {"running_var", running_var},
                  {"num_batches_tracked", num_batches_tracked}});
}

}  // namespace backtape::nn
