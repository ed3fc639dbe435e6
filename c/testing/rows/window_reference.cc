#include "c/testing/rows/window_reference.h"

#include <algorithm>
#include <string_view>

#include "c/testing/rows/op_row.h"

namespace backtape::internal::op_table {
namespace {

// Along one axis, for each window and tap, its position or one of the constants of `Windows`.
using AxisWindows = std::vector<std::vector<int64_t>>;

AxisWindows SlideAlong(int64_t size, const Placement& p, size_t axis) {
  const int64_t dilation = p.dilations.empty() ? 1 : p.dilations[axis];
  const int64_t stride = p.strides[axis];
  const int64_t reach = (p.taps[axis] - 1) * dilation;
  std::vector<int64_t> starts;
  int64_t padded_end = kMaxElements;
  if (std::string_view(p.padding) == "SAME") {
    for (int64_t start = 0; start < size; start += stride) starts.push_back(start);
    const int64_t overhang = starts.empty() ? 0 : starts.back() + reach - (size - 1);
    for (int64_t& start : starts) start -= std::max<int64_t>(overhang, 0) / 2;
  } else {
    IntList paddings = p.explicit_paddings;
    paddings.resize(2 * p.taps.size());
    padded_end = size + paddings[2 * axis + 1];
    int64_t start = -paddings[2 * axis];
    for (; start + reach < padded_end; start += stride) starts.push_back(start);
    const bool leaves_some = start - stride + reach + 1 < padded_end;
    if (p.ceil_mode && leaves_some && start < size) starts.push_back(start);
  }
  AxisWindows windows;
  for (const int64_t start : starts) {
    std::vector<int64_t>& taps = windows.emplace_back();
    for (int64_t at = start; at <= start + reach; at += dilation) {
      const int64_t outside = at < padded_end ? Windows::kPadding : Windows::kBeyondPadding;
      taps.push_back(at >= 0 && at < size ? at : outside);
    }
  }
  return windows;
}

Windows Combine(const Shape& input, const std::vector<AxisWindows>& axes) {
  Windows windows = {{input[0]}};
  for (const AxisWindows& axis : axes) windows.sizes.push_back(std::ssize(axis));
  ForEachIndex(windows.sizes, [&](const IntList& output) {
    std::vector<int64_t> pixels = {output[0]};
    for (size_t i = 0; i < axes.size(); ++i) {
      std::vector<int64_t> longer;
      for (const int64_t pixel : pixels) {
        for (const int64_t at : axes[i][output[i + 1]]) {
          longer.push_back(pixel < 0 || at < 0 ? std::min(pixel, at) : pixel * input[i + 1] + at);
        }
      }
      pixels.swap(longer);
    }
    windows.pixels.push_back(pixels);
  });
  return windows;
}

}  // namespace

Windows PlaceWindows(const Shape& input, const Placement& placement) {
  std::vector<AxisWindows> axes;
  for (size_t i = 1; i + 1 < input.size(); ++i) axes.push_back(SlideAlong(input[i], placement, i));
  return Combine(input, axes);
}

Windows PlaceAdaptiveWindows(const Shape& input, const IntList& output_size) {
  std::vector<AxisWindows> axes;
  for (size_t i = 0; i < output_size.size(); ++i) {
    const int64_t inputs = input[i + 1];
    const int64_t outputs = output_size[i];
    AxisWindows& windows = axes.emplace_back(outputs);
    // In units of which an input has `outputs` and an output has `inputs`, the two overlap.
    for (int64_t o = 0; o < outputs; ++o) {
      for (int64_t at = 0; at < inputs; ++at) {
        if (at * outputs < (o + 1) * inputs && o * inputs < (at + 1) * outputs) {
          windows[o].push_back(at);
        }
      }
    }
  }
  return Combine(input, axes);
}

}  // namespace backtape::internal::op_table
