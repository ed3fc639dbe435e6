// The two kinds of work that a portable kernel hands to a device.

#ifndef BACKTAPE_C_KERNELS_DEVICE_LAUNCH_H_
#define BACKTAPE_C_KERNELS_DEVICE_LAUNCH_H_

#include <cstddef>
#include <cstdint>

#include "c/core/dtype.h"

namespace backtape::internal {

// CUDA's limit on the parameters of a kernel.
inline constexpr size_t kMaxArgumentBytes = 4096;

// Runs blocks `begin` up to `end` of a launch of the host build.
using HostKernel = void (*)(const void* argument, int64_t begin, int64_t end);

// A grid of blocks, which run in any order or at once.
struct KernelLaunch {
  // In the CUDA build, a __global__ function with one parameter. In the host build, a HostKernel.
  const void* function;
  // Trivially copyable.
  const void* argument;
  size_t argument_bytes;
  // At least 1. A GPU may run fewer, so a kernel of the CUDA build strides over its grid.
  int64_t blocks;
  // For the CUDA build.
  int threads_per_block = 1;
  // For the host build: how many blocks are worth a thread's while.
  int64_t grain = 1;
};

// Numbered as cublasOperation_t is.
enum class MatrixOp : uint8_t { kNone = 0, kTranspose = 1, kAdjoint = 2 };

// C = op(A) op(B), or C += op(A) op(B), for each of `batch` triples of row-major matrices. op(A) is
// m by k and op(B) is k by n. Any size may be 0. No C overlaps another matrix.
struct BatchedGemm {
  struct Factor {
    const void* data;
    // In elements, between stored rows and between matrices. A batch stride may be 0.
    int64_t row_stride;
    int64_t batch_stride = 0;
    MatrixOp op = MatrixOp::kNone;
  };
  struct Product {
    void* data;
    int64_t row_stride;
    int64_t batch_stride = 0;
  };

  DType dtype;
  int64_t m, n, k;
  Factor a, b;
  Product c;
  int64_t batch = 1;
  bool accumulate = false;
};

}  // namespace backtape::internal

#endif  // BACKTAPE_C_KERNELS_DEVICE_LAUNCH_H_
