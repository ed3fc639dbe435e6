#include "c/nn/layers.h"

#include <cstdint>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "c/core/shape.h"
#include "c/core/status_macros.h"
#include "c/eager/origins.h"
#include "c/nn/layer_variables.h"
#include "c/nn/model.h"
#include "c/ops/array_ops.h"
#include "c/ops/attention_ops.h"
#include "c/ops/elementwise_ops.h"
#include "c/ops/formula_ops.h"
#include "c/ops/gather_ops.h"
#include "c/ops/join_ops.h"
#include "c/ops/matmul_ops.h"
#include "c/ops/normalization_ops.h"
#include "c/tensor/whole_list.h"

namespace backtape::nn {
namespace {

using internal::CheckFeatures;
using internal::InvalidArgument;
using internal::IsLeftOut;
using internal::NewBias;
using internal::NewVariable;
using internal::NewWeight;
using internal::ReadUnlessLeftOut;

// `input` times the transpose of `weight`, plus `bias` unless that is null, as one matrix product.
Tensor Affine(const char* layer, const char* name, const Tensor& input, const Tensor& weight,
              const Tensor& bias) {
  return internal::CatchOutOfMemory([&] {
    if (absl::Status status = CheckFeatures(layer, name, input, weight, weight.size(1));
        !status.ok()) {
      return Tensor(std::move(status));
    }
    Shape shape = input.shape();
    shape[shape.size() - 1] = 1;
    const bool is_matrix = input.rank() == 2;
    Tensor output =
        MatMul(is_matrix ? input : Reshape(input, {internal::NumElements(shape), input.size(-1)}),
               weight, /*transpose_a=*/false, /*transpose_b=*/true);
    if (!bias.is_null()) output = BiasAdd(std::move(output), bias);
    if (is_matrix) return output;
    shape[shape.size() - 1] = weight.size(0);
    return Reshape(std::move(output), shape);
  });
}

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

constexpr const char* kAttention = "MultiHeadAttention";

Variable NewInProjection(int64_t width, int64_t heads, const MultiHeadAttentionOptions& options) {
  if (width < 0 || width > internal::kMaxElements || heads < 1 || width % heads != 0) {
    return NewVariable(kAttention, Tensor(InvalidArgument("cannot split a `width` of ", width,
                                                          " into ", heads, " equal `heads`")));
  }
  return NewWeight(kAttention, {3 * width, width}, options);
}

// [..., positions, width] to [..., positions, heads, depth].
Tensor SplitHeads(Tensor x, int64_t heads) {
  if (!x.ok()) return x;
  if (x.rank() < 2) {
    return Tensor(
        InvalidArgument(kAttention, ": an input has rank 1, but needs an axis of positions"));
  }
  Shape shape = x.shape();
  shape[shape.size() - 1] = heads;
  shape.push_back(x.size(-1) / heads);
  return Reshape(std::move(x), shape);
}

// From the projected query, key and value.
Tensor Attend(const MultiHeadAttention& layer, std::vector<Tensor> projected,
              AttentionOptions options) {
  const Shape shape = projected[0].shape();
  for (Tensor& x : projected) x = SplitHeads(std::move(x), layer.heads);
  options.positions_first = true;
  return layer.out_proj(
      Reshape(ScaledDotProductAttention(projected[0], projected[1], projected[2], options), shape));
}

}  // namespace

Dense::Dense(int64_t inputs, int64_t outputs, const DenseOptions& options)
    : weight(NewWeight("Dense", {outputs, inputs}, options)),
      bias(NewBias("Dense", outputs, options)) {}

Tensor Dense::operator()(Operand input) const {
  const internal::CallerScope caller(input.place());
  return Affine("Dense", "input", std::move(input).ToTensor(), weight, ReadUnlessLeftOut(bias));
}

NamedVariables Dense::State() const { return Collect({{"weight", weight}, {"bias", bias}}); }

Embedding::Embedding(int64_t count, int64_t width, const EmbeddingOptions& options)
    : weight(NewWeight("Embedding", {count, width}, options)) {}

Tensor Embedding::operator()(Operand ids) const { return GatherV2(weight, std::move(ids)); }

NamedVariables Embedding::State() const { return Collect({{"weight", weight}}); }

LayerNorm::LayerNorm(const Shape& shape, const LayerNormOptions& options)
    : weight(NewVariable("LayerNorm", Ones(shape, options.dtype))),
      bias(NewVariable("LayerNorm", Zeros(shape, options.dtype))),
      epsilon(options.epsilon) {}

Tensor LayerNorm::operator()(Operand input) const {
  return backtape::LayerNorm(std::move(input), weight, bias, epsilon);
}

NamedVariables LayerNorm::State() const { return Collect({{"weight", weight}, {"bias", bias}}); }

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

MultiHeadAttention::MultiHeadAttention(int64_t width, int64_t heads,
                                       const MultiHeadAttentionOptions& options)
    : in_proj_weight(NewInProjection(width, heads, options)),
      in_proj_bias(NewBias(kAttention, in_proj_weight.resource().size(0), options)),
      out_proj(width, width, {options.bias, options.initializer, options.dtype, options.generator}),
      heads(heads) {}

Tensor MultiHeadAttention::operator()(Operand input, const AttentionOptions& options) const {
  const internal::CallerScope caller(input.place());
  return internal::CatchOutOfMemory([&] {
    Tensor all = Affine(kAttention, "input", std::move(input).ToTensor(), in_proj_weight,
                        ReadUnlessLeftOut(in_proj_bias));
    return Attend(*this, internal::WholeList(Split(std::move(all), 3, -1)), options);
  });
}

Tensor MultiHeadAttention::operator()(Operand query, const Tensor& key, const Tensor& value,
                                      const AttentionOptions& options) const {
  const internal::CallerScope caller(query.place());
  return internal::CatchOutOfMemory([&] {
    const std::vector<Tensor> weights = internal::WholeList(Split(in_proj_weight, 3));
    const std::vector<Tensor> biases = IsLeftOut(in_proj_bias)
                                           ? std::vector<Tensor>(3)
                                           : internal::WholeList(Split(in_proj_bias, 3));
    return Attend(*this,
                  {Affine(kAttention, "query", std::move(query).ToTensor(), weights[0], biases[0]),
                   Affine(kAttention, "key", key, weights[1], biases[1]),
                   Affine(kAttention, "value", value, weights[2], biases[2])},
                  options);
  });
}

NamedVariables MultiHeadAttention::State() const {
  return Collect(
      {{"in_proj_weight", in_proj_weight}, {"in_proj_bias", in_proj_bias}, {"out_proj", out_proj}});
}

}  // namespace backtape::nn
