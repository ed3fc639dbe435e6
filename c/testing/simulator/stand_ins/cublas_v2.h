// Stands in for the part of cuBLAS that the backend uses.

#ifndef BACKTAPE_C_TESTING_SIMULATOR_STAND_INS_CUBLAS_V2_H_
#define BACKTAPE_C_TESTING_SIMULATOR_STAND_INS_CUBLAS_V2_H_

#include <cuda_runtime_api.h>

#include <cstddef>

#define CUBLAS_VER_MAJOR 13

// NOLINTBEGIN(readability-identifier-naming)
inline namespace simulated_cuda {

enum cublasStatus_t {
  CUBLAS_STATUS_SUCCESS = 0,
  CUBLAS_STATUS_ALLOC_FAILED = 3,
  CUBLAS_STATUS_INVALID_VALUE = 7,
  CUBLAS_STATUS_EXECUTION_FAILED = 13,
  CUBLAS_STATUS_NOT_SUPPORTED = 15,
};
enum cublasOperation_t { CUBLAS_OP_N = 0, CUBLAS_OP_T = 1, CUBLAS_OP_C = 2 };
enum cudaDataType { CUDA_R_32F = 0, CUDA_R_64F = 1, CUDA_C_32F = 4, CUDA_C_64F = 5 };
enum cublasComputeType_t {
  CUBLAS_COMPUTE_32F = 68,
  CUBLAS_COMPUTE_64F = 70,
  CUBLAS_COMPUTE_32F_FAST_TF32 = 77,
};
enum cublasGemmAlgo_t { CUBLAS_GEMM_DEFAULT = -1 };

struct cublasContext;
using cublasHandle_t = cublasContext*;

// Unlike NVIDIA's, this says what the simulator found wrong.
const char* cublasGetStatusString(cublasStatus_t status);
cublasStatus_t cublasCreate_v2(cublasHandle_t* handle);
cublasStatus_t cublasDestroy_v2(cublasHandle_t handle);
cublasStatus_t cublasSetStream_v2(cublasHandle_t handle, cudaStream_t stream);
cublasStatus_t cublasSetWorkspace_v2(cublasHandle_t handle, void* workspace, size_t bytes);

// Where TensorFloat-32 is allowed, it is always used.
cublasStatus_t cublasGemmStridedBatchedEx(
    cublasHandle_t handle, cublasOperation_t transa, cublasOperation_t transb, int m, int n, int k,
    const void* alpha, const void* a, cudaDataType a_type, int lda, long long stride_a,
    const void* b, cudaDataType b_type, int ldb, long long stride_b, const void* beta, void* c,
    cudaDataType c_type, int ldc, long long stride_c, int batch_count,
    cublasComputeType_t arithmetic, cublasGemmAlgo_t algorithm);

}  // namespace simulated_cuda
// NOLINTEND(readability-identifier-naming)

#endif  // BACKTAPE_C_TESTING_SIMULATOR_STAND_INS_CUBLAS_V2_H_
