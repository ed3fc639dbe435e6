// One panel of B at a time is packed and stays in the cache, while tiles of the same shape as the
// matrix product's pass down all the rows of C.

#include "c/kernels/cpu/simd/convolution_loops.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <utility>

#include "c/core/host_allocator.h"
#include "c/kernels/cpu/simd/gemm_pack.h"
#include "c/kernels/cpu/simd/gemm_tile.h"
#include "c/kernels/cpu/simd/gemm_vector.h"
#include "c/kernels/cpu/simd/vector.h"

namespace backtape::internal {
namespace {

// The most steps that are summed in registers before they are added to C.
constexpr int64_t kLongestRun = 320;
// For the last rows, and for products as low as a small filter.
constexpr int kShortTileRows = kTileRows / 2;

// Computes rows `begin` up to `end` of a product whose B is one panel of whole vectors. A last
// tile that is not full repeats a row.
template <typename T, bool kPerColumn, int kRows, int kVectors>
void MultiplyTiles(const GatheredProduct<T>& p, int64_t begin, int64_t end) {
  const int64_t last_lanes = p.n - (kVectors - 1) * kLanes<T>;
  const int64_t ldb = p.b.first.row_stride;
  for (int64_t first = begin; first < end; first += kRows) {
    const T* a[kRows];
    Vec<T> sums[kRows][kVectors];
#pragma GCC unroll 8
    for (int i = 0; i < kRows; ++i) {
      const int64_t row = std::min(first + i, end - 1);
      a[i] = p.a + p.a_rows[row];
#pragma GCC unroll 8
      for (int j = 0; j < kVectors; ++j) {
        sums[i][j] = Vec<T>{};
        if (j * kVectorBytes % 64 == 0) __builtin_prefetch(p.c + p.c_rows[row] + j * kLanes<T>);
      }
    }

    const T* b = p.b.first.data;
    const int64_t* const last = p.a_steps + p.k;
    if (p.k <= 0) __builtin_unreachable();
#pragma GCC unroll 4
    for (const int64_t* step = p.a_steps; step != last; ++step) {
      const int64_t offset = *step;
      Vec<T> b_row[kVectors];
#pragma GCC unroll 8
      for (int j = 0; j < kVectors; ++j) b_row[j] = Load(b + j * kLanes<T>);
#pragma GCC unroll 8
      for (int i = 0; i < kRows; ++i) {
#pragma GCC unroll 8
        for (int j = 0; j < kVectors; ++j) {
          const Vec<T> factor =
              kPerColumn ? Load(a[i] + offset + j * kLanes<T>) : Broadcast(a[i][offset]);
          sums[i][j] = FusedProductSum(factor, b_row[j], sums[i][j]);
        }
      }
      b += ldb;
    }

    const bool accumulate = p.accumulate;
#pragma GCC unroll 8
    for (int i = 0; i < kRows; ++i) {
      if (first + i < end) StoreTileRow(sums[i], p.c + p.c_rows[first + i], last_lanes, accumulate);
    }
  }
}

template <typename T, bool kPerColumn>
void MultiplyPanel(const GatheredProduct<T>& p) {
  static constexpr auto kByVectors = []<int... kIndex>(std::integer_sequence<int, kIndex...>) {
    return std::array{std::pair{&MultiplyTiles<T, kPerColumn, kTileRows, kIndex + 1>,
                                &MultiplyTiles<T, kPerColumn, kShortTileRows, kIndex + 1>}...};
  }(std::make_integer_sequence<int, kTileVectors>{});
  const auto [tall_tiles, short_tiles] = kByVectors[(p.n - 1) / kLanes<T>];
  const int64_t rest = p.m % kTileRows;
  const int64_t tall_end = rest > kShortTileRows ? p.m : p.m - rest;
  if (tall_end > 0) tall_tiles(p, 0, tall_end);
  if (tall_end < p.m) short_tiles(p, tall_end, p.m);
}

// Packs `depth` rows from `step` on, of at most a panel's columns from `column` on.
template <typename T>
void PackPanel(const StackedMatrix<T>& b, int64_t step, int64_t depth, int64_t column,
               int64_t columns, T* packed) {
  int64_t piece = b.pieces != nullptr ? step / b.piece_rows : 0;
  int64_t row = step - piece * b.piece_rows;
  for (; depth > 0; ++piece, row = 0) {
    const int64_t rows = b.pieces != nullptr ? std::min(depth, b.piece_rows - row) : depth;
    const T* from = b.first.From(row, column).data + (b.pieces != nullptr ? b.pieces[piece] : 0);
    if (b.first.column_stride == 1) {
      PackRowsOfB(from, b.first.row_stride, rows, columns, packed);
    } else {
      PackColumnsOfB(from, b.first.column_stride, rows, columns, packed);
    }
    packed += rows * kTileColumns<T>;
    depth -= rows;
  }
}

template <typename T>
void Multiply(const GatheredProduct<T>& p) {
  constexpr int64_t kWidth = kTileColumns<T>;
  const int64_t depth = CountBlocks(p.k, CountBlocks(p.k, kLongestRun));
  // B is read in place if its rows are as close as a packed panel's, or too few tiles read it to
  // repay a copy.
  const bool in_place = p.b.pieces == nullptr && p.b.first.column_stride == 1 &&
                        (p.b.first.row_stride * sizeof(T) <= 256 || p.m <= 2 * kTileRows);
  const Scratch<T> packed(in_place && p.n % kLanes<T> == 0 ? 1 : depth * kWidth);

  GatheredProduct<T> panel = p;
  for (int64_t step = 0; step < p.k; step += depth) {
    panel.k = std::min(depth, p.k - step);
    panel.a_steps = p.a_steps + step;
    panel.accumulate = p.accumulate || step > 0;
    for (int64_t j = 0; j < p.n; j += kWidth) {
      panel.n = std::min(kWidth, p.n - j);
      panel.c = p.c + j;
      if (in_place && panel.n % kLanes<T> == 0) {
        panel.b.first = p.b.first.From(step, j);
      } else {
        PackPanel(p.b, step, panel.k, j, panel.n, packed.data());
        panel.b.first = {packed.data(), kWidth, 1};
      }
      if (p.per_column) {
        panel.a = p.a + j;
        MultiplyPanel<T, true>(panel);
      } else {
        MultiplyPanel<T, false>(panel);
      }
    }
  }
}

// Computes `kColumns` columns of C, from those of B, which are contiguous at `b`.
template <typename T, int kColumns>
void DotTiles(const GatheredProduct<T>& p, const T* b, T* c) {
  for (int64_t first = 0; first < p.m; first += kTileRows) {
    const T* a[kTileRows];
    Vec<T> sums[kTileRows][kColumns];
#pragma GCC unroll 8
    for (int i = 0; i < kTileRows; ++i) {
      a[i] = p.a + p.a_rows[std::min(first + i, p.m - 1)];
#pragma GCC unroll 8
      for (int j = 0; j < kColumns; ++j) sums[i][j] = Vec<T>{};
    }
    for (int64_t step = 0; step < p.k; step += kLanes<T>) {
      const int64_t offset = p.a_steps[step];
#pragma GCC unroll 8
      for (int i = 0; i < kTileRows; ++i) {
        const Vec<T> factor = Load(a[i] + offset);
#pragma GCC unroll 8
        for (int j = 0; j < kColumns; ++j) {
          sums[i][j] = FusedProductSum(factor, Load(b + j * p.k + step), sums[i][j]);
        }
      }
    }
#pragma GCC unroll 8
    for (int i = 0; i < kTileRows; ++i) {
      T* to = c + p.c_rows[std::min(first + i, p.m - 1)];
#pragma GCC unroll 8
      for (int j = 0; j < kColumns; ++j) to[j] = SumLanes<T>(sums[i][j]);
    }
  }
}

template <typename T>
void MultiplyNarrow(const GatheredProduct<T>& p) {
  static constexpr auto kByColumns = []<int... kIndex>(std::integer_sequence<int, kIndex...>) {
    return std::array{&DotTiles<T, kIndex + 1>...};
  }(std::make_integer_sequence<int, kTileVectors>{});
  const Scratch<T> columns(p.n * p.k);
  const int64_t piece_rows = p.b.pieces != nullptr ? p.b.piece_rows : p.k;
  T* to = columns.data();
  for (int64_t j = 0; j < p.n; ++j) {
    for (int64_t piece = 0; piece < p.k / piece_rows; ++piece) {
      const T* from = p.b.first.From(0, j).data + (p.b.pieces != nullptr ? p.b.pieces[piece] : 0);
      for (int64_t i = 0; i < piece_rows; ++i) *to++ = from[i * p.b.first.row_stride];
    }
  }
  for (int64_t j = 0; j < p.n; j += kTileVectors) {
    kByColumns[std::min<int64_t>(kTileVectors, p.n - j) - 1](p, columns.data() + j * p.k, p.c + j);
  }
}

}  // namespace

template <typename T>
void FillConvolutionLoops(ConvolutionLoops<T>& loops) {
  loops = {Multiply<T>, MultiplyNarrow<T>, kLanes<T>, kTileColumns<T>};
}

template void FillConvolutionLoops(ConvolutionLoops<float>&);
template void FillConvolutionLoops(ConvolutionLoops<double>&);

}  // namespace backtape::internal
