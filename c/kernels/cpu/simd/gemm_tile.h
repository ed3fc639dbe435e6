// The innermost loop of matrix multiplication: a tile of C that is summed in registers.

#ifndef BACKTAPE_C_KERNELS_CPU_SIMD_GEMM_TILE_H_
#define BACKTAPE_C_KERNELS_CPU_SIMD_GEMM_TILE_H_

#include <array>
#include <cstdint>
#include <utility>

#include "c/kernels/cpu/simd/gemm_kernels.h"
#include "c/kernels/cpu/simd/vector.h"

namespace backtape::internal {

// The sums, one row of B and one element of A fill the 16 registers, or AVX-512's 32.
inline constexpr int kTileRows = 6;
inline constexpr int kTileVectors = kVectorBytes == 64 ? 4 : 2;
template <typename T>
inline constexpr int kTileColumns = kTileVectors * kLanes<T>;

// a * b + c. Fusing is spelled out so that every loop rounds alike, whatever the compiler prefers.
template <typename V>
[[gnu::always_inline]] inline V FusedProductSum(V a, V b, V c) {
#if defined(__AVX512F__)
  if constexpr (sizeof(a[0]) == 4) {
    return _mm512_fmadd_ps(a, b, c);
  } else {
    return _mm512_fmadd_pd(a, b, c);
  }
#elif defined(__AVX2__)
  if constexpr (sizeof(a[0]) == 4) {
    return _mm256_fmadd_ps(a, b, c);
  } else {
    return _mm256_fmadd_pd(a, b, c);
  }
#else
  return a * b + c;
#endif
}

// Columns of B in groups of kTileColumns, whose rows are contiguous and hold whole vectors.
template <typename T>
struct Panels {
  const T* data;
  int64_t row_stride;
  int64_t panel_stride;
};

// What the tiles of one row of tiles have in common.
template <typename T>
struct TileRow {
  StridedMatrix<T> a;
  int64_t depth;
  int64_t ldc;
  bool accumulate;
};

// Writes or adds a row of sums to C. The last vector has `last_lanes` columns.
template <typename T, int kVectors>
[[gnu::always_inline]] inline void StoreTileRow(const Vec<T> (&sums)[kVectors], T* c,
                                                int64_t last_lanes, bool accumulate) {
#pragma GCC unroll 8
  for (int j = 0; j < kVectors; ++j) {
    T* to = c + j * kLanes<T>;
    if (j + 1 < kVectors || last_lanes == kLanes<T>) {
      Store(to, accumulate ? sums[j] + Load(to) : sums[j]);
    } else {
      StorePartial(to, accumulate ? sums[j] + LoadPartial(to, last_lanes) : sums[j], last_lanes);
    }
  }
}

// Computes one tile, whose last vector has `last_lanes` columns.
template <typename T, int kRows, int kVectors>
void MultiplyTile(const TileRow<T>& row, const T* b, int64_t ldb, T* c, int64_t last_lanes) {
  const auto [a_start, a_row_stride, a_column_stride] = row.a;
  const int64_t ldc = row.ldc;
  Vec<T> sums[kRows][kVectors];
#pragma GCC unroll 8
  for (int i = 0; i < kRows; ++i) {
#pragma GCC unroll 8
    for (int j = 0; j < kVectors; ++j) {
      sums[i][j] = Vec<T>{};
      if (j * kVectorBytes % 64 == 0) __builtin_prefetch(c + i * ldc + j * kLanes<T>);
    }
  }

  const T* a = a_start;
#pragma GCC unroll 2
  for (int64_t steps = row.depth; steps > 0; --steps, a += a_column_stride, b += ldb) {
    Vec<T> b_row[kVectors];
#pragma GCC unroll 8
    for (int j = 0; j < kVectors; ++j) b_row[j] = Load(b + j * kLanes<T>);
#pragma GCC unroll 8
    for (int i = 0; i < kRows; ++i) {
      const Vec<T> a_element = Broadcast(a[i * a_row_stride]);
#pragma GCC unroll 8
      for (int j = 0; j < kVectors; ++j) {
        sums[i][j] = FusedProductSum(a_element, b_row[j], sums[i][j]);
      }
    }
  }

  const bool accumulate = row.accumulate;
#pragma GCC unroll 8
  for (int i = 0; i < kRows; ++i) StoreTileRow(sums[i], c + i * ldc, last_lanes, accumulate);
}

// Computes at most kTileRows rows of C.
template <typename T>
[[gnu::always_inline]] inline void MultiplyTileRow(const TileRow<T>& row, Panels<T> b, T* c,
                                                   int64_t rows, int64_t columns) {
  static constexpr auto kBySize = []<int... kIndex>(std::integer_sequence<int, kIndex...>) {
    return std::array{MultiplyTile<T, kIndex / kTileVectors + 1, kIndex % kTileVectors + 1>...};
  }(std::make_integer_sequence<int, kTileRows * kTileVectors>{});
  const auto* by_vectors = &kBySize[(rows - 1) * kTileVectors];
  for (; columns >= kTileColumns<T>; columns -= kTileColumns<T>) {
    by_vectors[kTileVectors - 1](row, b.data, b.row_stride, c, kLanes<T>);
    b.data += b.panel_stride;
    c += kTileColumns<T>;
  }
  if (columns > 0) {
    by_vectors[(columns - 1) / kLanes<T>](row, b.data, b.row_stride, c,
                                          (columns - 1) % kLanes<T> + 1);
  }
}

// The height of the next tile. The last two share evenly, since a tile of one or two rows has too
// few sums to hide the latency of adding.
constexpr int64_t NextTileRows(int64_t rows_left) {
  if (rows_left <= kTileRows) return rows_left;
  return rows_left < kTileRows + 4 ? (rows_left + 1) / 2 : kTileRows;
}

}  // namespace backtape::internal

#endif  // BACKTAPE_C_KERNELS_CPU_SIMD_GEMM_TILE_H_
