#include "c/kernels/cpu/convolver.h"

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <tuple>

#include "c/core/host_allocator.h"
#include "c/kernels/cpu/simd/simd_kernels.h"

namespace backtape::internal {
namespace {

// A block's source and result share the second cache, unless that leaves too few pixels to repay
// packing the filter.
constexpr double kBytesPerBlock = 256 << 10;
constexpr double kLeastPixels = 256;
constexpr double kMostPixels = 1024;
// Of each pixel, where vectors lie across groups.
constexpr int64_t kBytesPerSlice = 512;
// A shorter one does not repay summing its vector's lanes.
constexpr int64_t kLeastDotProduct = 64;
// Multiply-adds times bytes per element, below which threads do not pay.
constexpr double kLeastSharedWork = 3e6;
// Bounds on the partial sums of a filter's gradient.
constexpr int64_t kMostParts = 32;
constexpr int64_t kMostBytesOfParts = 1 << 20;

}  // namespace

PixelStrides PixelStrides::Dense(const SlidingWindow& window, int64_t WindowAxis::* size,
                                 int64_t channels) {
  const int64_t row = window.axes[2].*size * channels;
  const int64_t plane = window.axes[1].*size * row;
  return {window.axes[0].*size * plane, plane, row, channels};
}

template <typename T>
Convolver<T>::Convolver(const CpuBackend& backend, const SlidingWindow& window,
                        const ChannelGroups& groups)
    : pool_(backend.pool()),
      loops_(std::get<ConvolutionLoops<T>>(backend.simd().convolution)),
      window_(window),
      groups_(groups),
      channels_(groups.count * groups.width),
      widest_slice_(groups.per_column ? std::min<int64_t>(channels_, kBytesPerSlice / sizeof(T))
                                      : channels_),
      blocks_(window, PixelsPerBlock()) {}

template <typename T>
bool Convolver<T>::IsNarrow() const {
  return !groups_.per_column && 2 * groups_.width <= loops_.lanes &&
         groups_.depth % loops_.lanes == 0 && PatchSize() >= kLeastDotProduct;
}

template <typename T>
void Convolver<T>::Convolve(const T* source, const StackedMatrix<T>& filter, PatchOrder order,
                            int64_t group_stride, T* result,
                            const PixelStrides& result_strides) const {
  const auto multiply = IsNarrow() ? loops_.multiply_narrow : loops_.multiply;
  // Going from tap to tap is going from pixel to pixel.
  const bool by_pixel = order == PatchOrder::kTapsWithinChannels && PatchSize() > groups_.depth;
  Share(blocks_.count(), [&](int64_t index, Interval slice) {
    const PixelBlock block = blocks_[index];
    const Patches<T> patches(source, window_, block, groups_, slice, order, by_pixel);
    const Offsets rows = GridOffsets({{block.images.size(), result_strides.image},
                                      {block.planes.size(), result_strides.plane},
                                      {block.rows.size(), result_strides.row},
                                      {block.columns.size(), result_strides.column}});
    ForEachProduct(patches, slice, [&](const T* a, int64_t group, Interval columns) {
      StackedMatrix<T> b = filter;
      b.first = b.first.From(0, columns.begin - group * groups_.width);
      b.first.data += group * group_stride;
      multiply({.m = std::ssize(rows),
                .n = columns.size(),
                .k = std::ssize(patches.taps()),
                .a = a,
                .a_rows = patches.pixels().data(),
                .a_steps = patches.taps().data(),
                .per_column = groups_.per_column,
                .b = b,
                .c = result + result_strides.StartOf(block) + columns.begin,
                .c_rows = rows.data(),
                .accumulate = false});
    });
  });
}

template <typename T>
void Convolver<T>::FilterGradient(const T* input, const T* grad, PatchOrder order,
                                  T* filter) const {
  const Offsets rows = GridOffsets({{PatchSize(), channels_}});
  const int64_t size = PatchSize() * channels_;
  const int64_t parts =
      std::min({blocks_.count(), kMostParts, 1 + kMostBytesOfParts / int64_t{sizeof(T)} / size});
  const Scratch<T> later_parts((parts - 1) * size);
  const PixelStrides grad_strides = PixelStrides::Dense(window_, &WindowAxis::output, channels_);
  Share(parts, [&](int64_t part, Interval slice) {
    T* const sum = part == 0 ? filter : later_parts.data() + (part - 1) * size;
    for (int64_t index = part; index < blocks_.count(); index += parts) {
      const PixelBlock block = blocks_[index];
      const Patches<T> patches(input, window_, block, groups_, slice, order, /*by_pixel=*/true);
      ForEachProduct(patches, slice, [&](const T* a, int64_t /*group*/, Interval columns) {
        loops_.multiply({.m = std::ssize(rows),
                         .n = columns.size(),
                         .k = std::ssize(patches.pixels()),
                         .a = a,
                         .a_rows = patches.taps().data(),
                         .a_steps = patches.pixels().data(),
                         .per_column = groups_.per_column,
                         .b = {{grad + grad_strides.StartOf(block) + columns.begin, channels_, 1}},
                         .c = sum + columns.begin,
                         .c_rows = rows.data(),
                         .accumulate = index != part});
      });
    }
  });
  for (int64_t part = 1; part < parts; ++part) {
    const T* sum = later_parts.data() + (part - 1) * size;
    for (int64_t i = 0; i < size; ++i) filter[i] += sum[i];
  }
}

template <typename T>
int64_t Convolver<T>::PixelsPerBlock() const {
  // The elements of the source that each further pixel brings in.
  auto fresh =
      static_cast<double>(groups_.depth * (groups_.per_column ? widest_slice_ : groups_.count));
  for (const WindowAxis& axis : window_.axes) {
    fresh *= static_cast<double>(std::min(axis.stride, axis.taps));
  }
  return static_cast<int64_t>(
      std::clamp(kBytesPerBlock / sizeof(T) / (fresh + widest_slice_), kLeastPixels, kMostPixels));
}

template <typename T>
void Convolver<T>::Share(int64_t count, absl::FunctionRef<void(int64_t, Interval)> task) const {
  const int64_t results = window_.batch * ProductOf(window_, &WindowAxis::output) * channels_;
  const double work = static_cast<double>(results) * static_cast<double>(PatchSize() * sizeof(T)) *
                      (groups_.per_column ? 4 : 1);
  const bool is_shared = pool_.num_threads() > 1 && work >= kLeastSharedWork;
  const int64_t wanted = std::max(CountBlocks(channels_, widest_slice_),
                                  is_shared ? CountBlocks(4 * pool_.num_threads(), count) : 1);
  const int64_t width =
      CountBlocks(CountBlocks(channels_, wanted), loops_.tile_columns) * loops_.tile_columns;
  const int64_t slices = CountBlocks(channels_, width);
  pool_.ForChunks(count * slices, is_shared ? 1 : count * slices, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const int64_t first = i % slices * width;
      task(i / slices, {first, std::min(channels_, first + width)});
    }
  });
}

template <typename T>
template <typename Multiply>
void Convolver<T>::ForEachProduct(const Patches<T>& patches, Interval slice,
                                  Multiply multiply) const {
  const Interval giving = groups_.per_column ? Interval{0, 1} : groups_.Giving(slice);
  const int64_t width = groups_.per_column ? channels_ : groups_.width;
  for (int64_t group = giving.begin; group < giving.end; ++group) {
    multiply(patches.data() + (group - giving.begin) * groups_.depth, group,
             slice.Within({group * width, (group + 1) * width}));
  }
}

template class Convolver<float>;
template class Convolver<double>;

}  // namespace backtape::internal
