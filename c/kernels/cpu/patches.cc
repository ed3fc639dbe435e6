#include "c/kernels/cpu/patches.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <new>

#include "c/core/shape.h"
#include "c/kernels/cpu/simd/gemm_kernels.h"

namespace backtape::internal {
namespace {

// Pixels a multiple of this apart crowd into a few sets of the first cache.
constexpr int64_t kCrowdedBytes = 1024;

// One axis of the copy. It is a stretch of the padded image, or if that would be longer, as with a
// large stride or dilation, the windows side by side.
class CopiedAxis {
 public:
  CopiedAxis(const WindowAxis& axis, Interval outputs)
      : axis_(axis),
        first_(outputs.begin * axis.stride - axis.padding),
        span_((outputs.size() - 1) * axis.stride + (axis.taps - 1) * axis.dilation + 1),
        size_(std::min(span_, outputs.size() * axis.taps)) {}

  int64_t first() const { return first_; }
  int64_t size() const { return size_; }
  bool is_stretch() const { return size_ == span_; }
  bool needs_padding() const { return first_ < 0 || first_ + span_ > axis_.input; }
  int64_t output_step() const { return is_stretch() ? axis_.stride : axis_.taps; }
  int64_t tap_step() const { return is_stretch() ? axis_.dilation : 1; }

  // Where position `i` is in the image, or -1 for padding.
  int64_t Source(int64_t i) const {
    const int64_t source =
        first_ +
        (is_stretch() ? i : i / axis_.taps * axis_.stride + i % axis_.taps * axis_.dilation);
    return source >= 0 && source < axis_.input ? source : -1;
  }

  // The positions of a stretch that are in the image.
  Interval Inside() const {
    return {std::clamp<int64_t>(-first_, 0, size_),
            std::clamp<int64_t>(axis_.input - first_, 0, size_)};
  }

