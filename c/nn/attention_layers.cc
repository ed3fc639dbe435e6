#include "c/nn/attention_layers.h"

#include <cstdint>
#include <utility>
#include <vector>

#include "c/core/shape.h"
#include "c/core/status_macros.h"
#include "c/eager/origins.h"
#include "c/nn/affine.h"
#include "c/nn/layer_variables.h"
#include "c/nn/model.h"
#include "c/ops/array_ops.h"
#include "c/ops/attention_ops.h"
#include "c/ops/join_ops.h"
#include "c/tensor/whole_list.h"

namespace backtape::nn {
namespace {

using internal::Affine;
using internal::InvalidArgument;
using internal::IsLeftOut;
using internal::NewBias;
using internal::NewVariable;
using internal::NewWeight;
using internal::ReadUnlessLeftOut;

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
