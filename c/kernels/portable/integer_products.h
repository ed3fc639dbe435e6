// Products of integer matrices, which neither cuBLAS nor the CPU's register tiles compute. They
// wrap.

#ifndef BACKTAPE_C_KERNELS_PORTABLE_INTEGER_PRODUCTS_H_
#define BACKTAPE_C_KERNELS_PORTABLE_INTEGER_PRODUCTS_H_

#include <cstddef>

#include "absl/status/status.h"
#include "c/eager/kernel_registry.h"
#include "c/kernels/device/device_call.h"
#include "c/kernels/device/launch.h"
#include "c/kernels/portable/build.h"
#include "c/ops/plans/matmul_attributes.h"

namespace backtape::internal::BACKTAPE_BUILD {

// As `DeviceCall::Gemm`, in an integer dtype and without `accumulate`.
void MultiplyIntegers(DeviceCall& call, const BatchedGemm& gemm);

#ifndef BACKTAPE_GPU_BUILD
// For the CPU's own kernel of MatMul, which has no `DeviceCall`.
absl::Status IntegerMatMulKernel(const KernelCall& call);
#endif

// The product that a call of MatMul stands for.
inline BatchedGemm GemmOfMatMul(const KernelCall& call) {
  const MatmulAttributes attributes(call.attributes());
  const auto factor = [&](size_t i, bool transpose) {
    return BatchedGemm::Factor{.data = call.input_data<void>(i),
                               .row_stride = call.input(i).shape()[1],
                               .op = transpose ? MatrixOp::kTranspose : MatrixOp::kNone};
  };
  const Shape& product = call.output(0).shape();
  return {.dtype = call.output(0).dtype(),
          .m = product[0],
          .n = product[1],
          .k = call.input(0).shape()[attributes.transpose_a ? 0 : 1],
          .a = factor(0, attributes.transpose_a),
          .b = factor(1, attributes.transpose_b),
          .c = {.data = call.output_data<void>(0), .row_stride = product[1]}};
}

}  // namespace backtape::internal::BACKTAPE_BUILD

#endif  // BACKTAPE_C_KERNELS_PORTABLE_INTEGER_PRODUCTS_H_
