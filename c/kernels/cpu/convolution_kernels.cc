// Convolutions and their gradients, as products with the patches of a block of pixels at a time:
//
//   output = patches(input) filter
//   filter's gradient = patches(input)' output's gradient
//   input's gradient = patches(output's gradient) filter', once for each phase of the strides

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <tuple>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "c/core/dtype_dispatch.h"
#include "c/core/host_allocator.h"
#include "c/kernels/cpu/cpu_backend.h"
#include "c/kernels/cpu/cpu_kernels.h"
#include "c/kernels/cpu/patches.h"
#include "c/kernels/cpu/simd/simd_kernels.h"
#include "c/ops/plans/convolution_plan.h"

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

// Where a result's pixels are.
template <typename T>
struct Destination {
  T* data;
  int64_t image_stride, row_stride, column_stride;

  T* Start(const PixelBlock& block) const {
    return data + block.images.begin * image_stride + block.rows.begin * row_stride +
           block.columns.begin * column_stride;
  }
  Offsets Pixels(const PixelBlock& block) const {
    return GridOffsets({block.images.size(), image_stride}, {block.rows.size(), row_stride},
                       {block.columns.size(), column_stride});
  }
};

template <typename T>
Destination<T> DenseOutput(T* data, const SlidingWindow& window, int64_t channels) {
  const int64_t row_stride = window.columns.output * channels;
  return {data, window.rows.output * row_stride, row_stride, channels};
}

// The products for one placement of windows. No tensor is empty.
template <typename T>
class Convolver {
 public:
  Convolver(const CpuBackend& backend, const SlidingWindow& window, const ChannelGroups& groups)
      : pool_(backend.pool()),
        loops_(std::get<ConvolutionLoops<T>>(backend.simd().convolution)),
        window_(window),
        groups_(groups),
        channels_(groups.count * groups.width),
        widest_slice_(groups.per_column ? std::min<int64_t>(channels_, kBytesPerSlice / sizeof(T))
                                        : channels_),
        blocks_(window, PixelsPerBlock()) {}

