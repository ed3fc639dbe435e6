// Convolutions and their gradients, as products with the patches of a block of pixels at a time:
//
//   output = patches(input) filter
//   filter's gradient = patches(input)' output's gradient
//   input's gradient = patches(output's gradient) filter', once for each phase of the strides
//
// A filter with its outputs first is the transpose of the right factor for patches whose taps are
// within their channels. The output's product packs it from there, with no pass of its own. Each
// gradient transposes one matrix of the filter's size.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <numeric>

#include "absl/status/status.h"
#include "c/core/dtype_dispatch.h"
#include "c/core/host_allocator.h"
#include "c/kernels/cpu/convolver.h"
#include "c/kernels/cpu/cpu_backend.h"
#include "c/kernels/cpu/cpu_kernels.h"
#include "c/kernels/cpu/patches.h"
#include "c/kernels/cpu/simd/simd_kernels.h"
#include "c/ops/plans/convolution_plan.h"

namespace backtape::internal {
namespace {

ChannelGroups ForwardGroups(const ConvolutionPlan& plan) {
  return {plan.groups, plan.group_inputs, plan.group_outputs,
          plan.groups > 1 && plan.group_inputs == 1};
}

// The inputs along one axis that are `stride` apart, from some first one. The same taps reach each
// of them, so their gradient is a plain convolution of the output's with those taps, last first.
struct Phase {
  WindowAxis axis;
  int64_t last_tap, tap_step;
};

Phase PhaseOf(const WindowAxis& forward, int64_t first_input) {
  const int64_t common = std::gcd(forward.stride, forward.dilation);
  Phase phase = {.axis = {.input = forward.output,
                          .output = CountBlocks(forward.input - first_input, forward.stride),
                          .taps = 0,
                          .stride = 1,
                          .dilation = forward.dilation / common},
                 .tap_step = forward.stride / common};
  for (int64_t tap = forward.taps - 1; tap >= 0 && tap >= forward.taps - phase.tap_step; --tap) {
    const int64_t reach = tap * forward.dilation - forward.padding - first_input;
    if (reach % forward.stride != 0) continue;
    phase.last_tap = tap;
    phase.axis.taps = tap / phase.tap_step + 1;
    phase.axis.padding = reach / forward.stride;
    break;
  }
  if (phase.axis.taps <= 1) phase.tap_step = 0;
  return phase;
}

// Writes the transpose of a matrix of `rows` by `columns`.
template <typename T>
void TransposeFilter(const CpuBackend& backend, const T* from, int64_t rows, int64_t columns,
                     T* to) {
  constexpr int64_t kSide = 64;
  constexpr int64_t kTilesPerChunk = 16;
  constexpr int64_t kSize = sizeof(T);
  const TransposeLoop transpose = backend.simd().transpose.ForElementSize(kSize);
  const int64_t width = std::min(columns, kSide);
  const int64_t height = kSide * (kSide / width);
  const int64_t down = CountBlocks(rows, height);
  backend.pool().ForChunks(
      down * CountBlocks(columns, width), kTilesPerChunk, [&](int64_t begin, int64_t end) {
        for (int64_t tile = begin; tile < end; ++tile) {
          const int64_t i = tile % down * height;
          const int64_t j = tile / down * width;
          transpose(reinterpret_cast<const std::byte*>(from + i * columns + j), columns * kSize,
                    std::min(width, columns - j), std::min(height, rows - i),
                    reinterpret_cast<std::byte*>(to + j * rows + i), rows * kSize);
        }
      });
}

template <typename T>
void ConvolveInput(const CpuBackend& backend, const ConvolutionPlan& plan, const T* input,
                   const T* filter, T* output) {
  const Convolver<T> convolver(backend, plan.window, ForwardGroups(plan));
  const auto convolve = [&](const StackedMatrix<T>& factor, PatchOrder order, int64_t per_output) {
    convolver.Convolve(input, factor, order, plan.group_outputs * per_output, output,
                       PixelStrides::Dense(plan.window, &WindowAxis::output, plan.outputs()));
  };
  if (!plan.outputs_first) {
    return convolve({{filter, plan.outputs(), 1}}, PatchOrder::kChannelsWithinTaps, 1);
  }
  const int64_t patch = plan.taps() * plan.group_inputs;
  if (!convolver.IsNarrow()) {
    return convolve({{filter, 1, patch}}, PatchOrder::kTapsWithinChannels, patch);
  }
  const Offsets taps = GridOffsets({{plan.taps(), 1}});
  convolve({{filter, plan.taps(), patch}, taps.data(), plan.group_inputs},
           PatchOrder::kChannelsWithinTaps, patch);
}

template <typename T>
void GradientByFilter(const CpuBackend& backend, const ConvolutionPlan& plan, const T* input,
                      const T* grad, T* filter) {
  const Convolver<T> convolver(backend, plan.window, ForwardGroups(plan));
  if (!plan.outputs_first) {
    return convolver.FilterGradient(input, grad, PatchOrder::kChannelsWithinTaps, filter);
  }
  const int64_t patch = plan.taps() * plan.group_inputs;
  const Scratch<T> transposed(patch * plan.outputs());
  convolver.FilterGradient(input, grad, PatchOrder::kTapsWithinChannels, transposed.data());
  TransposeFilter(backend, transposed.data(), patch, plan.outputs(), filter);
}

// `filter` has a matrix for each tap, which is [outputs, group_inputs] if the plan has the outputs
// first, and otherwise [group_inputs, outputs].
template <typename T>
void ConvolvePhases(const CpuBackend& backend, const ConvolutionPlan& plan, const T* filter,
                    const T* grad, T* input) {
  const bool per_column = ForwardGroups(plan).per_column;
  const ChannelGroups groups = {plan.groups, plan.group_outputs, plan.group_inputs, per_column};
  const bool has_input_rows = plan.outputs_first && !per_column;
  const int64_t output_stride = has_input_rows ? plan.group_inputs : 1;
  const int64_t input_stride = has_input_rows ? 1
                               : per_column   ? plan.group_outputs
                                              : plan.outputs();
  const PixelStrides tap =
      PixelStrides::Dense(plan.window, &WindowAxis::taps, plan.group_inputs * plan.outputs());
  const PixelStrides pixel = PixelStrides::Dense(plan.window, &WindowAxis::input, plan.inputs());

  PooledVector<Phase> phases[kMaxWindowRank];
  bool reaches_all = true;
  for (size_t i = 0; i < kMaxWindowRank; ++i) {
    const WindowAxis& axis = plan.window.axes[i];
    for (int64_t first = 0; first < std::min(axis.stride, axis.input); ++first) {
      phases[i].push_back(PhaseOf(axis, first));
      reaches_all = reaches_all && phases[i].back().axis.taps > 0;
    }
  }
  if (!reaches_all) std::fill_n(input, plan.window.batch * pixel.image, T{0});

  const PixelStrides phase_pixel = {pixel.image, std::ssize(phases[0]) * pixel.plane,
                                    std::ssize(phases[1]) * pixel.row,
                                    std::ssize(phases[2]) * pixel.column};
  const auto convolve = [&](const Phase& deep, const Phase& down, const Phase& across, T* first) {
    if (deep.axis.taps == 0 || down.axis.taps == 0 || across.axis.taps == 0) return;
    const Offsets taps = GridOffsets({{deep.axis.taps, -deep.tap_step * tap.plane},
                                      {down.axis.taps, -down.tap_step * tap.row},
                                      {across.axis.taps, -across.tap_step * tap.column}});
    const T* last_tap =
        filter + deep.last_tap * tap.plane + down.last_tap * tap.row + across.last_tap * tap.column;
    const SlidingWindow window = {.batch = plan.window.batch,
                                  .axes = {deep.axis, down.axis, across.axis}};
    Convolver<T>(backend, window, groups)
        .Convolve(grad, {{last_tap, output_stride, input_stride}, taps.data(), groups.depth},
                  PatchOrder::kChannelsWithinTaps, plan.group_outputs * output_stride, first,
                  phase_pixel);
  };
  for (int64_t z = 0; z < std::ssize(phases[0]); ++z) {
    for (int64_t y = 0; y < std::ssize(phases[1]); ++y) {
      for (int64_t x = 0; x < std::ssize(phases[2]); ++x) {
        convolve(phases[0][z], phases[1][y], phases[2][x],
                 input + z * pixel.plane + y * pixel.row + x * pixel.column);
      }
    }
  }
}

template <typename T>
void GradientByInput(const CpuBackend& backend, const ConvolutionPlan& plan, const T* filter,
                     const T* grad, T* input) {
  if (!plan.outputs_first || plan.taps() == 1) {
    return ConvolvePhases(backend, plan, filter, grad, input);
  }
  const int64_t tap_size = plan.outputs() * plan.group_inputs;
  const Scratch<T> by_tap(plan.taps() * tap_size);
  TransposeFilter(backend, filter, tap_size, plan.taps(), by_tap.data());
  ConvolvePhases(backend, plan, by_tap.data(), grad, input);
}

template <typename T>
void Compute(const KernelCall& call, ConvolutionPart part, bool depthwise) {
  T* result = call.output_data<T>(0);
  if (call.input(0).num_elements() == 0 || call.input(1).num_elements() == 0) {
    std::fill_n(result, call.output(0).num_elements(), T{0});
    return;
  }
  const auto compute = part == ConvolutionPart::kOutput  ? ConvolveInput<T>
                       : part == ConvolutionPart::kInput ? GradientByInput<T>
                                                         : GradientByFilter<T>;
  compute(CpuBackend::Of(call), *PlanConvolution(call, part, depthwise), call.input_data<T>(0),
          call.input_data<T>(1), result);
}

Kernel ConvolutionKernel(ConvolutionPart part, bool depthwise) {
  return [=](const KernelCall& call) {
    if (call.output(0).num_elements() > 0) {
      Dispatch(FloatTypes{}, call.output(0).dtype(),
               [&]<typename T>() { Compute<T>(call, part, depthwise); });
    }
    return absl::OkStatus();
  };
}

}  // namespace

void AddConvolutionCpuKernels(KernelSet& kernels) {
  using enum ConvolutionPart;
  kernels.Add("Conv1D", ConvolutionKernel(kOutput, false));
  kernels.Add("Conv1DBackpropFilter", ConvolutionKernel(kFilter, false));
  kernels.Add("Conv1DBackpropInput", ConvolutionKernel(kInput, false));
  kernels.Add("Conv2D", ConvolutionKernel(kOutput, false));
  kernels.Add("Conv2DBackpropFilter", ConvolutionKernel(kFilter, false));
  kernels.Add("Conv2DBackpropInput", ConvolutionKernel(kInput, false));
  kernels.Add("Conv3D", ConvolutionKernel(kOutput, false));
  kernels.Add("Conv3DBackpropFilter", ConvolutionKernel(kFilter, false));
  kernels.Add("Conv3DBackpropInput", ConvolutionKernel(kInput, false));
  kernels.Add("DepthwiseConv2dNative", ConvolutionKernel(kOutput, true));
  kernels.Add("DepthwiseConv2dNativeBackpropFilter", ConvolutionKernel(kFilter, true));
  kernels.Add("DepthwiseConv2dNativeBackpropInput", ConvolutionKernel(kInput, true));
}

}  // namespace backtape::internal
