// Pooling and its gradients, for some rows of one image. Vectors lie along the channels.

#ifndef BACKTAPE_C_KERNELS_CPU_SIMD_POOLING_LOOPS_H_
#define BACKTAPE_C_KERNELS_CPU_SIMD_POOLING_LOOPS_H_

#include <cstdint>

#include "c/kernels/plans/window_ranges.h"
#include "c/ops/plans/sliding_window.h"

namespace backtape::internal {

// The pointers are to the start of the image, and null where the op has no such tensor.
template <typename T>
struct PooledRows {
  WindowAxis rows, columns;
  int64_t channels;
  const T* input;
  const T* grad;
  T* result;
  // The rows of `result` to write. They have the same bits however the image is divided. For a
  // gradient by the input, bands meet at multiples of the stride.
  Interval band;
};

// The gradients by the input throw std::bad_alloc.
template <typename T>
struct PoolingLoops {
  using Loop = void (*)(const PooledRows<T>& rows);
  Loop max, max_grad, max_grad_grad;
  Loop average, average_grad;
};

// Defined in each variant, for float and double.
template <typename T>
void FillPoolingLoops(PoolingLoops<T>& loops);

}  // namespace backtape::internal

#endif  // BACKTAPE_C_KERNELS_CPU_SIMD_POOLING_LOOPS_H_
