// MatMul, as one product of the device's library.

#include <cstddef>

#include "c/kernels/gpu/gpu_families.h"
#include "c/kernels/portable/build.h"

namespace backtape::internal::BACKTAPE_BUILD {
namespace {

void MatMulKernel(DeviceCall& call) {
  const auto factor = [&](size_t i) {
    return BatchedGemm::Factor{
        .data = call.input_data<void>(i),
        .row_stride = call.input(i).shape()[1],
        .op = call.attribute(i).AsBool() ? MatrixOp::kTranspose : MatrixOp::kNone};
  };
  const Shape& product = call.output(0).shape();
  call.Gemm({.dtype = call.output(0).dtype(),
             .m = product[0],
             .n = product[1],
             .k = call.input(0).shape()[call.attribute(0).AsBool() ? 0 : 1],
             .a = factor(0),
             .b = factor(1),
             .c = {.data = call.output_data<void>(0), .row_stride = product[1]}});
}

}  // namespace

void AddMatmulGpuKernels(PortableKernelSet& kernels) { kernels.Add("MatMul", MatMulKernel); }

}  // namespace backtape::internal::BACKTAPE_BUILD
