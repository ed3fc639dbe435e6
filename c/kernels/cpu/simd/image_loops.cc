// A run of output pixels first gets its taps, in vectors across the pixels. Then each pixel is
// moved, in vectors across its channels.

#include "c/kernels/cpu/simd/image_loops.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "c/core/host_allocator.h"
#include "c/kernels/cpu/simd/vector.h"
#include "c/kernels/cpu/simd/vector_functions.h"
#include "c/kernels/math/image_taps.h"
#include "c/kernels/math/wide_sum.h"
#include "c/kernels/plans/image_plan.h"

namespace backtape::internal {
namespace {

constexpr int kRunPixels = 128;

template <typename T, int kCount>
struct LanesOf {
  using Type [[gnu::vector_size(kCount * sizeof(T))]] = T;
};
template <typename T>
struct LanesOf<T, 1> {
  using Type = T;
};

template <typename V, typename T>
[[gnu::always_inline]] inline V LoadLanes(const T* from) {
  V value;
  std::memcpy(&value, from, sizeof(value));
  return value;
}

template <typename V, typename T>
[[gnu::always_inline]] inline void StoreLanes(T* to, V value) {
  std::memcpy(to, &value, sizeof(value));
}

template <typename T, typename V>
[[gnu::always_inline]] inline void StoreConverted(T* to, V value) {
  using Converted = typename LanesOf<T, sizeof(V) / sizeof(value[0])>::Type;
  const Converted converted = __builtin_convertvector(value, Converted);
  std::memcpy(to, &converted, sizeof(converted));
}

template <typename T, typename V>
[[gnu::always_inline]] inline void AddLanes(T* sums, V terms) {
  StoreLanes(sums, LoadLanes<V>(sums) + terms);
}

template <typename T, typename V>
[[gnu::always_inline]] inline void AddLanes(WideSum<T>* sums, V terms) {
  if constexpr (std::is_same_v<V, T>) {
    sums->Add(terms);
  } else {
    for (size_t i = 0; i < sizeof(V) / sizeof(T); ++i) sums[i].Add(terms[i]);
  }
}

template <typename T>
struct alignas(kVectorBytes) AxisRun {
  template <typename V>
  [[gnu::always_inline]] void Set(int i, const AxisPlace<V>& place) {
    StoreConverted(low + i, place.low);
    StoreConverted(fraction + i, place.fraction);
    StoreConverted(slope + i, place.slope);
  }
  [[gnu::always_inline]] AxisPlace<Vec<T>> Get(int i) const {
    return {Load(low + i), Load(fraction + i), Load(slope + i)};
  }

