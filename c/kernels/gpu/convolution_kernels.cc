// Convolutions and their gradients. Most are matrix products with the patches of a bounded number
// of pixels at a time. Narrow groups, which would make tiny products, are summed directly.
//
// The filter's gradient forms the patches again. Keeping them from the forward pass would take nine
// times the memory of a 3 by 3 layer's input. A filter with its outputs first is reordered.

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "c/kernels/gpu/convolution_geometry.h"
#include "c/kernels/gpu/gpu_families.h"
#include "c/kernels/gpu/pixel_grid.h"
#include "c/kernels/plans/strided_layout.h"
#include "c/kernels/plans/window_ranges.h"
#include "c/kernels/portable/drivers.h"
#include "c/kernels/portable/reduce.h"
#include "c/kernels/portable/words.h"
#include "c/ops/plans/convolution_plan.h"

namespace backtape::internal::BACKTAPE_BUILD {
namespace {

// Of the patches of one chunk, unless one pixel's are larger.
constexpr int64_t kMostPatchElements = 1 << 24;
// Inputs times outputs of a group that is summed directly.
constexpr int64_t kMostDirectProducts = 16;

template <typename T>
struct DirectOutputBody {
  ConvolutionGeometry g;
  const T* input;
  const T* filter;
  T* output;

  BACKTAPE_HOST_DEVICE void operator()(int64_t i) const {
    const Divisor::Result element = g.outputs.Divide(i);
    const Pixel pixel = g.output_grid.At(element.quotient);
    const int64_t depth = g.group_inputs.value();
    const int64_t first_channel = g.group_outputs.Divide(element.remainder).quotient * depth;
    T sum = 0;
    for (int64_t tap = 0; tap < g.taps; ++tap) {
      const int64_t under = g.Under(pixel, g.tap_grid.At(tap));
      for (int64_t c = 0; c < depth; ++c) {
        const T x = under < 0 ? T{0} : input[under * g.inputs.value() + first_channel + c];
        sum += x * filter[(tap * depth + c) * g.outputs.value() + element.remainder];
      }
    }
    output[i] = sum;
  }
};

template <typename T>
struct DirectInputBody {
  struct Sum {
    const T* filter;
    const T* grad;
    int64_t width, tap_size, outputs;
    T total;

    BACKTAPE_HOST_DEVICE void operator()(int64_t pixel, int64_t tap) {
      for (int64_t c = 0; c < width; ++c) {
        total += grad[pixel * outputs + c] * filter[tap * tap_size + c];
      }
    }
  };

  ConvolutionGeometry g;
  const T* filter;
  const T* grad;
  T* input;

  BACKTAPE_HOST_DEVICE void operator()(int64_t i) const {
    const Divisor::Result element = g.inputs.Divide(i);
    const Divisor::Result channel = g.group_inputs.Divide(element.remainder);
    const int64_t outputs = g.outputs.value();
    const int64_t first = channel.quotient * g.group_outputs.value();
    Sum sum{filter + channel.remainder * outputs + first,
            grad + first,
            g.group_outputs.value(),
            g.group_inputs.value() * outputs,
            outputs,
            0};
    g.ForEachReader(g.input_grid.At(element.quotient), sum);
    input[i] = sum.total;
  }
};

// Sums [output pixel, element of the filter] over the pixels.
template <typename T>
struct DirectFilterFold {
  using Accumulator = double;

  ConvolutionGeometry g;
  int64_t filter_size;
  const T* input;
  const T* grad;
  T* filter;

  BACKTAPE_HOST_DEVICE double Identity() const { return 0; }
  BACKTAPE_HOST_DEVICE double Load(int64_t offset, int64_t pixel) const {
    const Divisor::Result element = g.outputs.Divide(offset - pixel * filter_size);
    const Divisor::Result tap = g.group_inputs.Divide(element.quotient);
    const int64_t group = g.group_outputs.Divide(element.remainder).quotient;
    const int64_t under = g.Under(g.output_grid.At(pixel), g.tap_grid.At(tap.quotient));
    const int64_t channel = group * g.group_inputs.value() + tap.remainder;
    const T x = under < 0 ? T{0} : input[under * g.inputs.value() + channel];
    return x * grad[pixel * g.outputs.value() + element.remainder];
  }
  BACKTAPE_HOST_DEVICE double Combine(double a, double b) const { return a + b; }
  BACKTAPE_HOST_DEVICE void Store(int64_t offset, double total) const {
    filter[offset] = static_cast<T>(total);
  }
};

// A thread fills one column of the patches, for a strip of pixels. It divides once to find its tap
// and its first pixel, and counts on from there. `g` counts the channels in words.
template <typename Word>
struct GatherPatchesBody {
  static constexpr int kStripPixels = 8;

