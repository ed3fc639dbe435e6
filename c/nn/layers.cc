#include "c/nn/layers.h"

#include <cstddef>
#include <cstdint>
#include <utility>

#include "absl/status/status.h"
#include "c/core/shape.h"
#include "c/core/status_macros.h"
#include "c/nn/model.h"
#include "c/ops/array_ops.h"
#include "c/ops/gather_ops.h"
#include "c/ops/linalg_ops.h"
#include "c/ops/nn_ops.h"

namespace backtape::nn {
namespace {

using internal::InvalidArgument;

bool IsLeftOut(const Variable& variable) { return variable.resource().is_null(); }

Variable NewVariable(const char* layer, const Tensor& value, bool trainable = true) {
  if (value.ok()) return Variable(value, trainable);
  return Variable(Tensor(internal::WithPrefix(layer, value.status())));
}

// `options` has an initializer, a dtype and a generator.
template <typename Options>
Variable NewWeight(const char* layer, const Shape& shape, const Options& options) {
  if (!options.initializer) {
    return NewVariable(layer, Tensor(InvalidArgument("`initializer` is null")));
  }
  Tensor value = options.initializer(shape, options.dtype, options.generator);
  if (value.ok() && (value.dtype() != options.dtype || value.shape() != shape)) {
    value = Tensor(InvalidArgument("`initializer` gave ", value.handle()->TypeString(), ", not ",
                                   DTypeName(options.dtype), shape.ToString()));
  }
  return NewVariable(layer, value);
}

template <typename Options>
Variable NewBias(const char* layer, int64_t size, const Options& options) {
  return options.bias ? NewVariable(layer, Zeros({size}, options.dtype)) : Variable();
}

// Whether `input` has the dtype of `weight`, and a last axis of `size`.
absl::Status CheckFeatures(const char* layer, const char* name, const Tensor& input,
                           const Tensor& weight, int64_t size) {
  BACKTAPE_RETURN_IF_ERROR(weight.status());
  BACKTAPE_RETURN_IF_ERROR(input.status());
  if (input.dtype() == weight.dtype() && input.rank() > 0 && input.size(-1) == size) {
    return absl::OkStatus();
  }
  return InvalidArgument(layer, ": `", name, "` is ", input.handle()->TypeString(), ", but must be ",
                         DTypeName(weight.dtype()), "[..., ", size, "]");
}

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

Tensor ReadUnlessLeftOut(const Variable& variable) {
  return IsLeftOut(variable) ? Tensor() : variable.Read();
}

}  // namespace

Dense::Dense(int64_t inputs, int64_t outputs, const DenseOptions& options)
    : weight(NewWeight("Dense", {outputs, inputs}, options)),
      bias(NewBias("Dense", outputs, options)) {}

Tensor Dense::operator()(const Tensor& input) const {
  return Affine("Dense", "input", input, weight, ReadUnlessLeftOut(bias));
}

NamedVariables Dense::State() const { return Collect({{"weight", weight}, {"bias", bias}}); }

Embedding::Embedding(int64_t count, int64_t width, const EmbeddingOptions& options)
    : weight(NewWeight("Embedding", {count, width}, options)) {}

Tensor Embedding::operator()(const Tensor& ids) const { return GatherV2(weight, ids); }

NamedVariables Embedding::State() const { return Collect({{"weight", weight}}); }

}  // namespace backtape::nn
