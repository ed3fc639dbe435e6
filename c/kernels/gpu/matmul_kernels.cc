// MatMul, as one product of the device's library unless it is of integers.

#include "c/kernels/gpu/gpu_families.h"
#include "c/kernels/portable/build.h"
#include "c/kernels/portable/integer_products.h"

namespace backtape::internal::BACKTAPE_BUILD {
namespace {

void MatMulKernel(DeviceCall& call) {
  const BatchedGemm gemm = GemmOfMatMul(call);
  if (kIntegerTypes.Contains(gemm.dtype)) return MultiplyIntegers(call, gemm);
  call.Gemm(gemm);
}

}  // namespace

void AddMatmulGpuKernels(PortableKernelSet& kernels) { kernels.Add("MatMul", MatMulKernel); }

}  // namespace backtape::internal::BACKTAPE_BUILD
