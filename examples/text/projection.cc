#include "examples/text/projection.h"

#include <backtape/backtape.h>

#include <cmath>
#include <cstdint>

#include "absl/status/status.h"

namespace backtape::examples {

Projection::Projection(int64_t inputs, int64_t outputs, bool bias)
    : dense_(inputs, outputs, {.bias = bias}) {}

Tensor Projection::operator()(const Tensor& x) const {
  if (!adapter_) return dense_(x);
  return dense_(x) + adapter_->up(adapter_->down(x) * adapter_->scale);
}

NamedVariables Projection::State() const {
  if (!adapter_) return dense_.State();
  return nn::Collect({{"", dense_}, {"lora_A", adapter_->down}, {"lora_B", adapter_->up}});
}

void Projection::AddAdapter(int64_t rank, double scale) {
  const int64_t outputs = dense_.weight.resource().size(0);
  const int64_t inputs = dense_.weight.resource().size(1);
  const nn::Initializer zeros = [](const Shape& shape, DType dtype, const Generator& /*unused*/) {
    return Zeros(shape, dtype);
  };
  adapter_ = Adapter{
      .down = {inputs, rank, {.bias = false, .initializer = nn::Uniform(1 / std::sqrt(inputs))}},
      .up = {rank, outputs, {.bias = false, .initializer = zeros}},
      .scale = scale};
}

absl::Status Projection::MergeAdapter() {
  if (!adapter_) return absl::OkStatus();
  absl::Status status =
      dense_.weight.AssignAdd(MatMul(adapter_->up.weight, adapter_->down.weight) * adapter_->scale);
  if (status.ok()) adapter_.reset();
  return status;
}

}  // namespace backtape::examples
