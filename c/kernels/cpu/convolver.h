// Multiplies the patches of one placement of windows, a block of pixels at a time, and shares that
// work among threads. All three ops of a convolution are made of this.

#ifndef BACKTAPE_C_KERNELS_CPU_CONVOLVER_H_
#define BACKTAPE_C_KERNELS_CPU_CONVOLVER_H_

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "c/core/thread_pool.h"
#include "c/kernels/cpu/cpu_backend.h"
#include "c/kernels/cpu/patches.h"
#include "c/kernels/cpu/simd/convolution_loops.h"
#include "c/kernels/plans/window_ranges.h"
#include "c/ops/plans/sliding_window.h"

namespace backtape::internal {

// The distances between the pixels of a tensor, or of every few of them.
struct PixelStrides {
  // Of a whole tensor whose spatial sizes are the `size` of `window`, its input or its output.
  static PixelStrides Dense(const SlidingWindow& window, int64_t WindowAxis::* size,
                            int64_t channels);

  int64_t StartOf(const PixelBlock& block) const {
    return block.images.begin * image + block.planes.begin * plane + block.rows.begin * row +
           block.columns.begin * column;
  }

  int64_t image, plane, row, column;
};

// No tensor is empty. The functions throw std::bad_alloc.
template <typename T>
class Convolver {
 public:
  Convolver(const CpuBackend& backend, const SlidingWindow& window, const ChannelGroups& groups);

  // Whether a group of the result has too few channels to fill a vector, so that `Convolve` lays
  // vectors along the source's channels. That takes `kChannelsWithinTaps`.
  bool IsNarrow() const;

  // `filter` is the right factor for the first group, and the next one's is `group_stride` further
  // on. With `per_column` it is that of all groups.
  void Convolve(const T* source, const StackedMatrix<T>& filter, PatchOrder order,
                int64_t group_stride, T* result, const PixelStrides& result_strides) const;

  // Writes a row of the result's channels for each column of the patches. The blocks are summed in
  // a number of parts that depends only on the shapes.
  void FilterGradient(const T* input, const T* grad, PatchOrder order, T* filter) const;

 private:
  int64_t PatchSize() const { return ProductOf(window_, &WindowAxis::taps) * groups_.depth; }
  int64_t PixelsPerBlock() const;

  // Calls `task` for each index below `count`, with each slice of the result's channels. Slices are
  // narrower where threads would otherwise idle, which changes no bits.
  void Share(int64_t count, absl::FunctionRef<void(int64_t, Interval)> task) const;

  // Calls `multiply(a, group, columns)` for each group's part of `slice`, or with `per_column` once
  // for all of it, as group 0.
  template <typename Multiply>
  void ForEachProduct(const Patches<T>& patches, Interval slice, Multiply multiply) const;

  ThreadPool& pool_;
  const ConvolutionLoops<T>& loops_;
  SlidingWindow window_;
  ChannelGroups groups_;
  int64_t channels_;
  int64_t widest_slice_;
  PixelBlocks blocks_;
};

}  // namespace backtape::internal

#endif  // BACKTAPE_C_KERNELS_CPU_CONVOLVER_H_
