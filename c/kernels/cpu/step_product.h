// The matrix product that a recurrent network takes at every step, always with the same weights.

#ifndef BACKTAPE_C_KERNELS_CPU_STEP_PRODUCT_H_
#define BACKTAPE_C_KERNELS_CPU_STEP_PRODUCT_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <tuple>

#include "c/core/host_allocator.h"
#include "c/core/thread_pool.h"
#include "c/kernels/cpu/gemm.h"
#include "c/kernels/cpu/simd/gemm_kernels.h"
#include "c/kernels/cpu/simd/simd_kernels.h"

namespace backtape::internal {

// `Gemm` would pack the weights at every step. This packs them once, into panels as wide as a tile,
// which the single-threaded product then reads in place.
template <typename T>
class StepProduct {
 public:
  // The weights are a dense matrix, which is `depth` by `columns` after any transposition. They are
  // to multiply `batch` rows at each of `steps` steps. Throws std::bad_alloc.
  StepProduct(const SimdKernels& simd, ThreadPool& pool, const T* weights, int64_t depth,
              int64_t columns, bool transpose, int64_t batch, int64_t steps)
      : simd_(simd),
        gemm_(std::get<GemmKernels<T>>(simd.gemm)),
        pool_(pool),
        weights_(weights),
        depth_(depth),
        columns_(columns),
        transpose_(transpose),
        // A product with one row reads the weights as they are at full speed.
        is_packed_(batch > 1 && steps > 1),
        panels_(is_packed_ ? num_panels() * gemm_.tile_columns * depth : 0) {
    if (!is_packed_) return;
    pool_.ForChunks(num_panels(), PanelsPerTask(kRowsOfWorkInPacking),
                    [&](int64_t begin, int64_t end) {
                      for (int64_t panel = begin; panel < end; ++panel) Pack(panel);
                    });
  }

  // If so, a row's result has the same bits whichever other rows are multiplied with it.
  bool is_packed() const { return is_packed_; }

  // Sets `c` to `rows` rows of `a` times the weights, or adds that to it.
  void Multiply(int64_t rows, const T* a, int64_t lda, T* c, int64_t ldc, bool accumulate) const {
    if (!is_packed_) {
      return Gemm<T>(simd_, pool_,
                     {rows, columns_, depth_, a, lda, false, weights_,
                      transpose_ ? depth_ : columns_, transpose_, c, ldc, accumulate});
    }
    pool_.ForChunks(num_panels(), PanelsPerTask(rows), [&](int64_t begin, int64_t end) {
      for (int64_t panel = begin; panel < end; ++panel) {
        gemm_.multiply({rows,
                        WidthOf(panel),
                        depth_,
                        {a, lda, 1},
                        {Panel(panel), gemm_.tile_columns, 1},
                        c + panel * gemm_.tile_columns,
                        ldc,
                        accumulate});
      }
    });
  }

 private:
  // Multiply-adds times bytes per element: about ten microseconds, which repays waking a thread.
  static constexpr int64_t kWorkPerTask = 3 << 20;
  // Packing a panel takes about as long as multiplying it by this many rows.
  static constexpr int64_t kRowsOfWorkInPacking = 8;

  int64_t num_panels() const { return CountBlocks(columns_, gemm_.tile_columns); }
  T* Panel(int64_t panel) const { return panels_.data() + panel * gemm_.tile_columns * depth_; }
  int64_t WidthOf(int64_t panel) const {
    return std::min(gemm_.tile_columns, columns_ - panel * gemm_.tile_columns);
  }
  int64_t PanelsPerTask(int64_t rows) const {
    return CountBlocks(kWorkPerTask, rows * depth_ * gemm_.tile_columns * kSize);
  }

  void Pack(int64_t panel) const {
    const int64_t first = panel * gemm_.tile_columns;
    if (transpose_) {
      simd_.transpose.ForElementSize(sizeof(T))(
          reinterpret_cast<const std::byte*>(weights_ + first * depth_), depth_ * kSize, depth_,
          WidthOf(panel), reinterpret_cast<std::byte*>(Panel(panel)), gemm_.tile_columns * kSize);
      return;
    }
    for (int64_t row = 0; row < depth_; ++row) {
      std::copy_n(weights_ + row * columns_ + first, WidthOf(panel),
                  Panel(panel) + row * gemm_.tile_columns);
    }
  }

  static constexpr int64_t kSize = sizeof(T);

  const SimdKernels& simd_;
  const GemmKernels<T>& gemm_;
  ThreadPool& pool_;
  const T* const weights_;
  const int64_t depth_, columns_;
  const bool transpose_, is_packed_;
  const Scratch<T> panels_;
};

}  // namespace backtape::internal

#endif  // BACKTAPE_C_KERNELS_CPU_STEP_PRODUCT_H_
