// A complex product as a real one with the same number of multiplications. A row of op(A) or of C
// is read as twice as many real numbers, and each element x + iy of op(B) becomes [x y; -y x].

#include <algorithm>
#include <cstdint>

#include "c/core/host_allocator.h"
#include "c/core/thread_pool.h"
#include "c/kernels/cpu/gemm.h"
#include "c/kernels/math/complex_math.h"

namespace backtape::internal {
namespace {

constexpr int64_t kChunkElements = int64_t{1} << 14;
// The inner axis is cut into slabs, which keeps the copies of A and B small.
constexpr int64_t kSlabElements = int64_t{1} << 18;
constexpr int64_t kMinSlabDepth = 128;

// Calls `visit(i, j, element)` for each element of op(matrix), which is `rows` by `columns`.
template <typename T, typename Visit>
void ForEachElement(ThreadPool& pool, const T* matrix, int64_t stride, bool transpose, int64_t rows,
                    int64_t columns, Visit visit) {
  constexpr int64_t kBand = 8;
  const int64_t chunk = CountBlocks(kChunkElements, columns * kBand) * kBand;
  pool.ForChunks(rows, chunk, [&](int64_t begin, int64_t end) {
    if (!transpose) {
      for (int64_t i = begin; i < end; ++i) {
        for (int64_t j = 0; j < columns; ++j) visit(i, j, matrix[i * stride + j]);
      }
      return;
    }
    // A band of rows at a time uses the whole of each cache line that it reads.
    for (int64_t band = begin; band < end; band += kBand) {
      const int64_t stop = std::min(end, band + kBand);
      for (int64_t j = 0; j < columns; ++j) {
        for (int64_t i = band; i < stop; ++i) visit(i, j, matrix[j * stride + i]);
      }
    }
  });
}

template <typename T>
void ComplexGemm(const SimdKernels& kernels, ThreadPool& pool, const GemmProblem<T>& p) {
  using Part = PartOf<T>;
  if (p.m == 0 || p.n == 0) return;
  const int64_t copied_rows = p.transpose_a ? p.m : 0;
  const int64_t max_depth =
      std::min(p.k, std::max(kMinSlabDepth, kSlabElements / (copied_rows + 2 * p.n)));
  const Scratch<T> a_copy(std::max<int64_t>(1, copied_rows * max_depth));
  const Scratch<T> b_blocks(std::max<int64_t>(1, 2 * max_depth * p.n));
  // What the imaginary part of an element of A stands for.
  const Part unit = p.conjugate_a ? -1 : 1;
  int64_t first = 0;
  do {
    const int64_t depth = std::min(max_depth, p.k - first);
    if (depth > 0) {
      if (p.transpose_a) {
        ForEachElement(
            pool, p.a + first * p.lda, p.lda, true, p.m, depth,
            [to = a_copy.data(), depth](int64_t i, int64_t j, T z) { to[i * depth + j] = z; });
      }
      ForEachElement(pool, p.b + first * (p.transpose_b ? 1 : p.ldb), p.ldb, p.transpose_b, depth,
                     p.n,
                     [to = b_blocks.data(), n = p.n, conjugate = p.conjugate_b, unit](
                         int64_t i, int64_t j, T z) {
                       if (conjugate) z = math::Conj(z);
                       to[2 * i * n + j] = z;
                       to[(2 * i + 1) * n + j] = T(-z.imag(), z.real()) * unit;
                     });
    }
    Gemm<Part>(kernels, pool,
               {.m = p.m,
                .n = 2 * p.n,
                .k = 2 * depth,
                .a = reinterpret_cast<const Part*>(p.transpose_a ? a_copy.data() : p.a + first),
                .lda = 2 * (p.transpose_a ? depth : p.lda),
                .b = reinterpret_cast<const Part*>(b_blocks.data()),
                .ldb = 2 * p.n,
                .c = reinterpret_cast<Part*>(p.c),
                .ldc = 2 * p.ldc,
                .accumulate = p.accumulate || first > 0});
    first += depth;
  } while (first < p.k);
}

}  // namespace

template <>
void Gemm(const SimdKernels& kernels, ThreadPool& pool, const GemmProblem<Complex64>& problem) {
  ComplexGemm(kernels, pool, problem);
}

template <>
void Gemm(const SimdKernels& kernels, ThreadPool& pool, const GemmProblem<Complex128>& problem) {
  ComplexGemm(kernels, pool, problem);
}

}  // namespace backtape::internal
