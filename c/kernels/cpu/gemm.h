// Matrix multiplication on the CPU.

#ifndef BACKTAPE_C_KERNELS_CPU_GEMM_H_
#define BACKTAPE_C_KERNELS_CPU_GEMM_H_

#include <cstdint>

#include "c/core/thread_pool.h"
#include "c/kernels/cpu/simd/simd_kernels.h"
#include "c/kernels/math/complex_number.h"

namespace backtape::internal {

// C = op(A) op(B), or C += op(A) op(B), where op(A) is m by k and op(B) is k by n. Matrices are
// row-major, and `lda`, `ldb` and `ldc` are the distances between their stored rows. C overlaps
// neither A nor B, and is read only when accumulating.
template <typename T>
struct GemmProblem {
  int64_t m, n, k;
  const T* a;
  int64_t lda;
  bool transpose_a;
  const T* b;
  int64_t ldb;
  bool transpose_b;
  T* c;
  int64_t ldc;
  bool accumulate;
  // For complex types: op also conjugates.
  bool conjugate_a = false;
  bool conjugate_b = false;
};

// Computes `problem`, for a type of `InexactTypes`. The result has the same bits for any number of
// threads, and small products stay on the calling thread. Throws std::bad_alloc.
template <typename T>
void Gemm(const SimdKernels& kernels, ThreadPool& pool, const GemmProblem<T>& problem);

template <>
void Gemm(const SimdKernels& kernels, ThreadPool& pool, const GemmProblem<Complex64>& problem);
template <>
void Gemm(const SimdKernels& kernels, ThreadPool& pool, const GemmProblem<Complex128>& problem);

}  // namespace backtape::internal

#endif  // BACKTAPE_C_KERNELS_CPU_GEMM_H_
