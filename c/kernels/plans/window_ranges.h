// Which pixels a pooling's window covers, and which windows cover a pixel.

#ifndef BACKTAPE_C_KERNELS_PLANS_WINDOW_RANGES_H_
#define BACKTAPE_C_KERNELS_PLANS_WINDOW_RANGES_H_

#include <cstdint>

#include "c/kernels/math/host_device.h"
#include "c/ops/plans/sliding_window.h"

namespace backtape::internal {

// `begin` up to `end`.
struct Interval {
  int64_t begin, end;

  BACKTAPE_HOST_DEVICE int64_t size() const { return end - begin; }

  // The part that is in `other` too. If there is none, its size is 0 or negative.
  BACKTAPE_HOST_DEVICE Interval Within(Interval other) const {
    return {begin > other.begin ? begin : other.begin, end < other.end ? end : other.end};
  }
};

// The inputs in the window of `output`. Like the next, it is for an axis that is not dilated.
BACKTAPE_HOST_DEVICE inline Interval InputsOf(const WindowAxis& axis, int64_t output) {
  const int64_t first = output * axis.stride - axis.padding;
  return Interval{first, first + axis.taps}.Within({0, axis.input});
}

// The outputs whose windows hold any of `inputs`.
BACKTAPE_HOST_DEVICE inline Interval OutputsOf(const WindowAxis& axis, Interval inputs) {
  const int64_t before = inputs.begin + axis.padding - axis.taps;
  return Interval{before < 0 ? 0 : before / axis.stride + 1,
                  (inputs.end - 1 + axis.padding) / axis.stride + 1}
      .Within({0, axis.output});
}

}  // namespace backtape::internal

#endif  // BACKTAPE_C_KERNELS_PLANS_WINDOW_RANGES_H_
