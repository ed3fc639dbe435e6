// The matrix product that convolutions are made of, on one thread. Its left factor is never formed:
// two tables of offsets say where in the images each element is.

#ifndef BACKTAPE_C_KERNELS_CPU_SIMD_CONVOLUTION_LOOPS_H_
#define BACKTAPE_C_KERNELS_CPU_SIMD_CONVOLUTION_LOOPS_H_

#include <cstdint>

#include "c/kernels/cpu/simd/gemm_kernels.h"

namespace backtape::internal {

// Matrices of `piece_rows` rows each, one below the other. Piece i is `first` moved by `pieces[i]`.
// If `pieces` is null, `first` is the whole.
template <typename T>
struct StackedMatrix {
  StridedMatrix<T> first;
  const int64_t* pieces = nullptr;
  int64_t piece_rows = 0;
};

// C = A B or C += A B, where A is m by k, B is k by n and no size is zero.
template <typename T>
struct GatheredProduct {
  int64_t m, n, k;
  // A(i, step) is a[a_rows[i] + a_steps[step]].
  const T* a;
  const int64_t* a_rows;
  const int64_t* a_steps;
  // Column j of C has an A of its own, j elements further on. Up to 64 bytes after the last
  // column's element are read too, and ignored.
  bool per_column;
  StackedMatrix<T> b;
  // Row i starts at c + c_rows[i].
  T* c;
  const int64_t* c_rows;
  bool accumulate;
};

template <typename T>
struct ConvolutionLoops {
  // Each element's order of summation depends only on k. Throws std::bad_alloc.
  void (*multiply)(const GatheredProduct<T>& product);
  // Likewise, for a C that is too narrow to fill a vector: vectors lie along k. Requires that
  // `a_steps` is made of runs of `lanes` consecutive offsets, and neither flag. Neither of B's
  // strides need be 1.
  void (*multiply_narrow)(const GatheredProduct<T>& product);
  int64_t lanes;
  // `multiply` is fastest on a multiple of this.
  int64_t tile_columns;
};

// Defined in each variant, for float and double.
template <typename T>
void FillConvolutionLoops(ConvolutionLoops<T>& loops);

}  // namespace backtape::internal

#endif  // BACKTAPE_C_KERNELS_CPU_SIMD_CONVOLUTION_LOOPS_H_