  ConvolutionGeometry g;
  Interval pixels;
  const Word* input;
  Word* patches;

  BACKTAPE_HOST_DEVICE void operator()(int64_t i) const {
    const auto [strip, column] = g.patch.Divide(i);
    const Divisor::Result channel = g.group_inputs.Divide(column);
    // In a patch, each group is one image of the taps' grid.
    const Pixel tap = g.tap_grid.At(channel.quotient);
    const Word* from = input + tap.image * g.group_inputs.value() + channel.remainder;
    const int64_t first = strip * kStripPixels;
    const int count = LanesAt(first, pixels.end - pixels.begin, kStripPixels);
    Pixel pixel = g.output_grid.At(pixels.begin + first);
    // The loads come first, so that they are all in flight at once.
    Word words[kStripPixels] = {};
    for (int k = 0; k < kStripPixels; ++k, pixel = g.output_grid.After(pixel)) {
      const int64_t under = g.Under(pixel, tap);
      if (k < count && under >= 0) words[k] = from[under * g.inputs.value()];
    }
    for (int k = 0; k < kStripPixels; ++k) {
      if (k < count) patches[(first + k) * g.patch.value() + column] = words[k];
    }
  }
};

// The adjoint of that, for `lanes` channels at a time. Each element of the input collects its own
// terms, so no two threads meet.
template <typename T>
struct SumPatchesBody {
  struct Sum {
    const T* patches;
    Interval pixels;
    int64_t patch, depth;
    int lanes;
    Pack<T> total;

    BACKTAPE_HOST_DEVICE void operator()(int64_t pixel, int64_t tap) {
      if (pixel < pixels.begin || pixel >= pixels.end) return;
      const Pack<T> terms = LoadPack(patches + (pixel - pixels.begin) * patch + tap * depth, lanes);
      for (int k = 0; k < kPackSize; ++k) total.lanes[k] += terms.lanes[k];
    }
  };

  ConvolutionGeometry g;
  Interval pixels;
  int64_t first_element;
  int lanes;
  const T* patches;
  T* input;

