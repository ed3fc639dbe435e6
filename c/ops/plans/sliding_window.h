// Where the windows of a convolution or a pooling lie on a batch of NHWC images.

#ifndef BACKTAPE_C_OPS_PLANS_SLIDING_WINDOW_H_
#define BACKTAPE_C_OPS_PLANS_SLIDING_WINDOW_H_

#include <cstdint>

namespace backtape::internal {

// Tap t of output o is at o * stride + t * dilation - padding, which may be outside the input.
struct WindowAxis {
  int64_t input, output;
  int64_t taps, stride, dilation, padding;
};

struct SlidingWindow {
  int64_t batch;
  WindowAxis rows, columns;
};

}  // namespace backtape::internal

#endif  // BACKTAPE_C_OPS_PLANS_SLIDING_WINDOW_H_
