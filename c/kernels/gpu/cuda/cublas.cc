#include "c/kernels/gpu/cuda/cublas.h"

#include <cublas_v2.h>

#include <atomic>
#include <cstddef>
#include <cstdlib>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "c/core/status_macros.h"

namespace backtape::internal::BACKTAPE_BUILD {
namespace {

// What NVIDIA recommends for Hopper, and more than it does for earlier GPUs.
constexpr size_t kWorkspaceBytes = size_t{32} << 20;

// The header overloads this name for C++, so its type has to be spelled out.
using GemmFunction = cublasStatus_t(cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int,
                                    int, const void*, const void*, cudaDataType, int, long long,
                                    const void*, cudaDataType, int, long long, const void*, void*,
                                    cudaDataType, int, long long, int, cublasComputeType_t,
                                    cublasGemmAlgo_t);
static_assert(requires { static_cast<GemmFunction*>(cublasGemmStridedBatchedEx); });
static_assert(static_cast<int>(MatrixOp::kNone) == CUBLAS_OP_N &&
              static_cast<int>(MatrixOp::kTranspose) == CUBLAS_OP_T &&
              static_cast<int>(MatrixOp::kAdjoint) == CUBLAS_OP_C);

struct Library {
  decltype(&cublasCreate_v2) create;
  decltype(&cublasDestroy_v2) destroy;
  decltype(&cublasSetStream_v2) set_stream;
  decltype(&cublasSetWorkspace_v2) set_workspace;
  decltype(&cublasGetStatusString) status_string;
  GemmFunction* gemm;
};

// Set at exit, before cuBLAS's own static objects are destroyed.
constinit std::atomic<bool> unloading{false};

template <typename Function>
absl::Status FindFunction(const char* name, Function*& function) {
  BACKTAPE_ASSIGN_OR_RETURN(void* address, FindInCublas(name));
  function = reinterpret_cast<Function*>(address);
  return absl::OkStatus();
}

absl::StatusOr<Library> Load() {
  Library library{};
  BACKTAPE_RETURN_IF_ERROR(FindFunction("cublasCreate_v2", library.create));
  BACKTAPE_RETURN_IF_ERROR(FindFunction("cublasDestroy_v2", library.destroy));
  BACKTAPE_RETURN_IF_ERROR(FindFunction("cublasSetStream_v2", library.set_stream));
  BACKTAPE_RETURN_IF_ERROR(FindFunction("cublasSetWorkspace_v2", library.set_workspace));
  BACKTAPE_RETURN_IF_ERROR(FindFunction("cublasGetStatusString", library.status_string));
  BACKTAPE_RETURN_IF_ERROR(FindFunction("cublasGemmStridedBatchedEx", library.gemm));
  return library;
}

const absl::StatusOr<Library>& Loaded() {
  static const auto* const library = new absl::StatusOr<Library>(Load());
  return *library;
}

absl::Status CublasError(const char* what, cublasStatus_t status) {
  return {status == CUBLAS_STATUS_ALLOC_FAILED ? absl::StatusCode::kResourceExhausted
                                               : absl::StatusCode::kInternal,
          absl::StrCat("cuBLAS failed while ", what, ": ", Loaded()->status_string(status))};
}

// The handle's pointer mode is the default: the scalars are on the host, and read before it
// returns.
template <typename T>
cublasStatus_t Multiply(cublasHandle_t handle, const CublasGemm& g, cudaDataType type,
                        cublasComputeType_t arithmetic) {
  // As complex numbers. A real product reads only the first parts.
  alignas(2 * sizeof(T)) const T alpha[] = {static_cast<T>(g.alpha), 0};
  alignas(2 * sizeof(T)) const T beta[] = {static_cast<T>(g.beta), 0};
  return Loaded()->gemm(handle, static_cast<cublasOperation_t>(g.transa),
                        static_cast<cublasOperation_t>(g.transb), g.m, g.n, g.k, alpha, g.a, type,
                        g.lda, g.stride_a, g.b, type, g.ldb, g.stride_b, beta, g.c, type, g.ldc,
                        g.stride_c, g.batch_count, arithmetic, CUBLAS_GEMM_DEFAULT);
}

}  // namespace

absl::Status LoadCublas() { return Loaded().status(); }

absl::Status Cublas::Gemm(const CublasGemm& gemm) {
  absl::Status status;
  const absl::Status of_cuda = stream_.Run("multiplying matrices", [&] {
    if (unloading.load(std::memory_order_relaxed)) return cudaErrorCudartUnloading;
    status = GemmOnCurrentDevice(gemm);
    // cuBLAS would hide a sticky error behind one of its own.
    return status.ok() ? cudaSuccess : cudaStreamSynchronize(stream_.get());
  });
  return of_cuda.ok() ? status : of_cuda;
}

absl::Status Cublas::GemmOnCurrentDevice(const CublasGemm& gemm) {
  const std::scoped_lock lock(mutex_);
  if (handle_ == nullptr) BACKTAPE_RETURN_IF_ERROR(CreateHandle());
  cublasStatus_t status = CUBLAS_STATUS_NOT_SUPPORTED;
  if (gemm.dtype == DType::kFloat32) {
    status = Multiply<float>(handle_, gemm, CUDA_R_32F,
                             gemm.allow_tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F);
  } else if (gemm.dtype == DType::kFloat64) {
    status = Multiply<double>(handle_, gemm, CUDA_R_64F, CUBLAS_COMPUTE_64F);
  } else if (gemm.dtype == DType::kComplex64) {
    status = Multiply<float>(handle_, gemm, CUDA_C_32F, CUBLAS_COMPUTE_32F);
  } else if (gemm.dtype == DType::kComplex128) {
    status = Multiply<double>(handle_, gemm, CUDA_C_64F, CUBLAS_COMPUTE_64F);
  }
  return status == CUBLAS_STATUS_SUCCESS ? absl::OkStatus()
                                         : CublasError("multiplying matrices", status);
}

absl::Status Cublas::CreateHandle() {
  BACKTAPE_ASSIGN_OR_RETURN(const Library library, Loaded());
  void* workspace = memory_.Allocate(kWorkspaceBytes);
  if (workspace == nullptr) return CublasError("starting", CUBLAS_STATUS_ALLOC_FAILED);
  cublasHandle_t handle = nullptr;
  cublasStatus_t status = library.create(&handle);
  // In this order, since setting the stream resets the workspace.
  if (status == CUBLAS_STATUS_SUCCESS) status = library.set_stream(handle, stream_.get());
  if (status == CUBLAS_STATUS_SUCCESS) {
    status = library.set_workspace(handle, workspace, kWorkspaceBytes);
  }
  if (status != CUBLAS_STATUS_SUCCESS) {
    if (handle != nullptr) library.destroy(handle);
    memory_.Free(workspace, kWorkspaceBytes);
    return CublasError("starting", status);
  }
  handle_ = handle;
  // Handlers run in reverse order, so this one precedes those that cuBLAS has registered.
  static_cast<void>(std::atexit([] { unloading = true; }));
  return absl::OkStatus();
}

}  // namespace backtape::internal::BACKTAPE_BUILD