  BACKTAPE_HOST_DEVICE void operator()(int64_t index) const {
    const int64_t i = first_element + index * lanes;
    const Divisor::Result element = g.inputs.Divide(i);
    const Divisor::Result channel = g.group_inputs.Divide(element.remainder);
    const Pixel pixel = g.input_grid.At(element.quotient);
    const int64_t depth = g.group_inputs.value();
    const bool is_begun = g.output_grid.NumberOf({pixel.image, 0, 0, 0}) < pixels.begin;
    Sum sum{patches + channel.quotient * g.taps * depth + channel.remainder,
            pixels,
            g.patch.value(),
            depth,
            lanes,
            is_begun ? LoadPack(input + i, lanes) : Pack<T>{}};
    g.ForEachReader(pixel, sum);
    StorePack(sum.total, lanes, input + i);
  }
};

// Forms the patches of `pixels`, moving as many channels at once as their alignment allows.
template <typename T>
void GatherPatches(DeviceCall& call, ConvolutionPlan plan, Interval pixels, const T* input,
                   T* patches) {
  const size_t group_bytes = plan.group_inputs * sizeof(T);
  const size_t word_bytes = WidestWord(group_bytes, input, patches);
  plan.group_inputs = static_cast<int64_t>(group_bytes / word_bytes);
  const ConvolutionGeometry g(plan);
  DispatchWord(word_bytes, [&]<typename Word>() {
    if constexpr (sizeof(Word) >= sizeof(float)) {
      using Body = GatherPatchesBody<Word>;
      ForEach(
          call, CeilDivide(pixels.size(), Body::kStripPixels) * g.patch.value(),
          Body{g, pixels, reinterpret_cast<const Word*>(input), reinterpret_cast<Word*>(patches)});
    }
  });
}

// Whether the images are their own patches.
bool IsPointwise(const WindowAxis& axis) {
  return axis.taps == 1 && axis.stride == 1 && axis.input == axis.output;
}

// `first` and `second` are the inputs of the op that gives `part`.
template <typename T>
void ByProducts(DeviceCall& call, ConvolutionPart part, const ConvolutionPlan& plan, const T* first,
                const T* second, T* result) {
  const ConvolutionGeometry g(plan);
  const int64_t patch = g.patch.value();
  const int64_t depth = patch / plan.groups;
  const int64_t width = plan.group_outputs;
  const int64_t outputs = g.outputs.value();
  const int64_t image_pixels = ProductOf(plan.window, &WindowAxis::output);
  const int64_t image_size = ProductOf(plan.window, &WindowAxis::input) * plan.inputs();
  const int64_t pixels = plan.window.batch * image_pixels;
  const bool is_pointwise = IsPointwise(g.planes) && IsPointwise(g.rows) && IsPointwise(g.columns);
  // Chunks are of even size, since a short last one would leave most of the device idle.
  const int64_t most_pixels = std::max<int64_t>(kMostPatchElements / patch, 1);
  const int64_t chunk = is_pointwise ? pixels : CeilDivide(pixels, CeilDivide(pixels, most_pixels));
  T* const buffer = is_pointwise ? nullptr : call.Temporary<T>(chunk * patch);
  const DType dtype = DTypeOf<T>();

  for (int64_t begin = 0; begin < pixels && call.ok(); begin += chunk) {
    const int64_t count = std::min(chunk, pixels - begin);
    if (part == ConvolutionPart::kInput) {
      call.Gemm({.dtype = dtype,
                 .m = count,
                 .n = depth,
                 .k = width,
                 .a = {second + begin * outputs, outputs, width},
                 .b = {first, outputs, width, MatrixOp::kTranspose},
                 .c = {is_pointwise ? result : buffer, patch, depth},
                 .batch = plan.groups});
      if (is_pointwise) continue;
      const int64_t first_image = begin / image_pixels;
      const int64_t images = CeilDivide(begin + count, image_pixels) - first_image;
      const int lanes = plan.group_inputs % kPackSize == 0 ? kPackSize : 1;
      ForEach(call, images * image_size / lanes,
              SumPatchesBody<T>{
                  g, {begin, begin + count}, first_image * image_size, lanes, buffer, result});
      continue;
    }
    if (!is_pointwise) GatherPatches(call, plan, {begin, begin + count}, first, buffer);
    const T* patches = is_pointwise ? first : buffer;
    if (part == ConvolutionPart::kOutput) {
      call.Gemm({.dtype = dtype,
                 .m = count,
                 .n = width,
                 .k = depth,
                 .a = {patches, patch, depth},
                 .b = {second, outputs, width},
                 .c = {result + begin * outputs, outputs, width},
                 .batch = plan.groups});
    } else {
      call.Gemm({.dtype = dtype,
                 .m = depth,
                 .n = width,
                 .k = count,
                 .a = {patches, patch, depth, MatrixOp::kTranspose},
                 .b = {second + begin * outputs, outputs, width},
                 .c = {result, outputs, width},
                 .batch = plan.groups,
                 .accumulate = begin > 0});
    }
  }
}

// Likewise, for a filter that has its taps first, whatever the plan says.
template <typename T>
void WithTapsFirst(DeviceCall& call, ConvolutionPart part, const ConvolutionPlan& plan,
                   const T* first, const T* second, T* result) {
  const bool is_narrow =
      plan.group_inputs == 1 || plan.group_inputs * plan.group_outputs <= kMostDirectProducts;
  if (plan.groups == 1 || !is_narrow) return ByProducts(call, part, plan, first, second, result);
  const ConvolutionGeometry g(plan);
  const int64_t size = call.output(0).num_elements();
  if (part == ConvolutionPart::kOutput) {
    ForEach(call, size, DirectOutputBody<T>{g, first, second, result});
  } else if (part == ConvolutionPart::kInput) {
    ForEach(call, size, DirectInputBody<T>{g, first, second, result});
  } else {
    ReduceAxis(call, {1, call.input(1).num_elements() / g.outputs.value(), size},
               DirectFilterFold<T>{g, size, first, second, result});
  }
}

// Turns a filter of [inner, middle, outer] into one of [outer, middle, inner].
template <typename T>
struct ReverseFilterAxesBody {
  int64_t outer;
  Divisor middle, inner;
  const T* from;
  T* to;

