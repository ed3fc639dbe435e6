// Where the windows of a convolution or a pooling lie on a batch of signals, images or volumes.
//
// Kernels see only volumes: an image has one plane, and a signal has one plane of one row.

#ifndef BACKTAPE_C_OPS_PLANS_SLIDING_WINDOW_H_
#define BACKTAPE_C_OPS_PLANS_SLIDING_WINDOW_H_

#include <cstddef>
#include <cstdint>

namespace backtape::internal {

// The most spatial axes, which are those between the batch and the channels.
inline constexpr size_t kMaxWindowRank = 3;

// Tap t of output o is at o * stride + t * dilation - padding, which may be outside the input. The
// defaults are those of an axis that the tensors lack.
struct WindowAxis {
  int64_t input = 1, output = 1;
  int64_t taps = 1, stride = 1, dilation = 1;
  int64_t padding = 0, padding_after = 0;
  // Only for a pooling: output o instead takes each input that overlaps the o-th of `output` equal
  // parts of the axis. `taps` is then an upper bound, and `stride` is rounded down, to at least 1.
  bool is_adaptive = false;
};

struct SlidingWindow {
  int64_t batch = 0;
  // The tensors have the last `rank` of `axes`.
  size_t rank = kMaxWindowRank;
  // Planes, rows and columns.
  WindowAxis axes[kMaxWindowRank];
};

// The product over the axes of one of their sizes, such as `&WindowAxis::taps`.
inline int64_t ProductOf(const SlidingWindow& window, int64_t WindowAxis::* size) {
  return window.axes[0].*size * window.axes[1].*size * window.axes[2].*size;
}

}  // namespace backtape::internal

#endif  // BACKTAPE_C_OPS_PLANS_SLIDING_WINDOW_H_
