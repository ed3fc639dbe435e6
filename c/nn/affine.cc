#include "c/nn/affine.h"

#include <utility>

#include "absl/status/status.h"
#include "c/core/shape.h"
#include "c/core/status_macros.h"
#include "c/nn/layer_variables.h"
#include "c/ops/array_ops.h"
#include "c/ops/elementwise_ops.h"
#include "c/ops/matmul_ops.h"

namespace backtape::internal {

Tensor Affine(const char* layer, const char* name, const Tensor& input, const Tensor& weight,
              const Tensor& bias) {
  return CatchOutOfMemory([&] {
    if (absl::Status status = CheckFeatures(layer, name, input, weight, weight.size(1));
        !status.ok()) {
      return Tensor(std::move(status));
    }
    Shape shape = input.shape();
    shape[shape.size() - 1] = 1;
    const bool is_matrix = input.rank() == 2;
    Tensor output = MatMul(is_matrix ? input : Reshape(input, {NumElements(shape), input.size(-1)}),
                           weight, /*transpose_a=*/false, /*transpose_b=*/true);
    if (!bias.is_null()) output = BiasAdd(std::move(output), bias);
    if (is_matrix) return output;
    shape[shape.size() - 1] = weight.size(0);
    return Reshape(std::move(output), shape);
  });
}

}  // namespace backtape::internal
