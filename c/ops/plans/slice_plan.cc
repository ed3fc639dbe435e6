#include "c/ops/plans/slice_plan.h"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "c/core/status_macros.h"

namespace backtape::internal {
namespace {

// One for each axis of the tensor, one for each new axis, and an ellipsis.
constexpr size_t kMaxSubscripts = 2 * kMaxRank + 1;

void Take(SliceRegion& region, int64_t begin, int64_t size, int64_t step) {
  region.begins.push_back(size > 0 ? begin : 0);
  region.sizes.push_back(size);
  region.steps.push_back(size > 1 ? step : 1);
}

// Python's `start:stop:step` along an axis of `length`.
void TakeRange(SliceRegion& region, int64_t length, std::optional<int64_t> start,
               std::optional<int64_t> stop, int64_t step) {
  const bool rises = step > 0;
  const int64_t low = rises ? 0 : -1;
  const int64_t high = low + length;
  const auto clamp = [&](int64_t at) { return std::clamp(at < 0 ? at + length : at, low, high); };
  const int64_t first = start ? clamp(*start) : (rises ? low : high);
  const int64_t past = stop ? clamp(*stop) : (rises ? high : low);
  const bool is_empty = rises ? past <= first : past >= first;
  Take(region, first, is_empty ? 0 : (past - first - (rises ? 1 : -1)) / step + 1, step);
  region.shape.push_back(region.sizes.back());
}

void TakeWholeAxes(SliceRegion& region, const Shape& shape, size_t count) {
  for (size_t i = 0; i < count; ++i) TakeRange(region, shape[region.sizes.size()], {}, {}, 1);
}

}  // namespace

absl::StatusOr<SliceRegion> ResolveSlice(const Shape& shape, const SliceAttributes& attributes) {
  const IntList& begins = attributes.begin;
  const IntList& sizes = attributes.size;
  const auto refuse = [&](const auto&... reason) {
    return InvalidArgument("`begin` ", begins.ToString(), " and `size` ", sizes.ToString(),
                           reason..., " of the shape ", shape.ToString());
  };
  if (begins.size() != shape.size() || sizes.size() != shape.size()) {
    return refuse(" must have an entry for each axis");
  }
  SliceRegion region;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const int64_t begin = begins[axis];
    const int64_t size = sizes[axis];
    if (begin < 0 || begin > shape[axis] || size < -1 || size > shape[axis] - begin) {
      return refuse(" do not lie within axis ", axis);
    }
    Take(region, begin, size == -1 ? shape[axis] - begin : size, 1);
  }
  region.shape = region.sizes;
  return region;
}

absl::StatusOr<SliceRegion> ResolveSlice(const Shape& shape,
                                         const StridedSliceAttributes& attributes) {
  const IntList& begins = attributes.begin;
  const IntList& ends = attributes.end;
  const IntList& strides = attributes.strides;
  const size_t count = begins.size();
  if (ends.size() != count || strides.size() != count || count > kMaxSubscripts) {
    return InvalidArgument("`begin` ", begins.ToString(), ", `end` ", ends.ToString(),
                           " and `strides` ", strides.ToString(),
                           " must have the same length, of at most ", kMaxSubscripts);
  }
  const auto mask = [count](int64_t bits) {
    return static_cast<uint64_t>(bits) & ((uint64_t{1} << count) - 1);
  };
  const uint64_t open_begins = mask(attributes.masks.begin);
  const uint64_t open_ends = mask(attributes.masks.end);
  const uint64_t ellipses = mask(attributes.masks.ellipsis);
  const uint64_t new_axes = mask(attributes.masks.new_axis);
  const uint64_t shrunk_axes = mask(attributes.masks.shrink_axis);
  if (std::popcount(ellipses) > 1) {
    return InvalidArgument("`ellipsis_mask` ", ellipses, " marks more than one ellipsis");
  }
  const size_t num_indexed = count - std::popcount(ellipses | new_axes);
  if (num_indexed > shape.size()) {
    return InvalidArgument("`begin` ", begins.ToString(), " indexes ", num_indexed,
                           " axes, but the shape is ", shape.ToString());
  }

  SliceRegion region;
  for (size_t i = 0; i < count; ++i) {
    const auto marks = [i](uint64_t bits) { return (bits >> i & 1) != 0; };
    const size_t axis = region.sizes.size();
    if (marks(ellipses)) {
      TakeWholeAxes(region, shape, shape.size() - num_indexed);
    } else if (marks(new_axes)) {
      region.shape.push_back(1);
    } else if (strides[i] == 0) {
      return InvalidArgument("`strides` ", strides.ToString(), " must not hold 0");
    } else if (!marks(shrunk_axes)) {
      TakeRange(region, shape[axis], marks(open_begins) ? std::nullopt : std::optional(begins[i]),
                marks(open_ends) ? std::nullopt : std::optional(ends[i]), strides[i]);
    } else if (begins[i] >= -shape[axis] && begins[i] < shape[axis]) {
      Take(region, begins[i] < 0 ? begins[i] + shape[axis] : begins[i], 1, 1);
    } else {
      return InvalidArgument("index ", begins[i], " in `begin` is out of range for axis ", axis,
                             " of the shape ", shape.ToString());
    }
  }
  TakeWholeAxes(region, shape, shape.size() - region.sizes.size());
  return region;
}

}  // namespace backtape::internal
