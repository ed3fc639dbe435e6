// MatMul, as one product of the device's library.

#include <cstddef>

#include "c/kernels/gpu/gpu_families.h"
#include "c/kernels/portable/build.h"
#include "c/ops/plans/matmul_attributes.h"

namespace backtape::internal::BACKTAPE_BUILD {
namespace {

void MatMulKernel(DeviceCall& call) {
  const MatmulAttributes attributes(call.attributes());
  const auto factor = [&](size_t i, bool transpose) {
    return BatchedGemm::Factor{.data = call.input_data<void>(i),
                               .row_stride = call.input(i).shape()[1],
                               .op = transpose ? MatrixOp::kTranspose : MatrixOp::kNone};
  };
  const Shape& product = call.output(0).shape();
  call.Gemm({.dtype = call.output(0).dtype(),
             .m = product[0],
             .n = product[1],
             .k = call.input(0).shape()[attributes.transpose_a ? 0 : 1],
             .a = factor(0, attributes.transpose_a),
             .b = factor(1, attributes.transpose_b),
             .c = {.data = call.output_data<void>(0), .row_stride = product[1]}});
}

}  // namespace

void AddMatmulGpuKernels(PortableKernelSet& kernels) { kernels.Add("MatMul", MatMulKernel); }

}  // namespace backtape::internal::BACKTAPE_BUILD
