// The leaf loops of the projective transform. Each works on rows [begin, end) of one image of its
// result, and takes the whole batch's arrays.

#ifndef BACKTAPE_C_KERNELS_CPU_SIMD_IMAGE_LOOPS_H_
#define BACKTAPE_C_KERNELS_CPU_SIMD_IMAGE_LOOPS_H_

#include <cstdint>

namespace backtape::internal {

struct ImageWarp;

struct ImageRows {
  int64_t image, begin, end;
};

template <typename T>
struct ImageLoops {
  void (*sample)(const ImageWarp& warp, ImageRows rows, const T* images, T fill_value, T* output);
  // Each element is summed in the order of `grads`, however the rows are cut. Throws
  // std::bad_alloc.
  void (*scatter)(const ImageWarp& warp, ImageRows rows, const T* grads, T* images);
};

// Defined in each variant.
void FillImageLoops(ImageLoops<float>& loops);
void FillImageLoops(ImageLoops<double>& loops);

}  // namespace backtape::internal

#endif  // BACKTAPE_C_KERNELS_CPU_SIMD_IMAGE_LOOPS_H_
