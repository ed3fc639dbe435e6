#include "c/nn/layers.h"

#include <cstdint>
#include <utility>

#include "c/eager/origins.h"
#include "c/nn/affine.h"
#include "c/nn/layer_variables.h"
#include "c/nn/model.h"
#include "c/ops/gather_ops.h"

namespace backtape::nn {

using internal::Affine;
using internal::NewBias;
using internal::NewWeight;
using internal::ReadUnlessLeftOut;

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

}  // namespace backtape::nn
