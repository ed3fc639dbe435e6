// The poolings and their gradients. Threads take bands of the result's outermost spatial axis.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <tuple>

#include "absl/status/status.h"
#include "c/core/dtype_dispatch.h"
#include "c/kernels/cpu/cpu_backend.h"
#include "c/kernels/cpu/cpu_kernels.h"
#include "c/kernels/cpu/simd/simd_kernels.h"
#include "c/ops/plans/pooling_plan.h"

namespace backtape::internal {
namespace {

// Of the input. A gradient clears a band and then adds to it, so a band fits the first cache.
constexpr int64_t kBytesPerBand = 8 << 10;
constexpr int64_t kBytesPerChunk = 128 << 10;

template <typename T>
void Pool(const KernelCall& call, PoolingOp op) {
  const CpuBackend& backend = CpuBackend::Of(call);
  const auto& loops = std::get<PoolingLoops<T>>(backend.simd().pooling);
  const typename PoolingLoops<T>::Loop by_op[] = {loops.max, loops.max_grad, loops.max_grad_grad,
                                                  loops.average, loops.average_grad};
  const bool has_input = op != PoolingOp::kAverageGrad;
  const bool has_grad = op != PoolingOp::kMax && op != PoolingOp::kAverage;
  const bool spreads = op == PoolingOp::kMaxGrad || op == PoolingOp::kAverageGrad;
  const PoolingPlan plan = *PlanPooling(call, op);
  const auto& axes = plan.window.axes;
  size_t axis = 0;
  while (axis + 1 < kMaxWindowRank && axes[axis].input == 1 && axes[axis].output == 1) ++axis;
  const WindowAxis& along = axes[axis];

  // A step is what one output along that axis moves on by.
  const int64_t stride = std::min(along.input, along.stride);
  int64_t step_bytes = stride * plan.channels * static_cast<int64_t>(sizeof(T));
  for (size_t i = axis + 1; i < kMaxWindowRank; ++i) step_bytes *= axes[i].input;
  const int64_t length = spreads ? along.input : along.output;
  // Where windows overlap, both bands beside an edge visit those on it, so bands are longer.
  const int64_t least_steps =
      spreads ? 8 * std::min(length, (SpanOf(along) - 1) / along.stride) : 0;
  const int64_t steps =
      std::min(length, std::max({int64_t{1}, least_steps, kBytesPerBand / step_bytes}));
  const int64_t band = spreads ? std::min(steps, CountBlocks(length, stride)) * stride : steps;
  const int64_t bands = CountBlocks(length, band);

  const auto image_size = [](const AbstractTensorHandle& x) {
    return NumElements(Sizes(x.shape(), 1));
  };
  const size_t last = call.num_inputs() - 1;
  const int64_t input_size = image_size(call.input(0));
  const int64_t grad_size = image_size(call.input(last));
  const int64_t result_size = image_size(call.output(0));
  const int64_t chunk = std::max<int64_t>(1, kBytesPerChunk / step_bytes / steps);
  backend.pool().ForChunks(plan.window.batch * bands, chunk, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const int64_t image = i / bands;
      const int64_t first = i % bands * band;
      by_op[static_cast<size_t>(op)](
          {plan.window,
           plan.channels,
           plan.counts_padding,
           has_input ? call.input_data<T>(0) + image * input_size : nullptr,
           has_grad ? call.input_data<T>(last) + image * grad_size : nullptr,
           call.output_data<T>(0) + image * result_size,
           axis,
           {first, std::min(length, first + band)}});
    }
  });
}

Kernel PoolingKernel(PoolingOp op) {
  return [op](const KernelCall& call) {
    if (call.output(0).num_elements() > 0) {
      Dispatch(FloatTypes{}, call.output(0).dtype(), [&]<typename T>() { Pool<T>(call, op); });
    }
    return absl::OkStatus();
  };
}

}  // namespace

void AddPoolingCpuKernels(KernelSet& kernels) {
  using enum PoolingOp;
  kernels.Add("AdaptiveAvgPool", PoolingKernel(kAverage));
  kernels.Add("AdaptiveAvgPoolGrad", PoolingKernel(kAverageGrad));
  kernels.Add("AdaptiveMaxPool", PoolingKernel(kMax));
  kernels.Add("AdaptiveMaxPoolGrad", PoolingKernel(kMaxGrad));
  kernels.Add("AdaptiveMaxPoolGradGrad", PoolingKernel(kMaxGradGrad));
  kernels.Add("AvgPool", PoolingKernel(kAverage));
  kernels.Add("AvgPoolGrad", PoolingKernel(kAverageGrad));
  kernels.Add("MaxPool", PoolingKernel(kMax));
  kernels.Add("MaxPoolGrad", PoolingKernel(kMaxGrad));
  kernels.Add("MaxPoolGradGrad", PoolingKernel(kMaxGradGrad));
}

}  // namespace backtape::internal
