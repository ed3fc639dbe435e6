#include "c/testing/rows/window_reference.h"

#include <algorithm>
#include <string_view>

#include "c/testing/rows/op_row.h"

namespace backtape::internal::op_table {
namespace {

// Where each window starts along an axis.
std::vector<int64_t> Starts(int64_t size, const Placement& p, size_t axis) {
  const int64_t reach = (p.taps[axis] - 1) * p.dilations[axis];
  std::vector<int64_t> starts;
  if (std::string_view(p.padding) == "SAME") {
    for (int64_t start = 0; start < size; start += p.strides[axis]) starts.push_back(start);
    const int64_t overhang = starts.empty() ? 0 : starts.back() + reach - (size - 1);
    for (int64_t& start : starts) start -= std::max<int64_t>(overhang, 0) / 2;
    return starts;
  }
  IntList paddings = p.explicit_paddings;
  paddings.resize(8);
  for (int64_t start = -paddings[2 * axis]; start + reach < size + paddings[2 * axis + 1];
       start += p.strides[axis]) {
    starts.push_back(start);
  }
  return starts;
}

}  // namespace

Windows PlaceWindows(const Shape& input, const Placement& placement) {
  const std::vector<int64_t> tops = Starts(input[1], placement, 1);
  const std::vector<int64_t> lefts = Starts(input[2], placement, 2);
  Windows windows = {input[0], std::ssize(tops), std::ssize(lefts)};
  ForEachIndex(windows.Output(1), [&](const IntList& output) {
    std::vector<int64_t>& pixels = windows.pixels.emplace_back();
    ForEachIndex(placement.taps, [&](const IntList& tap) {
      const int64_t y = tops[output[1]] + tap[1] * placement.dilations[1];
      const int64_t x = lefts[output[2]] + tap[2] * placement.dilations[2];
      const bool is_inside = y >= 0 && y < input[1] && x >= 0 && x < input[2];
      pixels.push_back(is_inside ? (output[0] * input[1] + y) * input[2] + x : -1);
    });
  });
  return windows;
}

}  // namespace backtape::internal::op_table
