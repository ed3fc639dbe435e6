// The usual first values of weights. A shape is in PyTorch's order: [outputs, inputs, window...].
// The fan-in is its inputs times the window's size, and the fan-out likewise for its outputs.
// The convolution ops take such a weight with `FilterFormat::kOutputsFirst`.
//
//   Variable weight(nn::HeNormal({256, 784}));
//   nn::Dense layer(784, 256, {.initializer = nn::HeNormal, .generator = Generator(7)});
//
// A layer that is given one of these takes its random key when it is made, but computes a large
// weight only when that is first used. So a weight that a load replaces costs nothing. An
// initializer of your own runs at once.

#ifndef BACKTAPE_C_NN_INITIALIZERS_H_
#define BACKTAPE_C_NN_INITIALIZERS_H_

#include <functional>

#include "c/core/dtype.h"
#include "c/core/shape.h"
#include "c/runtime/random.h"
#include "c/runtime/runtime.h"
#include "c/tensor/tensor.h"

namespace backtape::nn {

using Initializer =
    std::function<Tensor(const Shape& shape, DType dtype, const Generator& generator)>;

// All have mean 0, and the normal ones are not truncated.

// With variance 2 / (fan-in + fan-out).
Tensor GlorotUniform(const Shape& shape, DType dtype = DType::kFloat32,
                     const Generator& generator = Runtime::Default().generator());
Tensor GlorotNormal(const Shape& shape, DType dtype = DType::kFloat32,
                    const Generator& generator = Runtime::Default().generator());

// With variance 2 / fan-in, which suits Relu.
Tensor HeUniform(const Shape& shape, DType dtype = DType::kFloat32,
                 const Generator& generator = Runtime::Default().generator());
Tensor HeNormal(const Shape& shape, DType dtype = DType::kFloat32,
                const Generator& generator = Runtime::Default().generator());

// With variance 1 / fan-in.
Tensor LeCunUniform(const Shape& shape, DType dtype = DType::kFloat32,
                    const Generator& generator = Runtime::Default().generator());
Tensor LeCunNormal(const Shape& shape, DType dtype = DType::kFloat32,
                   const Generator& generator = Runtime::Default().generator());

// For any shape: between `-limit` and `limit`, or normal with this standard deviation.
Initializer Uniform(double limit);
Initializer Normal(double standard_deviation);

}  // namespace backtape::nn

#endif  // BACKTAPE_C_NN_INITIALIZERS_H_
