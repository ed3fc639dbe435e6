// The projective transform and its adjoint, and the adjoint of grid sampling.

#include <cstdint>

#include "c/kernels/gpu/gpu_families.h"
#include "c/kernels/math/grid_taps.h"
#include "c/kernels/math/image_taps.h"
#include "c/kernels/plans/grid_plan.h"
#include "c/kernels/plans/image_plan.h"
#include "c/kernels/plans/strided_layout.h"
#include "c/kernels/portable/indices.h"
#include "c/kernels/portable/scattered_sums.h"

namespace backtape::internal::BACKTAPE_BUILD {
namespace {

// What one pixel of the output reads.
template <typename T>
struct PixelTaps {
  // Its number in its image. Only for a tap whose weight is not 0.
  BACKTAPE_HOST_DEVICE int64_t PixelOf(int tap) const { return first + tap / 2 * width + tap % 2; }

  TapWeights<T> weights;
  int64_t image, first, width;
};

template <typename T>
struct TapFinder {
  explicit TapFinder(const ImageWarp& warp)
      : warp(warp), output_width(warp.output_width), output_height(warp.output_height) {}

  // `pixel` counts through the batch of outputs.
  BACKTAPE_HOST_DEVICE PixelTaps<T> operator()(int64_t pixel) const {
    const auto [row, x] = output_width.Divide(pixel);
    const auto [image, y] = output_height.Divide(row);
    const ImagePlace<T> place =
        warp.has_wide_transforms ? LocateIn<double>(image, x, y) : LocateIn<float>(image, x, y);
    return {Weigh(warp, place, 0, warp.height), image,
            static_cast<int64_t>(place.y.low) * warp.width + static_cast<int64_t>(place.x.low),
            warp.width};
  }

  template <typename Coordinate>
  BACKTAPE_HOST_DEVICE ImagePlace<T> LocateIn(int64_t image, int64_t x, int64_t y) const {
    const ImagePlace<Coordinate> place =
        Locate(warp, warp.TransformOf<Coordinate>(image), static_cast<Coordinate>(x),
               static_cast<Coordinate>(y));
    return {Converted(place.x), Converted(place.y)};
  }

  template <typename Coordinate>
  BACKTAPE_HOST_DEVICE static AxisPlace<T> Converted(const AxisPlace<Coordinate>& place) {
    return {static_cast<T>(place.low), static_cast<T>(place.fraction), static_cast<T>(place.slope)};
  }

  ImageWarp warp;
  Divisor output_width, output_height;
};

// Per element of the output.
template <typename T>
struct SampleBody {
  TapFinder<T> finder;
  Divisor channels;
  const T* images;
  T* output;
  // One of these at most is not 0.
  ScalarInput<float> narrow_fill = {};
  ScalarInput<double> wide_fill = {};

  BACKTAPE_HOST_DEVICE void operator()(int64_t i) const {
    const auto [pixel, channel] = channels.Divide(i);
    const PixelTaps<T> taps = finder(pixel);
    const int64_t first = taps.image * finder.warp.image_pixels();
    T sum = FillTerm(taps.weights.fill,
                     static_cast<T>(narrow_fill.Read()) + static_cast<T>(wide_fill.Read()));
    for (int tap = 0; tap < kTaps; ++tap) {
      const T weight = taps.weights.taps[tap];
      if (weight == 0) continue;
      sum += weight * images[(first + taps.PixelOf(tap)) * channels.value() + channel];
    }
    output[i] = sum;
  }
};

void SampleKernel(DeviceCall& call) {
  const ImageWarp warp = ImageWarp::OfSampling(call);
  Dispatch(FloatTypes{}, call.input(0).dtype(), [&]<typename T>() {
    SampleBody<T> body = {TapFinder<T>(warp), Divisor(warp.channels), call.input_data<T>(0),
                          call.output_data<T>(0)};
    if (call.num_inputs() == 3 && call.input(2).dtype() == DType::kFloat32) {
      body.narrow_fill = call.Scalar<float>(2);
    } else if (call.num_inputs() == 3) {
      body.wide_fill = call.Scalar<double>(2);
    }
    ForEach(call, call.output(0).num_elements(), body);
  });
}

// Per element of the gradient.
template <typename T>
struct AtomicTapScatterBody {
  TapFinder<T> finder;
  Divisor channels;
  const T* grads;
  WideSum<T>* images;

