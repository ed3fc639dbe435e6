// The stand-in for cuBLAS: its strided-batched product, with its rules, in plain loops.

#include <cublas_v2.h>

#include <algorithm>
#include <bit>
#include <complex>
#include <cstdint>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "c/core/dtype_dispatch.h"
#include "c/kernels/device/gpu_runtime.h"
#include "c/testing/simulator/machine.h"

namespace backtape::internal::simulator {
namespace {

// A batch of column-major matrices, each of which is `rows` by `columns` once `op` is applied.
struct Matrices {
  const char* name;
  const void* data;
  MatrixOp op;
  int rows, columns, leading_dimension;
  int64_t stride;

  int stored_rows() const { return op == MatrixOp::kNone ? rows : columns; }
  int stored_columns() const { return op == MatrixOp::kNone ? columns : rows; }

  int64_t Offset(int64_t batch, int64_t row, int64_t column) const {
    if (op != MatrixOp::kNone) std::swap(row, column);
    return batch * stride + column * leading_dimension + row;
  }
};

Matrices A(const CublasGemm& g) { return {"a", g.a, g.transa, g.m, g.k, g.lda, g.stride_a}; }
Matrices B(const CublasGemm& g) { return {"b", g.b, g.transb, g.k, g.n, g.ldb, g.stride_b}; }
Matrices C(const CublasGemm& g) { return {"c", g.c, MatrixOp::kNone, g.m, g.n, g.ldc, g.stride_c}; }

// Keeps ten bits of the fraction.
float ToTf32(float x) {
  constexpr uint32_t kDroppedBits = (1U << 13) - 1;
  return std::bit_cast<float>(std::bit_cast<uint32_t>(x) & ~kDroppedBits);
}

// One matrix, with `op` applied, as dense columns.
template <typename T>
std::vector<T> Unpack(const Matrices& matrices, int64_t batch, bool allow_tf32) {
  std::vector<T> values;
  values.reserve(int64_t{matrices.rows} * matrices.columns);
  for (int column = 0; column < matrices.columns; ++column) {
    for (int row = 0; row < matrices.rows; ++row) {
      values.push_back(static_cast<const T*>(matrices.data)[matrices.Offset(batch, row, column)]);
    }
  }
  if constexpr (std::is_same_v<T, float>) {
    if (allow_tf32) std::ranges::transform(values, values.begin(), ToTf32);
  }
  if constexpr (ComplexElement<T>) {
    if (matrices.op == MatrixOp::kAdjoint) {
      for (T& value : values) value = std::conj(value);
    }
  }
  return values;
}

template <typename T>
void Multiply(const CublasGemm& gemm, int64_t batch) {
  const std::vector<T> a = Unpack<T>(A(gemm), batch, gemm.allow_tf32);
  const std::vector<T> b = Unpack<T>(B(gemm), batch, gemm.allow_tf32);
  const int64_t m = gemm.m;
  using Wide = std::conditional_t<ComplexElement<T>, std::complex<double>, double>;
  std::vector<Wide> sums;
  for (int64_t j = 0; j < gemm.n; ++j) {
    sums.assign(m, 0);
    for (int64_t p = 0; p < gemm.k; ++p) {
      const Wide factor = b[j * gemm.k + p];
      for (int64_t i = 0; i < m; ++i) sums[i] += Wide{a[p * m + i]} * factor;
    }
    T* c = static_cast<T*>(gemm.c) + C(gemm).Offset(batch, 0, j);
    for (int64_t i = 0; i < m; ++i) {
      // With a beta of zero, C is not read.
      c[i] = static_cast<T>(gemm.alpha * sums[i] + (gemm.beta == 0 ? 0 : gemm.beta * Wide{c[i]}));
    }
  }
}

// Refuses what cuBLAS refuses, and matrices that do not lie inside buffers.
cudaError_t Check(const CublasGemm& gemm, const AddressSpace& memory) {
  const auto refuse = [](const auto&... words) {
    return Refuse(cudaErrorInvalidValue, absl::StrCat(words...));
  };
  if (std::min({gemm.m, gemm.n, gemm.k, gemm.batch_count}) < 1) return refuse("a size is below 1");
  for (const Matrices& x : {A(gemm), B(gemm), C(gemm)}) {
    if (x.leading_dimension < x.stored_rows()) {
      return refuse("ld", x.name, " is ", x.leading_dimension, ", but the matrix has ",
                    x.stored_rows(), " rows");
    }
    const int64_t count = (gemm.batch_count - 1) * x.stride +
                          int64_t{x.stored_columns() - 1} * x.leading_dimension + x.stored_rows();
    if (x.stride < 0 || !memory.Holds(x.data, count * DTypeSize(gemm.dtype))) {
      return refuse("`", x.name, "` does not lie inside a buffer of the device");
    }
  }
  if (gemm.batch_count > 1 && gemm.stride_c < gemm.m) return refuse("a batch's results overlap");
  return cudaSuccess;
}

cudaError_t EnqueueProduct(Stream& stream, const CublasGemm& gemm) {
  if (const cudaError_t error = Check(gemm, stream.gpu->memory); error != cudaSuccess) return error;
  ++stream.gpu->counts.products;
  EnqueueComputation(stream, [gemm] {
    using Types = TypeList<float, double, std::complex<float>, std::complex<double>>;
    Dispatch(Types{}, gemm.dtype, [&]<typename T>() {
      for (int64_t batch = 0; batch < gemm.batch_count; ++batch) Multiply<T>(gemm, batch);
    });
  });
  return cudaSuccess;
}

// cuBLAS has codes of its own, which hide CUDA's.
cublasStatus_t StatusOf(cudaError_t error) {
  switch (error) {
    case cudaSuccess:
      return CUBLAS_STATUS_SUCCESS;
    case cudaErrorMemoryAllocation:
      return CUBLAS_STATUS_ALLOC_FAILED;
    case cudaErrorInvalidValue:
      return CUBLAS_STATUS_INVALID_VALUE;
    case cudaErrorNotSupported:
      return CUBLAS_STATUS_NOT_SUPPORTED;
    default:
      return CUBLAS_STATUS_EXECUTION_FAILED;
  }
}

// cuBLAS has a CUDA runtime of its own, and so leaves the caller's last error as it was.
cublasStatus_t ServeCublas(const char* name, cudaStream_t stream,
                           absl::FunctionRef<cudaError_t(Gpu&, Stream&)> body) {
  const cudaError_t last_error = Caller::Get().last_error;
  const cublasStatus_t status = StatusOf(ServeOnStream(name, stream, body));
  Caller::Get().last_error = last_error;
  return status;
}

}  // namespace
}  // namespace backtape::internal::simulator

