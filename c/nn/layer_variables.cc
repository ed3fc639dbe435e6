#include "c/nn/layer_variables.h"

#include <cstdint>

#include "absl/status/status.h"
#include "c/core/status_macros.h"

namespace backtape::internal {

Variable NewVariable(const char* layer, const Tensor& value, bool trainable) {
  if (value.ok()) return Variable(value, trainable);
  return Variable(Tensor(WithPrefix(layer, value.status())));
}

Variable NewWeight(const char* layer, const Shape& shape, const nn::Initializer& initializer,
                   DType dtype, const Generator& generator) {
  if (!initializer) return NewVariable(layer, Tensor(InvalidArgument("`initializer` is null")));
  Tensor value = initializer(shape, dtype, generator);
  if (value.ok() && (value.dtype() != dtype || value.shape() != shape)) {
    value = Tensor(InvalidArgument("`initializer` gave ", value.handle()->TypeString(), ", not ",
                                   DTypeName(dtype), shape.ToString()));
  }
  return NewVariable(layer, value);
}

Tensor ReadUnlessLeftOut(const Variable& variable) {
  return IsLeftOut(variable) ? Tensor() : variable.Read();
}

absl::Status CheckFeatures(const char* layer, const char* name, const Tensor& input,
                           const Tensor& weight, int64_t size) {
  BACKTAPE_RETURN_IF_ERROR(weight.status());
  BACKTAPE_RETURN_IF_ERROR(input.status());
  if (input.dtype() == weight.dtype() && input.rank() > 0 && input.size(-1) == size) {
    return absl::OkStatus();
  }
  return InvalidArgument(layer, ": `", name, "` is ", input.handle()->TypeString(),
                         ", but must be ", DTypeName(weight.dtype()), "[..., ", size, "]");
}

}  // namespace backtape::internal