 private:
  const WindowAxis& axis_;
  int64_t first_, span_, size_;
};

// What is copied of each pixel: the channels in `chosen`, or else the first `count`.
struct PixelCopy {
  int64_t count;
  Offsets chosen;
  int64_t from_stride, to_stride;
};

template <typename T>
void CopyRow(const T* from, const CopiedAxis& columns, const PixelCopy& pixel, T* to) {
  if (columns.is_stretch() && pixel.chosen.empty() && pixel.from_stride == pixel.count &&
      pixel.to_stride == pixel.count) {
    const Interval inside = columns.Inside();
    std::fill_n(to, inside.begin * pixel.count, T{0});
    if (inside.size() > 0) {
      std::copy_n(from + (columns.first() + inside.begin) * pixel.count,
                  inside.size() * pixel.count, to + inside.begin * pixel.count);
    }
    std::fill(to + inside.end * pixel.count, to + columns.size() * pixel.count, T{0});
    return;
  }
  for (int64_t x = 0; x < columns.size(); ++x, to += pixel.to_stride) {
    const int64_t source = columns.Source(x);
    if (source < 0) {
      std::fill_n(to, pixel.count, T{0});
    } else if (pixel.chosen.empty()) {
      std::copy_n(from + source * pixel.from_stride, pixel.count, to);
    } else {
      const T* channels = from + source * pixel.from_stride;
      for (int64_t c = 0; c < pixel.count; ++c) to[c] = channels[pixel.chosen[c]];
    }
  }
}

// For each of the source's channels in a group, its place for each of the result's `channels`.
Offsets ChannelsPerColumn(const ChannelGroups& groups, Interval channels) {
  Offsets chosen;
  chosen.reserve(groups.depth * channels.size());
  const int64_t first_group = groups.Giving(channels).begin;
  for (int64_t d = 0; d < groups.depth; ++d) {
    for (int64_t c = channels.begin; c < channels.end; ++c) {
      chosen.push_back((c / groups.width - first_group) * groups.depth + d);
    }
  }
  return chosen;
}

}  // namespace

Offsets GridOffsets(std::initializer_list<GridAxis> axes) {
  int64_t count = 1;
  for (const GridAxis& axis : axes) count *= axis.size;
  Offsets offsets(count);
  int64_t* const first = offsets.data();
  // From the innermost axis on, each repeats the offsets that there are so far.
  int64_t done = 1;
  for (size_t axis = axes.size(); axis-- > 0;) {
    const auto [size, stride] = axes.begin()[axis];
    if (done == 1) {
      for (int64_t i = 0; i < size; ++i) first[i] = i * stride;
    } else {
      for (int64_t i = 1; i < size; ++i) {
        for (int64_t j = 0; j < done; ++j) first[i * done + j] = first[j] + i * stride;
      }
    }
    done *= size;
  }
  return offsets;
}

PixelBlocks::Cut::Cut(int64_t size, int64_t most)
    : size(size), count(CountBlocks(size, std::max<int64_t>(most, 1))) {}

Interval PixelBlocks::Cut::operator[](int64_t index) const {
  const auto start = [&](int64_t i) { return i * (size / count) + std::min(i, size % count); };
  return {start(index), start(index + 1)};
}

PixelBlocks::PixelBlocks(const SlidingWindow& window, int64_t most_pixels)
    : images_(window.batch, most_pixels / ProductOf(window, &WindowAxis::output)),
      planes_(window.axes[0].output, most_pixels / window.axes[2].output / window.axes[1].output),
      rows_(window.axes[1].output, most_pixels / window.axes[2].output),
      columns_(window.axes[2].output, most_pixels) {}

PixelBlock PixelBlocks::operator[](int64_t index) const {
  const int64_t band = index / columns_.count;
  const int64_t slab = band / rows_.count;
  return {images_[slab / planes_.count], planes_[slab % planes_.count], rows_[band % rows_.count],
          columns_[index % columns_.count]};
}

template <typename T>
Patches<T>::Patches(const T* images, const SlidingWindow& window, const PixelBlock& block,
                    const ChannelGroups& groups, Interval channels, PatchOrder order,
                    bool by_pixel) {
  const WindowAxis& deep = window.axes[0];
  const WindowAxis& down = window.axes[1];
  const WindowAxis& across = window.axes[2];
  const CopiedAxis planes(deep, block.planes);
  const CopiedAxis rows(down, block.rows);
  const CopiedAxis columns(across, block.columns);
  const Interval giving = groups.Giving(channels);
  const int64_t pixel_size = groups.count * groups.depth;
  const int64_t row_size = across.input * pixel_size;
  const int64_t plane_size = down.input * row_size;
  const int64_t image_size = deep.input * plane_size;
  images += block.images.begin * image_size + giving.begin * groups.depth;
  const auto is_crowded = [&](int64_t size) {
    return by_pixel && size * sizeof(T) % kCrowdedBytes == 0;
  };
  // A step is not taken along an axis of one point, and may be too long to multiply.
  const auto axis = [](int64_t size, int64_t step, int64_t stride) {
    return GridAxis{size, size > 1 ? step * stride : 0};
  };
  const auto in_order = [&](GridAxis z, GridAxis y, GridAxis x, GridAxis channel) {
    return order == PatchOrder::kChannelsWithinTaps ? GridOffsets({z, y, x, channel})
                                                    : GridOffsets({channel, z, y, x});
  };

  if (!groups.per_column && !planes.needs_padding() && !rows.needs_padding() &&
      !columns.needs_padding() && !is_crowded(pixel_size)) {
    data_ = images + planes.first() * plane_size + rows.first() * row_size +
            columns.first() * pixel_size;
    pixels_ = GridOffsets({{block.images.size(), image_size},
                           axis(block.planes.size(), deep.stride, plane_size),
                           axis(block.rows.size(), down.stride, row_size),
                           axis(block.columns.size(), across.stride, pixel_size)});
    taps_ = in_order(axis(deep.taps, deep.dilation, plane_size),
                     axis(down.taps, down.dilation, row_size),
                     axis(across.taps, across.dilation, pixel_size), {groups.depth, 1});
    return;
  }

  constexpr int64_t kLine = kHostAlignment / sizeof(T);
  PixelCopy pixel = {.count = groups.depth * (groups.per_column ? channels : giving).size(),
                     .from_stride = pixel_size};
  pixel.to_stride = pixel.count + (is_crowded(pixel.count) ? kLine : 0);
  if (groups.per_column && groups.depth * groups.width > 1) {
    pixel.chosen = ChannelsPerColumn(groups, channels);
  }
  if (!IsValidShape(
          {block.images.size(), planes.size(), rows.size(), columns.size(), pixel.to_stride})) {
    throw std::bad_alloc();
  }
  const int64_t copied_row = columns.size() * pixel.to_stride;
  const int64_t copied_plane = rows.size() * copied_row;
  const int64_t copied_image = planes.size() * copied_plane;
  T* to = copy_.emplace(block.images.size() * copied_image + kLine).data();
  data_ = to;
  for (int64_t image = 0; image < block.images.size(); ++image) {
    for (int64_t z = 0; z < planes.size(); ++z) {
      const int64_t plane = planes.Source(z);
      for (int64_t y = 0; y < rows.size(); ++y, to += copied_row) {
        if (const int64_t row = rows.Source(y); plane < 0 || row < 0) {
          std::fill_n(to, copied_row, T{0});
        } else {
          CopyRow(images + image * image_size + plane * plane_size + row * row_size, columns, pixel,
                  to);
        }
      }
    }
  }
  // A last vector that is not full reads on into this.
  std::fill_n(to, kLine, T{0});
  pixels_ = GridOffsets({{block.images.size(), copied_image},
                         axis(block.planes.size(), planes.output_step(), copied_plane),
                         axis(block.rows.size(), rows.output_step(), copied_row),
                         axis(block.columns.size(), columns.output_step(), pixel.to_stride)});
  taps_ = in_order(axis(deep.taps, planes.tap_step(), copied_plane),
                   axis(down.taps, rows.tap_step(), copied_row),
                   axis(across.taps, columns.tap_step(), pixel.to_stride),
                   {groups.depth, groups.per_column ? channels.size() : 1});
}

template class Patches<float>;
template class Patches<double>;

}  // namespace backtape::internal