// NOLINTBEGIN(readability-identifier-naming)
inline namespace simulated_cuda {

using namespace backtape::internal::simulator;  // NOLINT(google-build-using-namespace)

struct cublasContext {
  Gpu* gpu;
  cudaStream_t stream = nullptr;
  void* workspace = nullptr;
  size_t workspace_bytes = 0;
};

const char* cublasGetStatusString(cublasStatus_t /*status*/) { return Caller::Get().reason.data(); }

cublasStatus_t cublasCreate_v2(cublasHandle_t* handle) {
  return ServeCublas(__func__, nullptr, [&](Gpu& gpu, Stream&) {
    *handle = new cublasContext{&gpu};
    return cudaSuccess;
  });
}

cublasStatus_t cublasDestroy_v2(cublasHandle_t handle) {
  delete handle;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetStream_v2(cublasHandle_t handle, cudaStream_t stream) {
  return ServeCublas(__func__, stream, [&](Gpu&, Stream&) {
    // This resets the workspace.
    *handle = {handle->gpu, stream};
    return cudaSuccess;
  });
}

cublasStatus_t cublasSetWorkspace_v2(cublasHandle_t handle, void* workspace, size_t bytes) {
  return ServeCublas(__func__, handle->stream, [&](Gpu&, Stream&) {
    *handle = {handle->gpu, handle->stream, workspace, bytes};
    return cudaSuccess;
  });
}

cublasStatus_t cublasGemmStridedBatchedEx(
    cublasHandle_t handle, cublasOperation_t transa, cublasOperation_t transb, int m, int n, int k,
    const void* alpha, const void* a, cudaDataType a_type, int lda, long long stride_a,
    const void* b, cudaDataType b_type, int ldb, long long stride_b, const void* beta, void* c,
    cudaDataType c_type, int ldc, long long stride_c, int batch_count,
    cublasComputeType_t arithmetic, cublasGemmAlgo_t /*algorithm*/) {
  using backtape::DType;
  using backtape::internal::MatrixOp;
  return ServeCublas(__func__, handle->stream, [&](Gpu& gpu, Stream& stream) {
    const bool is_wide = c_type == CUDA_R_64F || c_type == CUDA_C_64F;
    const bool is_complex = c_type == CUDA_C_32F || c_type == CUDA_C_64F;
    // The scalars are on the host, and are read before the call returns.
    const auto part = [&](const void* scalar, int i) {
      return is_wide ? static_cast<const double*>(scalar)[i] : static_cast<const float*>(scalar)[i];
    };
    if (a_type != c_type || b_type != c_type || is_wide != (arithmetic == CUBLAS_COMPUTE_64F) ||
        (is_complex && (part(alpha, 1) != 0 || part(beta, 1) != 0))) {
      return Refuse(cudaErrorNotSupported, "mixed types, or a factor that is not real");
    }
    if (handle->gpu != &gpu) return Refuse(cudaErrorInvalidValue, "the handle is another device's");
    // cuBLAS would go on with a workspace of its own, and its results might then not repeat.
    if (handle->workspace == nullptr || gpu.memory.Holds(handle->workspace, 1) ||
        gpu.memory.SizeOfBlock(handle->workspace) < handle->workspace_bytes) {
      return Refuse(cudaErrorInvalidValue, "the handle has no workspace to itself");
    }
    const DType real = is_wide ? DType::kFloat64 : DType::kFloat32;
    const DType complex = is_wide ? DType::kComplex128 : DType::kComplex64;
    return EnqueueProduct(
        stream, {static_cast<MatrixOp>(transa), static_cast<MatrixOp>(transb), m, n, k,
                 part(alpha, 0), a, lda, stride_a, b, ldb, stride_b, part(beta, 0), c, ldc,
                 stride_c, batch_count, is_complex ? complex : real,
                 /*allow_tf32=*/arithmetic == CUBLAS_COMPUTE_32F_FAST_TF32});
  });
}

}  // namespace simulated_cuda
// NOLINTEND(readability-identifier-naming)
