// cuBLAS's strided-batched product, with its rules, in plain loops.

#ifndef BACKTAPE_C_TESTING_EMULATOR_EMULATED_CUBLAS_H_
#define BACKTAPE_C_TESTING_EMULATOR_EMULATED_CUBLAS_H_

#include "absl/status/status.h"
#include "c/kernels/device/gpu_runtime.h"
#include "c/testing/emulator/emulated_memory.h"

namespace backtape::internal {

// Refuses what cuBLAS refuses, and matrices that do not lie inside buffers of `memory`.
absl::Status CheckCublasGemm(const CublasGemm& gemm, const EmulatedMemory& memory);

// Where TensorFloat-32 is allowed, it is always used.
void RunCublasGemm(const CublasGemm& gemm);

}  // namespace backtape::internal

#endif  // BACKTAPE_C_TESTING_EMULATOR_EMULATED_CUBLAS_H_
