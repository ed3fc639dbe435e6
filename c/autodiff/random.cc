#include "c/autodiff/random.h"

#include <cstdint>
#include <utility>

#include "c/ops/device_scope.h"
#include "c/ops/random_ops.h"

namespace backtape {
namespace {

// It stays on the host, from where each key reaches any device inside a launch.
Tensor FirstState(uint64_t seed) {
  const int64_t state[] = {static_cast<int64_t>(seed), 0};
  return internal::BytesOn(CpuDevice(), DType::kInt64, {2}, state, sizeof(state));
}

}  // namespace

Generator::Generator(uint64_t seed) : state_(FirstState(seed)) {}

absl::Status Generator::Seed(uint64_t seed) const { return state_.Assign(FirstState(seed)); }

Tensor Generator::Uniform(const Shape& shape, DType dtype) const {
  return internal::KeyedRandomUniform(internal::NextRandomKey(state_.resource()), shape, dtype);
}

Tensor Generator::Normal(const Shape& shape, DType dtype) const {
  return internal::KeyedRandomNormal(internal::NextRandomKey(state_.resource()), shape, dtype);
}

Tensor Generator::Dropout(Operand x, double rate) const {
  return internal::KeyedDropout(std::move(x), internal::NextRandomKey(state_.resource()), rate);
}

}  // namespace backtape