  BACKTAPE_HOST_DEVICE void operator()(int64_t i) const {
    const auto [pixel, channel] = channels.Divide(i);
    const PixelTaps<T> taps = finder(pixel);
    const int64_t first = taps.image * finder.warp.image_pixels();
    for (int tap = 0; tap < kTaps; ++tap) {
      const T weight = taps.weights.taps[tap];
      if (weight == 0) continue;
      AddAtomically(images + (first + taps.PixelOf(tap)) * channels.value() + channel,
                    UnfusedProduct(weight, grads[i]));
    }
  }
};

// What the listed taps bring, for `KeySums`. The list covers `listed_grads` pixels of the gradient,
// and serves again for each further such part of the batch. So the lanes are [parts, channels].
template <typename T>
struct TapTerms {
  const T* weights;
  const T* grads;
  Divisor taps_per_pixel, channels;
  int64_t listed_grads;

  BACKTAPE_HOST_DEVICE T operator()(int64_t tap, int64_t lane) const {
    const auto [part, channel] = channels.Divide(lane);
    const int64_t source = part * listed_grads + taps_per_pixel.Divide(tap).quotient;
    return UnfusedProduct(weights[tap], grads[source * channels.value() + channel]);
  }
};

// Per element of the images, adds up what the sorted taps bring it.
template <typename T>
struct SumTapsBody {
  KeySums<T, TapTerms<T>> sums;
  IndexGroups taps;
  Divisor channels;
  // The pixels of the images in one part of the batch.
  Divisor listed_pixels;
  T* images;

  BACKTAPE_HOST_DEVICE void operator()(int64_t i) const {
    const auto [pixel, channel] = channels.Divide(i);
    const auto [part, listed] = listed_pixels.Divide(pixel);
    const auto key = static_cast<uint64_t>(listed);
    int64_t entry = 0;
    for (int64_t end = taps.count; entry < end;) {
      const int64_t middle = entry + (end - entry) / 2;
      if (taps.keys[middle] < key) {
        entry = middle + 1;
      } else {
        end = middle;
      }
    }
    images[i] = sums.Total(0, key, entry, part * channels.value() + channel);
  }
};

// The taps of `grads` pixels of the gradient, with `count` for each. A key is one of `pixels`
// pixels, or that number itself for a tap of weight 0.
template <typename T>
struct TapList {
  TapList(DeviceCall& call, int64_t grads, int count, int64_t pixels)
      : grads(grads),
        pixels(pixels),
        count(count),
        keys(call.Temporary<uint64_t>(grads * count)),
        weights(call.Temporary<T>(grads * count)) {}

  BACKTAPE_HOST_DEVICE void Set(int64_t grad, int tap, int64_t pixel, T weight) const {
    weights[grad * count + tap] = weight;
    keys[grad * count + tap] = static_cast<uint64_t>(weight == 0 ? pixels : pixel);
  }

  int64_t grads, pixels;
  int count;
  uint64_t* keys;
  T* weights;
};

// Per pixel of the gradient.
template <typename T>
struct ListTapsBody {
  TapFinder<T> finder;
  TapList<T> list;

  BACKTAPE_HOST_DEVICE void operator()(int64_t pixel) const {
    const PixelTaps<T> taps = finder(pixel);
    const int64_t first = taps.image * finder.warp.image_pixels();
    for (int tap = 0; tap < kTaps; ++tap) {
      if (tap >= list.count) break;
      list.Set(pixel, tap, first + taps.PixelOf(tap), taps.weights.taps[tap]);
    }
  }
};

// Per point of the grid.
template <typename T>
struct ListGridTapsBody {
  GridPlan plan;
  Divisor points;
  const T* grid;
  TapList<T> list;

