// Matrix multiplication on one thread. A block of B stays in the second cache while rows of A, a
// tile's height at a time, pass over it from the first. Each element of C is summed in the order
// of k, in runs whose length depends only on k, so neither packing nor blocking changes its bits.

#include "c/kernels/cpu/simd/gemm_kernels.h"

#include <algorithm>
#include <cstdint>

#include "c/core/host_allocator.h"
#include "c/core/linux.h"
#include "c/kernels/cpu/simd/gemm_pack.h"
#include "c/kernels/cpu/simd/gemm_tile.h"
#include "c/kernels/cpu/simd/gemm_vector.h"
#include "c/kernels/cpu/simd/vector.h"

namespace backtape::internal {
namespace {

// A tile's rows of A, at this depth, take a part of the first cache.
template <typename T>
constexpr int64_t kLongestRun = 2048 / sizeof(T);
// Bounds the packed copy of A.
constexpr int64_t kMostRows = 256 * kTileRows;

int64_t HalfOfSecondCache() {
  const int64_t cache_bytes = SecondCacheBytes();
  return cache_bytes > 0 ? std::clamp<int64_t>(cache_bytes / 2, 128 << 10, 512 << 10) : 256 << 10;
}

[[gnu::always_inline]] inline int64_t BytesPerBlockOfB() {
  static const int64_t bytes = HalfOfSecondCache();
  return bytes;
}

// The size of the equal blocks, multiples of `unit`, of which the fewest within `limit` cover
// `size`.
int64_t EvenBlock(int64_t size, int64_t limit, int64_t unit) {
  if (size > limit) size = CountBlocks(size, CountBlocks(size, limit / unit * unit));
  return CountBlocks(size, unit) * unit;
}

// A tile reads a transposed A a few elements per cache line. That slows it only when the lines
// crowd into a few sets of the first cache, or lie on more pages than the TLB holds, and then a
// copy pays if enough tiles read it.
template <typename T>
bool ShouldPackA(const StridedProduct<T>& p, int64_t depth) {
  if (p.a.column_stride == 1) return false;
  const int64_t stride_bytes = p.a.column_stride * sizeof(T);
  const bool crowded = stride_bytes % 1024 == 0 && depth > 16;
  const bool scattered = depth * std::min<int64_t>(stride_bytes, 4096) > (256 << 10);
  return (crowded && p.n > kTileColumns<T>) || (scattered && p.n > 8 * kTileColumns<T>);
}

// B is read in place if it fits the first cache as it is, or if its rows are close enough for the
// prefetcher and too few tiles read it to repay a copy.
template <typename T>
bool ShouldPackB(const StridedProduct<T>& p, int64_t depth) {
  if (p.b.column_stride != 1) return true;
  const int64_t stride_bytes = p.b.row_stride * sizeof(T);
  const bool fits = depth * stride_bytes <= (16 << 10);
  const bool few_readers = p.m <= kTileRows || (stride_bytes <= 1024 && p.m <= 8 * kTileRows);
  return !fits && !few_readers;
}

// Multiplies blocks that fit the caches. A is `packed_a` unless that is null. Columns of B before
// `first_packed` are read in place, and the others are packed into `packed_b` first.
template <typename T>
void MultiplyBlock(const StridedProduct<T>& p, const T* packed_a, int64_t first_packed,
                   T* packed_b) {
  constexpr int64_t kWidth = kTileColumns<T>;
  if (p.b.column_stride != 1) {
    PackColumnsOfB(p.b.data, p.b.column_stride, p.k, p.n, packed_b);
  } else if (first_packed < p.n) {
    PackRowsOfB(p.b.data + first_packed, p.b.row_stride, p.k, p.n - first_packed, packed_b);
  }
  const Panels<T> in_place = {p.b.data, p.b.row_stride, kWidth};
  const Panels<T> packed = {packed_b, kWidth, p.k * kWidth};
  for (int64_t i = 0; i < p.m;) {
    const int64_t height = NextTileRows(p.m - i);
    const TileRow<T> row = {
        packed_a != nullptr ? StridedMatrix<T>{packed_a + i * p.k, 1, height} : p.a.From(i, 0), p.k,
        p.ldc, p.accumulate};
    T* c = p.c + i * p.ldc;
    if (first_packed > 0) MultiplyTileRow(row, in_place, c, height, first_packed);
    if (first_packed < p.n)
      MultiplyTileRow(row, packed, c + first_packed, height, p.n - first_packed);
    i += height;
  }
}

template <typename T>
void Multiply(const StridedProduct<T>& p) {
  constexpr int64_t kWidth = kTileColumns<T>;
  const int64_t depth = EvenBlock(p.k, kLongestRun<T>, 1);
  const int64_t rows = EvenBlock(p.m, kMostRows, kTileRows);
  const int64_t columns = EvenBlock(p.n, BytesPerBlockOfB() / sizeof(T) / depth, kWidth);
  const bool pack_a = ShouldPackA(p, depth);
  const bool pack_b = ShouldPackB(p, depth);
  // Tiles read whole vectors, so a last panel that ends within one is always packed.
  const bool ragged = p.n % kLanes<T> != 0;
  const int64_t packed_b_size = depth * (pack_b ? columns : ragged ? kWidth : 0);
  const Scratch<T> scratch(packed_b_size + (pack_a ? rows * depth : 0));
  T* const packed_a = pack_a ? scratch.data() + packed_b_size : nullptr;

  StridedProduct<T> block = p;
  for (int64_t i = 0; i < p.m; i += rows) {
    block.m = std::min(rows, p.m - i);
    for (int64_t step = 0; step < p.k; step += depth) {
      block.k = std::min(depth, p.k - step);
      block.a = p.a.From(i, step);
      block.accumulate = p.accumulate || step > 0;
      if (pack_a) PackColumnsOfA(block.a.data, p.a.column_stride, block.m, block.k, packed_a);
      for (int64_t j = 0; j < p.n; j += columns) {
        block.n = std::min(columns, p.n - j);
        block.b = p.b.From(step, j);
        block.c = p.c + i * p.ldc + j;
        const int64_t readable = block.n % kLanes<T> == 0 ? block.n : block.n / kWidth * kWidth;
        MultiplyBlock(block, packed_a, pack_b ? 0 : readable, scratch.data());
      }
    }
  }
}

}  // namespace

template <typename T>
void FillGemmKernels(GemmKernels<T>& kernels) {
  kernels = {Multiply<T>, MultiplyVector<T>, kTileRows, kTileColumns<T>};
}

template void FillGemmKernels(GemmKernels<float>&);
template void FillGemmKernels(GemmKernels<double>&);

}  // namespace backtape::internal
