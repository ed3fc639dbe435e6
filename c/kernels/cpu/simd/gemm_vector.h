// Products of a matrix and a vector. They read each element of the matrix once, so they walk it in
// the order in which it is stored and pack nothing.

#ifndef BACKTAPE_C_KERNELS_CPU_SIMD_GEMM_VECTOR_H_
#define BACKTAPE_C_KERNELS_CPU_SIMD_GEMM_VECTOR_H_

#include <algorithm>
#include <cstdint>
#include <cstring>

#include "c/core/host_allocator.h"
#include "c/kernels/cpu/simd/gemm_kernels.h"
#include "c/kernels/cpu/simd/gemm_tile.h"
#include "c/kernels/cpu/simd/vector.h"

namespace backtape::internal {

// How many rows of the matrix are read side by side.
inline constexpr int kRowsAtOnce = 8;

template <typename T>
[[gnu::always_inline]] inline T SumLanes(Vec<T> lanes) {
  using Group [[gnu::vector_size(16)]] = T;
  Group groups[kVectorBytes / 16];
  std::memcpy(groups, &lanes, kVectorBytes);
  for (int g = 1; g < kVectorBytes / 16; ++g) groups[0] += groups[g];
  T sum = groups[0][0] + groups[0][1];
  if constexpr (sizeof(T) == 4) sum += groups[0][2] + groups[0][3];
  return sum;
}

// sums[i] = the dot product of x and row i, for kRows rows.
template <typename T, int kRows>
void DotRows(const T* matrix, int64_t stride, const T* x, int64_t depth, T* sums) {
  Vec<T> partial[kRows] = {};
  const auto add_products = [&](int64_t step, auto load) {
    const Vec<T> factor = load(x + step);
#pragma GCC unroll 8
    for (int i = 0; i < kRows; ++i) {
      partial[i] = FusedProductSum(load(matrix + i * stride + step), factor, partial[i]);
    }
  };
  int64_t step = 0;
  for (; step + kLanes<T> <= depth; step += kLanes<T>) {
    add_products(step, [](const T* from) { return Load(from); });
  }
  if (step < depth)
    add_products(step, [&](const T* from) { return LoadPartial(from, depth - step); });
#pragma GCC unroll 8
  for (int i = 0; i < kRows; ++i) sums[i] = SumLanes<T>(partial[i]);
}

// sums += x[i] times row i, for kRows rows in turn. `sums` is padded to whole vectors.
template <typename T, int kRows>
void AddScaledRows(const T* matrix, int64_t stride, const T* x, int64_t count, T* sums) {
  Vec<T> factors[kRows];
  for (int i = 0; i < kRows; ++i) factors[i] = Broadcast(x[i]);
  const auto add_products = [&](int64_t j, auto load) {
    Vec<T> sum = Load(sums + j);
#pragma GCC unroll 8
    for (int i = 0; i < kRows; ++i) {
      sum = FusedProductSum(load(matrix + i * stride + j), factors[i], sum);
    }
    Store(sums + j, sum);
  };
  int64_t j = 0;
  for (; j + kLanes<T> <= count; j += kLanes<T>) {
    add_products(j, [](const T* from) { return Load(from); });
  }
  if (j < count) add_products(j, [&](const T* from) { return LoadPartial(from, count - j); });
}

// sums = matrix x, for a matrix of `count` by `depth`.
template <typename T>
void MultiplyVectorBlock(StridedMatrix<T> matrix, const T* x, int64_t count, int64_t depth,
                         T* sums) {
  int64_t i = 0;
  if (matrix.column_stride == 1) {
    const int64_t stride = matrix.row_stride;
    for (; i + kRowsAtOnce <= count; i += kRowsAtOnce) {
      DotRows<T, kRowsAtOnce>(matrix.data + i * stride, stride, x, depth, sums + i);
    }
    for (; i < count; ++i) DotRows<T, 1>(matrix.data + i * stride, stride, x, depth, sums + i);
  } else {
    const int64_t stride = matrix.column_stride;
    std::fill_n(sums, CountBlocks(count, kLanes<T>) * kLanes<T>, T{0});
    for (; i + kRowsAtOnce <= depth; i += kRowsAtOnce) {
      AddScaledRows<T, kRowsAtOnce>(matrix.data + i * stride, stride, x + i, count, sums);
    }
    for (; i < depth; ++i)
      AddScaledRows<T, 1>(matrix.data + i * stride, stride, x + i, count, sums);
  }
}

template <typename T>
void MultiplyVector(const StridedProduct<T>& p) {
  // Blocks keep x and the sums in the first cache, and long sums accurate.
  constexpr int64_t kBlock = 2048;
  const int64_t x_stride = p.b.row_stride;
  const int64_t padded_count = CountBlocks(std::min(p.m, kBlock), kLanes<T>) * kLanes<T>;
  const Scratch<T> scratch(padded_count + (x_stride == 1 ? 0 : std::min(p.k, kBlock)));
  T* const sums = scratch.data();
  T* const gathered_x = sums + padded_count;

  for (int64_t step = 0; step < p.k; step += kBlock) {
    const int64_t depth = std::min(kBlock, p.k - step);
    const T* x = p.b.data + step * x_stride;
    if (x_stride != 1) {
      for (int64_t i = 0; i < depth; ++i) gathered_x[i] = x[i * x_stride];
      x = gathered_x;
    }
    for (int64_t row = 0; row < p.m; row += kBlock) {
      const int64_t count = std::min(kBlock, p.m - row);
      MultiplyVectorBlock(p.a.From(row, step), x, count, depth, sums);
      T* y = p.c + row * p.ldc;
      const bool accumulate = p.accumulate || step > 0;
      for (int64_t i = 0; i < count; ++i) {
        y[i * p.ldc] = accumulate ? y[i * p.ldc] + sums[i] : sums[i];
      }
    }
  }
}

}  // namespace backtape::internal

#endif  // BACKTAPE_C_KERNELS_CPU_SIMD_GEMM_VECTOR_H_
