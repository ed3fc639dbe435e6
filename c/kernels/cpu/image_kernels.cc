// The projective transform and its adjoint. Threads share out bands of rows of the result.

#include <algorithm>
#include <cstdint>
#include <tuple>

#include "absl/status/status.h"
#include "c/core/dtype_dispatch.h"
#include "c/kernels/cpu/cpu_backend.h"
#include "c/kernels/cpu/cpu_kernels.h"
#include "c/kernels/cpu/simd/simd_kernels.h"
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

}  // namespace

void AddImageCpuKernels(KernelSet& kernels) {
  kernels.Add("ImageProjectiveTransformGrad", ScatterKernel);
  kernels.Add("ImageProjectiveTransformSlope", SampleKernel);
  kernels.Add("ImageProjectiveTransformV2", SampleKernel);
  kernels.Add("ImageProjectiveTransformV3", SampleKernel);
}

}  // namespace backtape::internal
