// The projective transform and its adjoint, and the adjoint of grid sampling. Threads share out
// bands of the result.

#include <algorithm>
#include <cstdint>
#include <tuple>

#include "absl/status/status.h"
#include "c/core/dtype_dispatch.h"
#include "c/core/host_allocator.h"
#include "c/kernels/cpu/cpu_backend.h"
#include "c/kernels/cpu/cpu_kernels.h"
#include "c/kernels/cpu/simd/simd_kernels.h"
#include "c/kernels/math/grid_taps.h"
#include "c/kernels/math/wide_sum.h"
#include "c/kernels/plans/grid_plan.h"
#include "c/kernels/plans/image_plan.h"
#include "c/kernels/plans/strided_layout.h"

namespace backtape::internal {
namespace {

// The work that repays handing a chunk to a thread, and a pixel's beside that of its channels.
constexpr int64_t kChunkWork = int64_t{1} << 15;
constexpr int64_t kWorkPerPixel = 4;

int64_t ChunksPerImage(const ImageWarp& warp) {
  return CeilDivide(warp.output_pixels() * (warp.channels + kWorkPerPixel), kChunkWork);
}

// Calls `body(rows)` for up to `bands` bands of each image of the result, which is not empty.
template <typename Body>
void ForEachBand(const KernelCall& call, const ImageWarp& warp, int64_t bands, const Body& body) {
  const int64_t height = call.output(0).shape()[1];
  const int64_t band_height = CeilDivide(height, bands);
  bands = CeilDivide(height, band_height);
  const int64_t bands_per_chunk =
      std::max<int64_t>(1, kChunkWork / warp.output_pixels() / (warp.channels + kWorkPerPixel));
  CpuBackend::Of(call).pool().ForChunks(
      warp.batch * bands, bands_per_chunk, [&](int64_t begin, int64_t end) {
        for (int64_t i = begin; i < end; ++i) {
          const int64_t first = i % bands * band_height;
          body(ImageRows{i / bands, first, std::min(height, first + band_height)});
        }
      });
}

double FillValue(const KernelCall& call) {
  if (call.num_inputs() < 3) return 0;
  return Dispatch(FloatTypes{}, call.input(2).dtype(),
                  [&]<typename T>() { return static_cast<double>(*call.input_data<T>(2)); });
}

absl::Status SampleKernel(const KernelCall& call) {
  if (call.output(0).num_elements() == 0) return absl::OkStatus();
  const ImageWarp warp = ImageWarp::OfSampling(call);
  Dispatch(FloatTypes{}, call.input(0).dtype(), [&]<typename T>() {
    const auto sample = std::get<ImageLoops<T>>(CpuBackend::Of(call).simd().image).sample;
    const auto fill_value = static_cast<T>(FillValue(call));
    ForEachBand(call, warp, ChunksPerImage(warp), [&](ImageRows rows) {
      sample(warp, rows, call.input_data<T>(0), fill_value, call.output_data<T>(0));
    });
  });
  return absl::OkStatus();
}

absl::Status ScatterKernel(const KernelCall& call) {
  if (call.output(0).num_elements() == 0) return absl::OkStatus();
  const ImageWarp warp = ImageWarp::OfScattering(call);
  const CpuBackend& backend = CpuBackend::Of(call);
  // Each band looks through all of its image's gradient, so images are cut only for threads that
  // would be idle. The result does not depend on the cut.
  const int64_t bands =
      std::clamp<int64_t>(backend.pool().num_threads() / warp.batch, 1, ChunksPerImage(warp));
  Dispatch(FloatTypes{}, call.input(0).dtype(), [&]<typename T>() {
    const auto scatter = std::get<ImageLoops<T>>(backend.simd().image).scatter;
    ForEachBand(call, warp, bands, [&](ImageRows rows) {
      scatter(warp, rows, call.input_data<T>(0), call.output_data<T>(0));
    });
  });
  return absl::OkStatus();
}

template <int kCount, typename T>
[[gnu::always_inline]] inline void AddWeighted(T weight, const T* __restrict terms,
                                               WideSum<T>* __restrict sums) {
  BACKTAPE_UNROLL_TAPS(8)
  for (int lane = 0; lane < kCount; ++lane) sums[lane].Add(weight * terms[lane]);
}

// Makes the pixels from `begin` up to `end` of one image of the result.
template <typename T, bool kIsBilinear>
void ScatterGridBand(const KernelCall& call, const GridPlan plan, int64_t image, int64_t begin,
                     int64_t end) {
  const int64_t channels = plan.channels;
  const int64_t size = (end - begin) * channels;
  const Scratch<WideSum<T>> scratch(size);
  WideSum<T>* const band = scratch.data();
  std::fill_n(band, size, WideSum<T>{});
  const T* grads = call.input_data<T>(0);
  const T* grid = call.input_data<T>(1);
  for (int64_t point = image * plan.points; point < (image + 1) * plan.points; ++point) {
    const GridTaps<T, kIsBilinear> taps(plan, grid, point);
    const T* terms = grads + point * channels;
    const auto add = [&](int tap) {
      const T weight = taps.Weight(tap);
      const int64_t pixel = taps.Pixel(tap);
      if (weight == 0 || pixel < begin || pixel >= end) return;
      WideSum<T>* sums = band + (pixel - begin) * channels;
      int64_t i = 0;
      for (; i + 8 <= channels; i += 8) AddWeighted<8>(weight, terms + i, sums + i);
      for (; i + 3 <= channels; i += 3) AddWeighted<3>(weight, terms + i, sums + i);
      for (; i < channels; ++i) AddWeighted<1>(weight, terms + i, sums + i);
    };
    for (int tap = 0; tap < taps.count(); ++tap) add(tap);
  }
  T* result = call.output_data<T>(0) + (image * plan.pixels + begin) * channels;
  for (int64_t i = 0; i < size; ++i) result[i] = static_cast<T>(band[i].Total());
}

absl::Status GridScatterKernel(const KernelCall& call) {
  if (call.output(0).num_elements() == 0) return absl::OkStatus();
  const GridPlan plan(call, call.output(0).shape());
  const auto scatter = call.input(0).dtype() == DType::kFloat64 ? ScatterGridBand<double, false>
                       : plan.is_bilinear()                     ? ScatterGridBand<float, true>
                                                                : ScatterGridBand<float, false>;
  ThreadPool& pool = CpuBackend::Of(call).pool();
  const int64_t work = (plan.points * plan.taps() + plan.pixels) * plan.channels;
  // As for a transform, images are cut only for threads that would be idle.
  const int64_t band_size = CeilDivide(
      plan.pixels,
      std::clamp<int64_t>(pool.num_threads() / plan.batch, 1, CeilDivide(work, kChunkWork)));
  const int64_t bands = CeilDivide(plan.pixels, band_size);
  pool.ForChunks(plan.batch * bands, CeilDivide(kChunkWork, work), [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const int64_t first = i % bands * band_size;
      scatter(call, plan, i / bands, first, std::min(plan.pixels, first + band_size));
    }
  });
  return absl::OkStatus();
}

}  // namespace

void AddImageCpuKernels(KernelSet& kernels) {
  kernels.Add("GridSampleGrad", GridScatterKernel);
  kernels.Add("ImageProjectiveTransformGrad", ScatterKernel);
  kernels.Add("ImageProjectiveTransformSlope", SampleKernel);
  kernels.Add("ImageProjectiveTransformV2", SampleKernel);
  kernels.Add("ImageProjectiveTransformV3", SampleKernel);
}

}  // namespace backtape::internal
