// Along one axis, which inputs a pooling's window covers, and which windows cover an input.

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

// `count` positions from `first` on, which are the axis's dilation apart.
struct WindowTaps {
  int64_t first, count;
};

// From a window's first tap to its last, with both.
BACKTAPE_HOST_DEVICE inline int64_t SpanOf(const WindowAxis& axis) {
  return (axis.taps - 1) * axis.dilation + 1;
}

// Cuts one length into `from` equal parts and into `to`. Gives the latter that overlap `parts`.
BACKTAPE_HOST_DEVICE inline Interval OverlappingParts(Interval parts, int64_t from, int64_t to) {
  return {parts.begin * to / from, (parts.end * to + from - 1) / from};
}

// The taps of `output` that are in `bounds`, of which there must be one.
BACKTAPE_HOST_DEVICE inline WindowTaps TapsWithin(const WindowAxis& axis, int64_t output,
                                                  Interval bounds) {
  const int64_t start = output * axis.stride - axis.padding;
  const Interval inside = Interval{start, start + SpanOf(axis)}.Within(bounds);
  if (axis.dilation == 1) return {inside.begin, inside.size()};
  const int64_t skipped = (inside.begin - start + axis.dilation - 1) / axis.dilation;
  return {start + skipped * axis.dilation, (inside.end - 1 - start) / axis.dilation + 1 - skipped};
}

// The inputs in the window of `output`.
BACKTAPE_HOST_DEVICE inline WindowTaps InputsOf(const WindowAxis& axis, int64_t output) {
  if (!axis.is_adaptive) return TapsWithin(axis, output, {0, axis.input});
  const Interval inputs = OverlappingParts({output, output + 1}, axis.output, axis.input);
  return {inputs.begin, inputs.size()};
}

// How many taps of `output` are on the input or its padding. Only a window that exists because the
// number of windows was rounded up has any others.
BACKTAPE_HOST_DEVICE inline int64_t CountPaddedTaps(const WindowAxis& axis, int64_t output) {
  return TapsWithin(axis, output, {-axis.padding, axis.input + axis.padding_after}).count;
}

// The outputs whose windows span any of `inputs`. A dilated one may step over them.
BACKTAPE_HOST_DEVICE inline Interval OutputsOf(const WindowAxis& axis, Interval inputs) {
  if (axis.is_adaptive) return OverlappingParts(inputs, axis.input, axis.output);
  const int64_t before = inputs.begin + axis.padding - SpanOf(axis);
  return Interval{before < 0 ? 0 : before / axis.stride + 1,
                  (inputs.end - 1 + axis.padding) / axis.stride + 1}
      .Within({0, axis.output});
}

// Whether the window of `output`, which spans `input`, has no tap on it.
BACKTAPE_HOST_DEVICE inline bool StepsOver(const WindowAxis& axis, int64_t output, int64_t input) {
  return axis.dilation > 1 && (input + axis.padding - output * axis.stride) % axis.dilation != 0;
}

}  // namespace backtape::internal

#endif  // BACKTAPE_C_KERNELS_PLANS_WINDOW_RANGES_H_