  // `filter` is the right factor for the first group, and the next one's is `group_stride` further
  // on. With `per_column` it is that of all groups.
  void Convolve(const T* source, const StackedMatrix<T>& filter, int64_t group_stride,
                const Destination<T>& result) const {
    const bool is_narrow = !groups_.per_column && 2 * groups_.width <= loops_.lanes &&
                           groups_.depth % loops_.lanes == 0 && PatchSize() >= kLeastDotProduct;
    const auto multiply = is_narrow ? loops_.multiply_narrow : loops_.multiply;
    Share(blocks_.count(), [&](int64_t index, Interval slice) {
      const PixelBlock block = blocks_[index];
      const Patches<T> patches(source, window_, block, groups_, slice, /*by_pixel=*/false);
      const Offsets rows = result.Pixels(block);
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
                  .c = result.Start(block) + columns.begin,
                  .c_rows = rows.data(),
                  .accumulate = false});
      });
    });
  }

  // The blocks are summed in a number of parts that depends only on the shapes.
  void FilterGradient(const T* input, const T* grad, T* filter) const {
    const Offsets rows = GridOffsets({1, 0}, {1, 0}, {PatchSize(), channels_});
    const int64_t size = PatchSize() * channels_;
    const int64_t parts =
        std::min({blocks_.count(), kMostParts, 1 + kMostBytesOfParts / int64_t{sizeof(T)} / size});
    const Scratch<T> later_parts((parts - 1) * size);
    const Destination<const T> grads = DenseOutput(grad, window_, channels_);
    Share(parts, [&](int64_t part, Interval slice) {
      T* const sum = part == 0 ? filter : later_parts.data() + (part - 1) * size;
      for (int64_t index = part; index < blocks_.count(); index += parts) {
        const PixelBlock block = blocks_[index];
        const Patches<T> patches(input, window_, block, groups_, slice, /*by_pixel=*/true);
        ForEachProduct(patches, slice, [&](const T* a, int64_t /*group*/, Interval columns) {
          loops_.multiply({.m = std::ssize(rows),
                           .n = columns.size(),
                           .k = std::ssize(patches.pixels()),
                           .a = a,
                           .a_rows = patches.taps().data(),
                           .a_steps = patches.pixels().data(),
                           .per_column = groups_.per_column,
                           .b = {{grads.Start(block) + columns.begin, channels_, 1}},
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

 private:
  int64_t PatchSize() const { return window_.rows.taps * window_.columns.taps * groups_.depth; }

  int64_t PixelsPerBlock() const {
    const auto fresh = [](const WindowAxis& axis) {
      return static_cast<double>(std::min(axis.stride, axis.taps));
    };
    const int64_t source = groups_.depth * (groups_.per_column ? widest_slice_ : groups_.count);
    const double elements = fresh(window_.rows) * fresh(window_.columns) * source + widest_slice_;
    return static_cast<int64_t>(
        std::clamp(kBytesPerBlock / sizeof(T) / elements, kLeastPixels, kMostPixels));
  }

  // Calls `task` for each index below `count`, with each slice of the result's channels. Slices are
  // narrower where threads would otherwise idle, which changes no bits.
  void Share(int64_t count, absl::FunctionRef<void(int64_t, Interval)> task) const {
    const double work = static_cast<double>(NumElements(OutputShape(window_, channels_))) *
                        static_cast<double>(PatchSize() * sizeof(T)) * (groups_.per_column ? 4 : 1);
    const bool is_shared = pool_.num_threads() > 1 && work >= kLeastSharedWork;
    const int64_t wanted = std::max(CountBlocks(channels_, widest_slice_),
                                    is_shared ? CountBlocks(4 * pool_.num_threads(), count) : 1);
    const int64_t width =
        CountBlocks(CountBlocks(channels_, wanted), loops_.tile_columns) * loops_.tile_columns;
    const int64_t slices = CountBlocks(channels_, width);
    pool_.ForChunks(count * slices, is_shared ? 1 : count * slices,
                    [&](int64_t begin, int64_t end) {
                      for (int64_t i = begin; i < end; ++i) {
                        const int64_t first = i % slices * width;
                        task(i / slices, {first, std::min(channels_, first + width)});
                      }
                    });
  }

  // Calls `multiply(a, group, columns)` for each group's part of `slice`, or with `per_column` once
  // for all of it, as group 0.
  template <typename Multiply>
  void ForEachProduct(const Patches<T>& patches, Interval slice, Multiply multiply) const {
    const Interval giving = groups_.per_column ? Interval{0, 1} : groups_.Giving(slice);
    const int64_t width = groups_.per_column ? channels_ : groups_.width;
    for (int64_t group = giving.begin; group < giving.end; ++group) {
      multiply(patches.data() + (group - giving.begin) * groups_.depth, group,
               slice.Within({group * width, (group + 1) * width}));
    }
  }

  ThreadPool& pool_;
  const ConvolutionLoops<T>& loops_;
  SlidingWindow window_;
  ChannelGroups groups_;
  int64_t channels_;
  int64_t widest_slice_;
  PixelBlocks blocks_;
};

template <typename T>
void InputGradient(const CpuBackend& backend, const ConvolutionPlan& plan, const T* filter,
                   const T* grad, T* input) {
  const auto& [batch, rows, columns] = plan.window;
  const bool per_column = ForwardGroups(plan).per_column;
  const ChannelGroups groups = {plan.groups, plan.group_outputs, plan.group_inputs, per_column};
  const int64_t outputs = plan.groups * plan.group_outputs;
  const int64_t tap_size = plan.group_inputs * outputs;
  const int64_t pixel_size = plan.groups * plan.group_inputs;
  const int64_t row_size = columns.input * pixel_size;
  const int64_t row_phases = std::min(rows.stride, rows.input);
  const int64_t column_phases = std::min(columns.stride, columns.input);

  PooledVector<Phase> downs, acrosses;
  for (int64_t y = 0; y < row_phases; ++y) downs.push_back(PhaseOf(rows, y));
  for (int64_t x = 0; x < column_phases; ++x) acrosses.push_back(PhaseOf(columns, x));
  const auto is_unreached = [](const Phase& phase) { return phase.axis.taps == 0; };
  if (std::ranges::any_of(downs, is_unreached) || std::ranges::any_of(acrosses, is_unreached)) {
    std::fill_n(input, batch * rows.input * row_size, T{0});
  }

  for (int64_t y = 0; y < row_phases; ++y) {
    for (int64_t x = 0; x < column_phases; ++x) {
      const Phase& down = downs[y];
      const Phase& across = acrosses[x];
      if (is_unreached(down) || is_unreached(across)) continue;
      const Offsets taps =
          GridOffsets({1, 0}, {down.axis.taps, -down.tap_step * columns.taps * tap_size},
                      {across.axis.taps, -across.tap_step * tap_size});
      const T* last_tap = filter + (down.last_tap * columns.taps + across.last_tap) * tap_size;
      const StackedMatrix<T> transposed = {
          {last_tap, 1, per_column ? plan.group_outputs : outputs}, taps.data(), groups.depth};
      Convolver<T>(backend, {batch, down.axis, across.axis}, groups)
          .Convolve(grad, transposed, plan.group_outputs,
                    {input + y * row_size + x * pixel_size, rows.input * row_size,
                     row_phases * row_size, column_phases * pixel_size});
    }
  }
}

template <typename T>
void Compute(const KernelCall& call, ConvolutionPart part, bool depthwise) {
  const T* first = call.input_data<T>(0);
  const T* second = call.input_data<T>(1);
  T* result = call.output_data<T>(0);
  if (call.input(0).num_elements() == 0 || call.input(1).num_elements() == 0) {
    std::fill_n(result, call.output(0).num_elements(), T{0});
    return;
  }
  const CpuBackend& backend = CpuBackend::Of(call);
  const ConvolutionPlan plan = *PlanConvolution(call, part, depthwise);
  if (part == ConvolutionPart::kInput) return InputGradient(backend, plan, first, second, result);
  const Convolver<T> convolver(backend, plan.window, ForwardGroups(plan));
  if (part == ConvolutionPart::kFilter) return convolver.FilterGradient(first, second, result);
  const int64_t outputs = plan.groups * plan.group_outputs;
  convolver.Convolve(first, {{second, outputs, 1}}, plan.group_outputs,
                     DenseOutput(result, plan.window, outputs));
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
  kernels.Add("Conv2D", ConvolutionKernel(kOutput, false));
  kernels.Add("Conv2DBackpropFilter", ConvolutionKernel(kFilter, false));
  kernels.Add("Conv2DBackpropInput", ConvolutionKernel(kInput, false));
  kernels.Add("DepthwiseConv2dNative", ConvolutionKernel(kOutput, true));
  kernels.Add("DepthwiseConv2dNativeBackpropFilter", ConvolutionKernel(kFilter, true));
  kernels.Add("DepthwiseConv2dNativeBackpropInput", ConvolutionKernel(kInput, true));
}

}  // namespace backtape::internal
