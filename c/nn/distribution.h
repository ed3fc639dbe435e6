// What the library's initializers draw from. It lets a layer take the random key of a weight at
// once, and compute the numbers only when they are needed.

#ifndef BACKTAPE_C_NN_DISTRIBUTION_H_
#define BACKTAPE_C_NN_DISTRIBUTION_H_

#include <cmath>
#include <optional>

#include "c/core/dtype.h"
#include "c/core/shape.h"
#include "c/nn/initializers.h"
#include "c/runtime/random.h"
#include "c/tensor/tensor.h"

namespace backtape::internal {

struct Distribution {
  bool is_valid() const { return std::isfinite(scale) && scale >= 0; }

  // As an `nn::Initializer`.
  Tensor operator()(const Shape& shape, DType dtype, const Generator& generator) const;

  // What that gives when the generator's next key is `key`.
  Tensor NumbersOf(const Tensor& key, const Shape& shape, DType dtype) const;

  // Normal with the standard deviation `scale`, or else uniform between `-scale` and `scale`.
  bool is_normal;
  double scale;
};

// Empty for an initializer of the user's, and for one that refuses its scale or this rank.
std::optional<Distribution> DistributionOf(const nn::Initializer& initializer, const Shape& shape);

}  // namespace backtape::internal

#endif  // BACKTAPE_C_NN_DISTRIBUTION_H_
