// Seeded random tensors. The same seed and the same draws give the same numbers, for any number of
// threads.

#ifndef BACKTAPE_C_AUTODIFF_RANDOM_H_
#define BACKTAPE_C_AUTODIFF_RANDOM_H_

#include <cstdint>

#include "absl/status/status.h"
#include "c/autodiff/variable.h"
#include "c/core/dtype.h"
#include "c/core/shape.h"
#include "c/ops/operand.h"
#include "c/ops/tensor.h"

namespace backtape {

// A stream of draws. Copies share the stream, and any thread may draw from it.
class Generator {
 public:
  explicit Generator(uint64_t seed = 0);

  // Starts the stream anew.
  absl::Status Seed(uint64_t seed) const;

  // In [0, 1).
  Tensor Uniform(const Shape& shape, DType dtype = DType::kFloat32) const;

  // With mean 0 and standard deviation 1.
  Tensor Normal(const Shape& shape, DType dtype = DType::kFloat32) const;

  // Sets each element to 0 with the probability `rate`, from 0 to 1, and divides the others by
  // 1 - rate. It is one draw, and its gradient makes the same choices anew, so no mask is stored.
  Tensor Dropout(Operand x, double rate) const;

  // int64[2]: the seed and the number of draws so far. Assign a saved value to resume from there.
  const Variable& state() const { return state_; }

 private:
  Variable state_;
};

}  // namespace backtape

#endif  // BACKTAPE_C_AUTODIFF_RANDOM_H_
