// The poolings and their gradients. A thread makes one element of the result, so a gradient
// collects from the windows over that element, in their order.

#include <cstddef>
#include <cstdint>

#include "c/kernels/gpu/gpu_families.h"
#include "c/kernels/gpu/pixel_grid.h"
#include "c/kernels/math/math.h"
#include "c/kernels/math/reducers.h"
#include "c/kernels/math/wide_sum.h"
#include "c/kernels/plans/strided_layout.h"
#include "c/kernels/plans/window_ranges.h"
#include "c/kernels/portable/drivers.h"
#include "c/ops/plans/pooling_plan.h"

namespace backtape::internal::BACKTAPE_BUILD {
namespace {

struct Windows {
  explicit Windows(const PoolingPlan& plan)
      : planes(plan.window.axes[0]),
        rows(plan.window.axes[1]),
        columns(plan.window.axes[2]),
        input_grid(plan.window, &WindowAxis::input),
        output_grid(plan.window, &WindowAxis::output),
        channels(plan.channels),
        counts_padding(plan.counts_padding) {}

  // Calls `visit(offset)` for each input in the window of element `i` of the output, in order.
  template <typename Visit>
  BACKTAPE_HOST_DEVICE void ForEachUnder(int64_t i, Visit& visit) const {
    const Divisor::Result element = channels.Divide(i);
    const Pixel output = output_grid.At(element.quotient);
    const WindowTaps deep = InputsOf(planes, output.z);
    const WindowTaps down = InputsOf(rows, output.y);
    const WindowTaps across = InputsOf(columns, output.x);
    for (int64_t z = 0; z < deep.count; ++z) {
      for (int64_t y = 0; y < down.count; ++y) {
        const int64_t row = input_grid.NumberOf({output.image, deep.first + z * planes.dilation,
                                                 down.first + y * rows.dilation, across.first});
        for (int64_t x = 0; x < across.count; ++x) {
          visit((row + x * columns.dilation) * channels.value() + element.remainder);
        }
      }
    }
  }

  // Calls `visit(offset, pixel)` for each output whose window holds element `i` of the input.
  template <typename Visit>
  BACKTAPE_HOST_DEVICE void ForEachOver(int64_t i, Visit& visit) const {
    const Divisor::Result element = channels.Divide(i);
    const Pixel input = input_grid.At(element.quotient);
    const Interval deep = Over(planes, input.z);
    const Interval down = Over(rows, input.y);
    const Interval across = Over(columns, input.x);
    for (int64_t z = deep.begin; z < deep.end; ++z) {
      if (StepsOver(planes, z, input.z)) continue;
      for (int64_t y = down.begin; y < down.end; ++y) {
        if (StepsOver(rows, y, input.y)) continue;
        for (int64_t x = across.begin; x < across.end; ++x) {
          if (StepsOver(columns, x, input.x)) continue;
          const Pixel output = {input.image, z, y, x};
          visit(output_grid.NumberOf(output) * channels.value() + element.remainder, output);
        }
      }
    }
  }

  // Spares an axis that the tensors lack its divisions.
  BACKTAPE_HOST_DEVICE static Interval Over(const WindowAxis& axis, int64_t input) {
    return axis.input == 1 ? Interval{0, axis.output} : OutputsOf(axis, {input, input + 1});
  }

  // What an average divides its sum by.
  BACKTAPE_HOST_DEVICE double DivisorOf(Pixel output) const {
    return Counted(planes, output.z) * Counted(rows, output.y) * Counted(columns, output.x);
  }
  BACKTAPE_HOST_DEVICE double Counted(const WindowAxis& axis, int64_t output) const {
    return static_cast<double>(counts_padding ? CountPaddedTaps(axis, output)
                                              : InputsOf(axis, output).count);
  }

  WindowAxis planes, rows, columns;
  PixelGrid input_grid, output_grid;
  Divisor channels;
  bool counts_padding;
};

template <typename T>
struct MaxFinder {
  const T* input;
  int64_t place;
  T greatest;

  BACKTAPE_HOST_DEVICE void operator()(int64_t offset) {
    const T value = input[offset];
    // NOLINTNEXTLINE(misc-redundant-expression): NaN.
    if (place < 0 || (greatest == greatest && !(value <= greatest))) {
      place = offset;
      greatest = value;
    }
  }
};

// The offset of the first NaN, or else the first maximum, in the window of output `i`.
template <typename T>
BACKTAPE_HOST_DEVICE int64_t PlaceOfMax(const T* input, const Windows& windows, int64_t i) {
  MaxFinder<T> finder{input, -1, 0};
  windows.ForEachUnder(i, finder);
  return finder.place;
}

template <typename T>
struct ReadAtMaxBody {
  Windows windows;
  const T* input;
  const T* values;
  T* result;

  BACKTAPE_HOST_DEVICE void operator()(int64_t i) const {
    result[i] = values[PlaceOfMax(input, windows, i)];
  }
};

template <typename T>
struct FindMaxBody {
  Windows windows;
  const T* input;
  int64_t* places;

  BACKTAPE_HOST_DEVICE void operator()(int64_t i) const {
    places[i] = PlaceOfMax(input, windows, i);
  }
};

template <typename T>
struct MaxGradBody {
  struct Sum {
    const int64_t* places;
    const T* grad;
    int64_t input;
    WideSum<T> terms;