  BACKTAPE_HOST_DEVICE void operator()(int64_t point) const {
    const GridTaps<T, /*kIsBilinear=*/false> taps(plan, grid, point);
    const int64_t first = points.Divide(point).quotient * plan.pixels;
    for (int tap = 0; tap < list.count; ++tap) {
      list.Set(point, tap, first + taps.Pixel(tap), taps.Weight(tap));
    }
  }
};

// Makes the call's output, of which the list covers one of `parts` equal parts.
template <typename T>
void SumListedTaps(DeviceCall& call, const TapList<T>& list, int64_t parts) {
  const IndexGroups taps =
      GroupKeys(call, list.keys, list.grads * list.count, static_cast<uint64_t>(list.pixels));
  const Divisor channels(call.output(0).shape().back());
  const auto sums = KeySums<T, TapTerms<T>>::Prepare(
      call, taps, parts * channels.value(),
      {list.weights, call.input_data<T>(0), Divisor(list.count), channels, list.grads});
  ForEach(call, call.output(0).num_elements(),
          SumTapsBody<T>{sums, taps, channels, Divisor(list.pixels), call.output_data<T>(0)});
}

template <typename T>
void ScatterInOrder(DeviceCall& call, const ImageWarp& warp) {
  const int64_t listed_images = warp.shares_transform ? 1 : warp.batch;
  const int count = warp.sampling.interpolation == Interpolation::kNearest ? 1 : kTaps;
  const TapList<T> list(call, listed_images * warp.output_pixels(), count,
                        listed_images * warp.image_pixels());
  ForEach(call, list.grads, ListTapsBody<T>{TapFinder<T>(warp), list});
  SumListedTaps(call, list, warp.batch / listed_images);
}

void ScatterKernel(DeviceCall& call) {
  const AbstractTensorHandle& images = call.output(0);
  if (images.num_elements() == 0) return;
  const ImageWarp warp = ImageWarp::OfScattering(call);
  Dispatch(FloatTypes{}, images.dtype(), [&]<typename T>() {
    if (!call.allows_atomics()) return ScatterInOrder<T>(call, warp);
    WideSum<T>* sums = StartAtomicSums<T>(call, nullptr, images.num_elements());
    ForEach(call, call.input(0).num_elements(),
            AtomicTapScatterBody<T>{TapFinder<T>(warp), Divisor(warp.channels),
                                    call.input_data<T>(0), sums});
    FinishAtomicSums(call, sums, images.num_elements(), call.output_data<T>(0));
  });
}

void GridScatterKernel(DeviceCall& call) {
  if (call.output(0).num_elements() == 0) return;
  const GridPlan plan(call, call.output(0).shape());
  Dispatch(FloatTypes{}, call.input(0).dtype(), [&]<typename T>() {
    const TapList<T> list(call, plan.batch * plan.points, plan.taps(), plan.batch * plan.pixels);
    ForEach(call, list.grads,
            ListGridTapsBody<T>{plan, Divisor(plan.points), call.input_data<T>(1), list});
    SumListedTaps(call, list, 1);
  });
}

}  // namespace

void AddImageGpuKernels(PortableKernelSet& kernels) {
  kernels.Add("GridSampleGrad", GridScatterKernel);
  kernels.Add("ImageProjectiveTransformGrad", ScatterKernel);
  kernels.Add("ImageProjectiveTransformSlope", SampleKernel, {.host_scalars = InputBit(2)});
  kernels.Add("ImageProjectiveTransformV2", SampleKernel);
  kernels.Add("ImageProjectiveTransformV3", SampleKernel, {.host_scalars = InputBit(2)});
}

}  // namespace backtape::internal::BACKTAPE_BUILD