  T low[kRunPixels], fraction[kRunPixels], slope[kRunPixels];
};

// Some neighbouring pixels of a row of the output.
struct Run {
  int64_t image, y, x;
  int count;
};

template <typename T>
struct alignas(kVectorBytes) RunTaps {
  T weights[kTaps][kRunPixels];
  T fill_weights[kRunPixels];
  // Of the first tap.
  int32_t rows[kRunPixels], columns[kRunPixels];
  // How many weights are not 0.
  int32_t counts[kRunPixels];
};

template <typename Coordinate, typename T>
[[gnu::always_inline]] inline void LocateRun(const ImageWarp& warp, const Run& run, AxisRun<T>& x,
                                             AxisRun<T>& y) {
  Coordinate transform[8];
  std::copy_n(warp.TransformOf<Coordinate>(run.image), 8, transform);
  Vec<Coordinate> columns;
  for (int i = 0; i < kLanes<Coordinate>; ++i) columns[i] = i;
  columns += static_cast<Coordinate>(run.x);
  const Vec<Coordinate> row = Broadcast(static_cast<Coordinate>(run.y));
  // Whole vectors of T are read back.
  const int count = (run.count + kLanes<T> - 1) / kLanes<T> * kLanes<T>;
  for (int i = 0; i < count; i += kLanes<Coordinate>, columns += kLanes<Coordinate>) {
    const ImagePlace<Vec<Coordinate>> place = Locate(warp, transform, columns, row);
    x.Set(i, place.x);
    y.Set(i, place.y);
  }
}

template <typename T>
[[gnu::noinline, gnu::flatten]] void FindTaps(const ImageWarp& warp, const Run& run,
                                              int64_t first_row, int64_t end_row,
                                              RunTaps<T>* __restrict taps) {
  AxisRun<T> x, y;
  if (warp.has_wide_transforms) {
    LocateRun<double>(warp, run, x, y);
  } else {
    LocateRun<float>(warp, run, x, y);
  }
  for (int i = 0; i < run.count; i += kLanes<T>) {
    const ImagePlace<Vec<T>> place = {x.Get(i), y.Get(i)};
    const TapWeights<Vec<T>> weights = Weigh(warp, place, first_row, end_row);
    Vec<T> count{};
    for (int tap = 0; tap < kTaps; ++tap) {
      Store(taps->weights[tap] + i, weights.taps[tap]);
      count = weights.taps[tap] != 0 ? count + 1 : count;
    }
    Store(taps->fill_weights + i, weights.fill);
    StoreConverted(taps->rows + i, place.y.low);
    StoreConverted(taps->columns + i, place.x.low);
    StoreConverted(taps->counts + i, count);
  }
}

// Calls `body<V>(channel)` for vectors V, or single elements, that cover the channels exactly. So
// two pieces of an image are the same or apart, and a load can be served from a pending store.
template <typename T, int kCount = kLanes<T>, typename Body>
[[gnu::always_inline]] inline void ForEachPiece(int64_t channels, const Body& body,
                                                int64_t channel = 0) {
  using V = typename LanesOf<T, kCount>::Type;
  if constexpr (kCount == kLanes<T>) {
    for (; channel + kCount <= channels; channel += kCount) body.template operator()<V>(channel);
  } else if ((channels & kCount) != 0) {
    body.template operator()<V>(channel);
    channel += kCount;
  }
  if constexpr (kCount > 1) ForEachPiece<T, kCount / 2>(channels, body, channel);
}

// In the loops below, `kChannels` is 0 if the number is known only at run time.
template <typename T, int kChannels>
[[gnu::noinline, gnu::flatten]] void SampleRun(const ImageWarp& warp, const RunTaps<T>& taps,
                                               int count, const T* __restrict image, T fill_value,
                                               T* __restrict output) {
  const int64_t channels = kChannels != 0 ? kChannels : warp.channels;
  const int64_t stride = warp.width * channels;
  const int64_t steps[kTaps] = {0, channels, stride, stride + channels};
  for (int i = 0; i < count; ++i, output += channels) {
    const int64_t first = taps.rows[i] * stride + taps.columns[i] * channels;
    const auto term = [&]<typename V>(int tap, int64_t channel) {
      return taps.weights[tap][i] * LoadLanes<V>(image + (first + steps[tap] + channel));
    };
    if (taps.counts[i] == kTaps) [[likely]] {
      ForEachPiece<T>(channels, [&]<typename V>(int64_t channel) {
        V sum = term.template operator()<V>(0, channel);
        for (int tap = 1; tap < kTaps; ++tap) sum += term.template operator()<V>(tap, channel);
        StoreLanes(output + channel, sum);
      });
      continue;
    }
    const T fill = FillTerm(taps.fill_weights[i], fill_value);
    ForEachPiece<T>(channels, [&]<typename V>(int64_t channel) {
      V sum = math::Splat<V>(fill);
      for (int tap = 0, left = taps.counts[i]; tap < kTaps && left > 0; ++tap) {
        if (taps.weights[tap][i] == 0) continue;
        sum += term.template operator()<V>(tap, channel);
        --left;
      }
      StoreLanes(output + channel, sum);
    });
  }
}

// `band` holds the rows of the image from `first_row` on. Sum is T or WideSum<T>.
template <typename T, typename Sum, int kChannels>
[[gnu::noinline, gnu::flatten]] void ScatterRun(const ImageWarp& warp, const RunTaps<T>& taps,
                                                int count, const T* __restrict grads,
                                                int64_t first_row, Sum* __restrict band) {
  const int64_t channels = kChannels != 0 ? kChannels : warp.channels;
  const int64_t stride = warp.width * channels;
  const int64_t steps[kTaps] = {0, channels, stride, stride + channels};
  for (int i = 0; i < count; ++i, grads += channels) {
    const int64_t first = (taps.rows[i] - first_row) * stride + taps.columns[i] * channels;
    const auto add = [&](int tap) {
      const T weight = taps.weights[tap][i];
      Sum* pixel = band + (first + steps[tap]);
      ForEachPiece<T>(channels, [&]<typename V>(int64_t channel) {
        // Unfused, so that both paths round alike: the cut of the rows chooses between them.
        const V term = UnfusedProduct(math::Splat<V>(weight), LoadLanes<V>(grads + channel));
        AddLanes<T>(pixel + channel, term);
      });
    };
    if (taps.counts[i] == kTaps) [[likely]] {
      for (int tap = 0; tap < kTaps; ++tap) add(tap);
      continue;
    }
    for (int tap = 0, left = taps.counts[i]; tap < kTaps && left > 0; ++tap) {
      if (taps.weights[tap][i] == 0) continue;
      add(tap);
      --left;
    }
  }
}

// A slanted walk through an image defeats the processor's own prefetching.
template <typename T>
[[gnu::always_inline]] inline void Prefetch(const ImageWarp& warp, const RunTaps<T>& taps,
                                            int count, const T* image) {
  const int64_t stride = warp.width * warp.channels;
  for (int i = 0; i < count; i += 2) {
    const int64_t first = taps.rows[i] * stride + taps.columns[i] * warp.channels;
    if (taps.weights[0][i] != 0) __builtin_prefetch(image + first);
    if (taps.counts[i] == kTaps) __builtin_prefetch(image + (first + stride + warp.channels));
  }
}

// Calls `body(run, offset)` for rows of one image's output. `offset` is the run's, in the batch.
template <typename Body>
void ForEachRun(const ImageWarp& warp, ImageRows rows, const Body& body) {
  for (int64_t y = rows.begin; y < rows.end; ++y) {
    for (int64_t x = 0; x < warp.output_width; x += kRunPixels) {
      const auto count = static_cast<int>(std::min<int64_t>(kRunPixels, warp.output_width - x));
      const int64_t pixel = (rows.image * warp.output_height + y) * warp.output_width + x;
      body(Run{rows.image, y, x, count}, pixel * warp.channels);
    }
  }
}

template <typename T>
void Sample(const ImageWarp& warp, ImageRows rows, const T* images, T fill_value, T* output) {
  const auto sample = warp.channels == 1   ? SampleRun<T, 1>
                      : warp.channels == 3 ? SampleRun<T, 3>
                                           : SampleRun<T, 0>;
  const T* image = images + rows.image * warp.image_pixels() * warp.channels;
  // Each run is sampled one turn late, when its pixels have arrived.
  RunTaps<T> taps[2];
  int late = 0;
  int late_count = 0;
  T* late_output = output;
  ForEachRun(warp, rows, [&](const Run& run, int64_t offset) {
    FindTaps(warp, run, 0, warp.height, &taps[1 - late]);
    Prefetch(warp, taps[1 - late], run.count, image);
    sample(warp, taps[late], late_count, image, fill_value, late_output);
    late = 1 - late;
    late_count = run.count;
    late_output = output + offset;
  });
  sample(warp, taps[late], late_count, image, fill_value, late_output);
}

template <typename T, typename Sum>
void ScatterIntoBand(const ImageWarp& warp, ImageRows rows, const T* grads, Sum* band) {
  const auto scatter = warp.channels == 1   ? ScatterRun<T, Sum, 1>
                       : warp.channels == 3 ? ScatterRun<T, Sum, 3>
                                            : ScatterRun<T, Sum, 0>;
  std::fill_n(band, (rows.end - rows.begin) * warp.width * warp.channels, Sum{});
  RunTaps<T> taps;
  ForEachRun(warp, {rows.image, 0, warp.output_height}, [&](const Run& run, int64_t offset) {
    FindTaps(warp, run, rows.begin, rows.end, &taps);
    scatter(warp, taps, run.count, grads + offset, rows.begin, band);
  });
}

// Whether each pixel is known to get only a few terms. Bilinear terms are rounded products, so a
// short sum of them gains nothing from a wider type.
template <typename Coordinate>
bool SpreadsThinly(const ImageWarp& warp, int64_t image) {
  const Coordinate* t = warp.TransformOf<Coordinate>(image);
  if (warp.sampling.interpolation != Interpolation::kBilinear ||
      warp.sampling.fill_mode != FillMode::kConstant || t[6] != 0 || t[7] != 0) {
    return false;
  }
  // The outputs that read a pixel map into a square of 2 by 2 around it, and so lie in this box.
  const double area = std::abs(double{t[0]} * t[4] - double{t[1]} * t[3]);
  const double width = 2 * (std::abs(t[4]) + std::abs(t[1])) / area + 1;
  const double height = 2 * (std::abs(t[3]) + std::abs(t[0])) / area + 1;
  // Enough for a picture that is turned and enlarged by half.
  constexpr double kMaxBox = 32;
  return width * height <= kMaxBox;
}

template <typename T>
void Scatter(const ImageWarp& warp, ImageRows rows, const T* grads, T* images) {
  const int64_t stride = warp.width * warp.channels;
  T* band = images + (rows.image * warp.height + rows.begin) * stride;
  if (warp.has_wide_transforms ? SpreadsThinly<double>(warp, rows.image)
                               : SpreadsThinly<float>(warp, rows.image)) {
    return ScatterIntoBand(warp, rows, grads, band);
  }
  const int64_t size = (rows.end - rows.begin) * stride;
  const Scratch<WideSum<T>> sums(size);
  ScatterIntoBand(warp, rows, grads, sums.data());
  for (int64_t i = 0; i < size; ++i) band[i] = static_cast<T>(sums.data()[i].Total());
}

}  // namespace

void FillImageLoops(ImageLoops<float>& loops) { loops = {Sample, Scatter}; }
void FillImageLoops(ImageLoops<double>& loops) { loops = {Sample, Scatter}; }

}  // namespace backtape::internal
