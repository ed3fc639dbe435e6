// The projection that dense layers and attention share.

#ifndef BACKTAPE_C_NN_AFFINE_H_
#define BACKTAPE_C_NN_AFFINE_H_

#include "c/tensor/tensor.h"

namespace backtape::internal {

// `input` times the transpose of `weight`, plus `bias` unless that is null, as one matrix product.
// An error about the input names `layer`, and calls the input `name`.
Tensor Affine(const char* layer, const char* name, const Tensor& input, const Tensor& weight,
              const Tensor& bias);

}  // namespace backtape::internal

#endif  // BACKTAPE_C_NN_AFFINE_H_
