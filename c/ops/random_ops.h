// The ops behind `Generator`. A draw is one stateful op that takes a key from the generator, and
// one pure op that turns the key into numbers. Each element depends only on the key and on its
// position, so it is the same for any number of threads.

#ifndef BACKTAPE_C_OPS_RANDOM_OPS_H_
#define BACKTAPE_C_OPS_RANDOM_OPS_H_

#include "c/core/dtype.h"
#include "c/core/shape.h"
#include "c/tensor/operand.h"
#include "c/tensor/tensor.h"

namespace backtape::internal {

// `state` holds the handle of an int64[2] variable: the seed, and the number of draws so far.
Tensor NextRandomKey(const Tensor& state);

// Uniform in [0, 1), and standard normal.
Tensor KeyedRandomUniform(Operand key, const Shape& shape, DType dtype);
Tensor KeyedRandomNormal(Operand key, const Shape& shape, DType dtype);

// 0 where the key's uniform float32 numbers are below `rate`, and elsewhere x / (1 - rate).
Tensor KeyedDropout(Operand x, Operand key, double rate);

}  // namespace backtape::internal

#endif  // BACKTAPE_C_OPS_RANDOM_OPS_H_
