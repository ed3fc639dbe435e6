// The windows of a block of a convolution's output, as a matrix with a row per pixel and a column
// per tap and channel. The matrix is two tables of offsets, into the images themselves or into a
// padded copy of the part that the block reads.

#ifndef BACKTAPE_C_KERNELS_CPU_PATCHES_H_
#define BACKTAPE_C_KERNELS_CPU_PATCHES_H_

#include <cstdint>
#include <initializer_list>
#include <optional>

#include "c/core/host_allocator.h"
#include "c/kernels/plans/window_ranges.h"
#include "c/ops/plans/sliding_window.h"

namespace backtape::internal {

using Offsets = PooledVector<int64_t>;

struct GridAxis {
  int64_t size, stride;
};

// The offsets of a grid's points in row-major order, from 0. No size is zero.
Offsets GridOffsets(std::initializer_list<GridAxis> axes);

// Output pixels that are consecutive in row-major order.
struct PixelBlock {
  Interval images, planes, rows, columns;
};

// Cuts an output that is not empty into blocks of about equal size, with at most `most_pixels`.
class PixelBlocks {
 public:
  PixelBlocks(const SlidingWindow& window, int64_t most_pixels);

  int64_t count() const { return images_.count * planes_.count * rows_.count * columns_.count; }
  PixelBlock operator[](int64_t index) const;

 private:
  struct Cut {
    Cut(int64_t size, int64_t most);
    Interval operator[](int64_t index) const;

    int64_t size, count;
  };

  Cut images_, planes_, rows_, columns_;
};

// Each group of `depth` channels of the source gives `width` channels of the result.
struct ChannelGroups {
  int64_t count, depth, width;
  // Whether vectors lie across the groups, which are too narrow to fill one. Each channel of the
  // result then has a copy of its group's channels.
  bool per_column;

  // The groups that give some of the result's `channels`.
  Interval Giving(Interval channels) const {
    return {channels.begin / width, (channels.end - 1) / width + 1};
  }
};

// The order of the patches' columns, which must be that of the filter's rows.
enum class PatchOrder : uint8_t { kChannelsWithinTaps, kTapsWithinChannels };

template <typename T>
class Patches {
 public:
  // What the result's `channels` need of `images`. `by_pixel` says that a product will step from
  // pixel to pixel, which is slow at some distances. Throws std::bad_alloc.
  Patches(const T* images, const SlidingWindow& window, const PixelBlock& block,
          const ChannelGroups& groups, Interval channels, PatchOrder order, bool by_pixel);

  // Element (i, j) for the first group is data()[pixels()[i] + taps()[j]], where j counts the
  // taps and the group's channels. The next group's is `depth` further on, or with `per_column`
  // the next channel's is 1 further on.
  const T* data() const { return data_; }
  const Offsets& pixels() const { return pixels_; }
  const Offsets& taps() const { return taps_; }

 private:
  std::optional<Scratch<T>> copy_;
  const T* data_;
  Offsets pixels_, taps_;
};

}  // namespace backtape::internal

#endif  // BACKTAPE_C_KERNELS_CPU_PATCHES_H_