  BACKTAPE_HOST_DEVICE void operator()(int64_t i) const {
    const Divisor::Result last = inner.Divide(i);
    const Divisor::Result first = middle.Divide(last.quotient);
    to[i] = from[(last.remainder * middle.value() + first.remainder) * outer + first.quotient];
  }
};

template <typename T>
void Compute(DeviceCall& call, ConvolutionPart part, bool depthwise) {
  const T* first = call.input_data<T>(0);
  const T* second = call.input_data<T>(1);
  T* result = call.output_data<T>(0);
  const int64_t size = call.output(0).num_elements();
  if (size == 0 || call.input(0).num_elements() == 0 || call.input(1).num_elements() == 0) {
    return ForEach(call, size, FillBody<T>{result, 0});
  }
  const ConvolutionPlan plan = *PlanConvolution(call, part, depthwise);
  if (!plan.outputs_first) return WithTapsFirst(call, part, plan, first, second, result);

  using Reverse = ReverseFilterAxesBody<T>;
  const Divisor inputs(plan.group_inputs);
  const int64_t filter_size = plan.taps() * plan.group_inputs * plan.outputs();
  T* const taps_first = call.Temporary<T>(filter_size);
  if (!call.ok()) return;
  if (part == ConvolutionPart::kFilter) {
    WithTapsFirst(call, part, plan, first, second, taps_first);
    return ForEach(call, filter_size,
                   Reverse{plan.outputs(), inputs, Divisor(plan.taps()), taps_first, result});
  }
  const T*& filter = part == ConvolutionPart::kInput ? first : second;
  ForEach(call, filter_size,
          Reverse{plan.taps(), inputs, Divisor(plan.outputs()), filter, taps_first});
  filter = taps_first;
  WithTapsFirst(call, part, plan, first, second, result);
}

template <ConvolutionPart kPart, bool kDepthwise>
void ConvolutionKernel(DeviceCall& call) {
  Dispatch(FloatTypes{}, call.output(0).dtype(),
           [&]<typename T>() { Compute<T>(call, kPart, kDepthwise); });
}

}  // namespace

void AddConvolutionGpuKernels(PortableKernelSet& kernels) {
  using Part = ConvolutionPart;
  kernels.Add("Conv1D", ConvolutionKernel<Part::kOutput, false>);
  kernels.Add("Conv1DBackpropFilter", ConvolutionKernel<Part::kFilter, false>);
  kernels.Add("Conv1DBackpropInput", ConvolutionKernel<Part::kInput, false>);
  kernels.Add("Conv2D", ConvolutionKernel<Part::kOutput, false>);
  kernels.Add("Conv2DBackpropFilter", ConvolutionKernel<Part::kFilter, false>);
  kernels.Add("Conv2DBackpropInput", ConvolutionKernel<Part::kInput, false>);
  kernels.Add("Conv3D", ConvolutionKernel<Part::kOutput, false>);
  kernels.Add("Conv3DBackpropFilter", ConvolutionKernel<Part::kFilter, false>);
  kernels.Add("Conv3DBackpropInput", ConvolutionKernel<Part::kInput, false>);
  kernels.Add("DepthwiseConv2dNative", ConvolutionKernel<Part::kOutput, true>);
  kernels.Add("DepthwiseConv2dNativeBackpropFilter", ConvolutionKernel<Part::kFilter, true>);
  kernels.Add("DepthwiseConv2dNativeBackpropInput", ConvolutionKernel<Part::kInput, true>);
}

}  // namespace backtape::internal::BACKTAPE_BUILD