    BACKTAPE_HOST_DEVICE void operator()(int64_t offset, Pixel /*output*/) {
      if (places[offset] == input) terms.Add(grad[offset]);
    }
  };

  Windows windows;
  const int64_t* places;
  const T* grad;
  T* result;

  BACKTAPE_HOST_DEVICE void operator()(int64_t i) const {
    Sum sum{places, grad, i, {}};
    windows.ForEachOver(i, sum);
    result[i] = static_cast<T>(sum.terms.Total());
  }
};

template <typename T>
struct AverageBody {
  struct Sum {
    const T* input;
    double scale;
    WideSum<T> terms;

    BACKTAPE_HOST_DEVICE void operator()(int64_t offset) { terms.Add(input[offset] * scale); }
  };

  Windows windows;
  const T* input;
  T* result;

  BACKTAPE_HOST_DEVICE void operator()(int64_t i) const {
    const double average = ScaledAverage(i, 1);
    // A sum of doubles can overflow where their average fits.
    const bool fits = math::Abs(average) <= math::kHighest<double>;
    result[i] = static_cast<T>(fits ? average : ScaledAverage(i, ScaledSumReducer::kScale));
  }

  // Sums the window's elements times `scale`.
  BACKTAPE_HOST_DEVICE double ScaledAverage(int64_t i, double scale) const {
    Sum sum{input, scale, {}};
    windows.ForEachUnder(i, sum);
    const Pixel output = windows.output_grid.At(windows.channels.Divide(i).quotient);
    return sum.terms.Total() / (windows.DivisorOf(output) * scale);
  }
};

template <typename T>
struct AverageGradBody {
  struct Sum {
    const Windows& windows;
    const T* grad;
    WideSum<T> terms;

    BACKTAPE_HOST_DEVICE void operator()(int64_t offset, Pixel output) {
      terms.Add(grad[offset] / static_cast<T>(windows.DivisorOf(output)));
    }
  };

  Windows windows;
  const T* grad;
  T* result;

  BACKTAPE_HOST_DEVICE void operator()(int64_t i) const {
    Sum sum{windows, grad, {}};
    windows.ForEachOver(i, sum);
    result[i] = static_cast<T>(sum.terms.Total());
  }
};

Windows WindowsOf(const DeviceCall& call, PoolingOp op) { return Windows(*PlanPooling(call, op)); }

// A maximum reads its input at the maxima, and its second gradient reads its last one there.
void ReadAtMaxKernel(DeviceCall& call) {
  const size_t last = call.num_inputs() - 1;
  const Windows windows = WindowsOf(call, last == 0 ? PoolingOp::kMax : PoolingOp::kMaxGradGrad);
  Dispatch(FloatTypes{}, call.output(0).dtype(), [&]<typename T>() {
    ForEach(call, call.output(0).num_elements(),
            ReadAtMaxBody<T>{windows, call.input_data<T>(0), call.input_data<T>(last),
                             call.output_data<T>(0)});
  });
}

void MaxPoolGradKernel(DeviceCall& call) {
  const Windows windows = WindowsOf(call, PoolingOp::kMaxGrad);
  const int64_t count = call.input(2).num_elements();
  auto* places = call.Temporary<int64_t>(count);
  Dispatch(FloatTypes{}, call.output(0).dtype(), [&]<typename T>() {
    ForEach(call, count, FindMaxBody<T>{windows, call.input_data<T>(0), places});
    ForEach(call, call.output(0).num_elements(),
            MaxGradBody<T>{windows, places, call.input_data<T>(2), call.output_data<T>(0)});
  });
}

void AvgPoolKernel(DeviceCall& call) {
  Dispatch(FloatTypes{}, call.output(0).dtype(), [&]<typename T>() {
    ForEach(call, call.output(0).num_elements(),
            AverageBody<T>{WindowsOf(call, PoolingOp::kAverage), call.input_data<T>(0),
                           call.output_data<T>(0)});
  });
}

void AvgPoolGradKernel(DeviceCall& call) {
  Dispatch(FloatTypes{}, call.output(0).dtype(), [&]<typename T>() {
    ForEach(call, call.output(0).num_elements(),
            AverageGradBody<T>{WindowsOf(call, PoolingOp::kAverageGrad), call.input_data<T>(0),
                               call.output_data<T>(0)});
  });
}

}  // namespace

void AddPoolingGpuKernels(PortableKernelSet& kernels) {
  kernels.Add("AdaptiveAvgPool", AvgPoolKernel);
  kernels.Add("AdaptiveAvgPoolGrad", AvgPoolGradKernel);
  kernels.Add("AdaptiveMaxPool", ReadAtMaxKernel);
  kernels.Add("AdaptiveMaxPoolGrad", MaxPoolGradKernel);
  kernels.Add("AdaptiveMaxPoolGradGrad", ReadAtMaxKernel);
  kernels.Add("AvgPool", AvgPoolKernel);
  kernels.Add("AvgPoolGrad", AvgPoolGradKernel);
  kernels.Add("MaxPool", ReadAtMaxKernel);
  kernels.Add("MaxPoolGrad", MaxPoolGradKernel);
  kernels.Add("MaxPoolGradGrad", ReadAtMaxKernel);
}

}  // namespace backtape::internal::BACKTAPE_BUILD
