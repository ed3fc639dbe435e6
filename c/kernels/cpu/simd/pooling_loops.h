// Pooling and its gradients, for a part of one example. Vectors lie along the channels.

#ifndef BACKTAPE_C_KERNELS_CPU_SIMD_POOLING_LOOPS_H_
#define BACKTAPE_C_KERNELS_CPU_SIMD_POOLING_LOOPS_H_

#include <cstddef>
#include <cstdint>

#include "c/kernels/plans/window_ranges.h"
#include "c/ops/plans/sliding_window.h"

namespace backtape::internal {

// The pointers are to the start of the example, and null where the op has no such tensor.
template <typename T>
struct PooledBand {
  const SlidingWindow& window;
  int64_t channels;
  // Whether an average divides by the taps on padding too.
  bool counts_padding;
  const T* input;
  const T* grad;
  T* result;
  // The part of `result` to write is `band` along `axis`. Each axis before that has one input and
  // one output, so the part is contiguous. It has the same bits however the example is divided. For
  // a gradient by the input, bands meet at multiples of the stride.
  size_t axis;
  Interval band;
};

// The gradients by the input throw std::bad_alloc.
template <typename T>
struct PoolingLoops {
  using Loop = void (*)(const PooledBand<T>& band);
  Loop max, max_grad, max_grad_grad;
  Loop average, average_grad;
};

// Defined in each variant, for float and double.
template <typename T>
void FillPoolingLoops(PoolingLoops<T>& loops);

}  // namespace backtape::internal

#endif  // BACKTAPE_C_KERNELS_CPU_SIMD_POOLING_LOOPS_H_
