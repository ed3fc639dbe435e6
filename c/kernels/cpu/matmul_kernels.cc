// MatMul.

#include "absl/status/status.h"
#include "c/core/dtype_dispatch.h"
#include "c/core/shape.h"
#include "c/kernels/cpu/cpu_backend.h"
#include "c/kernels/cpu/cpu_kernels.h"
#include "c/kernels/cpu/gemm.h"
#include "c/kernels/portable/integer_products.h"
#include "c/ops/plans/matmul_attributes.h"

namespace backtape::internal {
namespace {

absl::Status MatMulKernel(const KernelCall& call) {
  if (kIntegerTypes.Contains(call.input(0).dtype())) return host_build::IntegerMatMulKernel(call);
  const MatmulAttributes attributes(call.attributes());
  const CpuBackend& backend = CpuBackend::Of(call);
  const Shape& a = call.input(0).shape();
  const Shape& product = call.output(0).shape();
  Dispatch(InexactTypes{}, call.input(0).dtype(), [&]<typename T>() {
    Gemm<T>(backend.simd(), backend.pool(),
            {.m = product[0],
             .n = product[1],
             .k = a[attributes.transpose_a ? 0 : 1],
             .a = call.input_data<T>(0),
             .lda = a[1],
             .transpose_a = attributes.transpose_a,
             .b = call.input_data<T>(1),
             .ldb = call.input(1).shape()[1],
             .transpose_b = attributes.transpose_b,
             .c = call.output_data<T>(0),
             .ldc = product[1],
             .accumulate = false});
  });
  return absl::OkStatus();
}

}  // namespace

void AddMatmulCpuKernels(KernelSet& kernels) { kernels.Add("MatMul", MatMulKernel); }

}  // namespace backtape::internal
