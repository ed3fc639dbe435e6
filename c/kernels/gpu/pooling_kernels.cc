// MaxPool, AvgPool and their gradients. A thread makes one element of the result, so a gradient
// collects from the windows over that element, in their order.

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

// One channel of a rectangle of pixels.
struct Rectangle {
  Interval rows, columns;
  // Of the channel at the image's first pixel.
  int64_t offset;
  int64_t width, channels;

  BACKTAPE_HOST_DEVICE int64_t OffsetOf(int64_t y, int64_t x) const {
    return offset + (y * width + x) * channels;
  }
};

struct Windows {
  explicit Windows(const PoolingPlan& plan)
      : rows(plan.window.rows),
        columns(plan.window.columns),
        input_grid(rows.input, columns.input),
        output_grid(rows.output, columns.output),
        channels(plan.channels) {}

  // The inputs in the window of element `i` of the output.
  BACKTAPE_HOST_DEVICE Rectangle Under(int64_t i) const {
    const Divisor::Result element = channels.Divide(i);
    const Pixel pixel = output_grid.At(element.quotient);
    return {InputsOf(rows, pixel.y), InputsOf(columns, pixel.x),
            input_grid.NumberOf({pixel.image, 0, 0}) * channels.value() + element.remainder,
            columns.input, channels.value()};
  }

  // The outputs whose windows hold element `i` of the input.
  BACKTAPE_HOST_DEVICE Rectangle Over(int64_t i) const {
    const Divisor::Result element = channels.Divide(i);
    const Pixel pixel = input_grid.At(element.quotient);
    return {OutputsOf(rows, {pixel.y, pixel.y + 1}), OutputsOf(columns, {pixel.x, pixel.x + 1}),
            output_grid.NumberOf({pixel.image, 0, 0}) * channels.value() + element.remainder,
            columns.output, channels.value()};
  }

  WindowAxis rows, columns;
  PixelGrid input_grid, output_grid;
  Divisor channels;
};

// The offset of a window's first NaN or else its first maximum.
template <typename T>
BACKTAPE_HOST_DEVICE int64_t PlaceOfMax(const T* input, const Rectangle& window) {
  int64_t place = -1;
  T greatest = 0;
  for (int64_t y = window.rows.begin; y < window.rows.end; ++y) {
    for (int64_t x = window.columns.begin; x < window.columns.end; ++x) {
      const int64_t offset = window.OffsetOf(y, x);
      const T value = input[offset];
      if (value != value) return offset;  // NOLINT(misc-redundant-expression): NaN.
      if (place < 0 || value > greatest) {
        place = offset;
        greatest = value;
      }
    }
  }
  return place;
}

template <typename T>
struct ReadAtMaxBody {
  Windows windows;
  const T* input;
  const T* values;
  T* result;

  BACKTAPE_HOST_DEVICE void operator()(int64_t i) const {
    result[i] = values[PlaceOfMax(input, windows.Under(i))];
  }
};

template <typename T>
struct FindMaxBody {
  Windows windows;
  const T* input;
  int64_t* places;

  BACKTAPE_HOST_DEVICE void operator()(int64_t i) const {
    places[i] = PlaceOfMax(input, windows.Under(i));
  }
};

template <typename T>
struct MaxGradBody {
  Windows windows;
  const int64_t* places;
  const T* grad;
  T* result;

  BACKTAPE_HOST_DEVICE void operator()(int64_t i) const {
    const Rectangle over = windows.Over(i);
    WideSum<T> sum{};
    for (int64_t y = over.rows.begin; y < over.rows.end; ++y) {
      for (int64_t x = over.columns.begin; x < over.columns.end; ++x) {
        const int64_t offset = over.OffsetOf(y, x);
        if (places[offset] == i) sum.Add(grad[offset]);
      }
    }
    result[i] = static_cast<T>(sum.Total());
  }
};

template <typename T>
struct AverageBody {
  Windows windows;
  const T* input;
  T* result;

  BACKTAPE_HOST_DEVICE void operator()(int64_t i) const {
    const Rectangle window = windows.Under(i);
    const double average = ScaledAverage(window, 1);
    // A sum of doubles can overflow where their average fits.
    const bool fits = math::Abs(average) <= math::kHighest<double>;
    result[i] = static_cast<T>(fits ? average : ScaledAverage(window, ScaledSumReducer::kScale));
  }

  // Sums the window's elements times `scale`.
  BACKTAPE_HOST_DEVICE double ScaledAverage(const Rectangle& window, double scale) const {
    WideSum<T> sum{};
    for (int64_t y = window.rows.begin; y < window.rows.end; ++y) {
      for (int64_t x = window.columns.begin; x < window.columns.end; ++x) {
        sum.Add(input[window.OffsetOf(y, x)] * scale);
      }
    }
    return sum.Total() / (static_cast<double>(window.rows.size() * window.columns.size()) * scale);
  }
};

template <typename T>
struct AverageGradBody {
  Windows windows;
  const T* grad;
  T* result;

  BACKTAPE_HOST_DEVICE void operator()(int64_t i) const {
    const Rectangle over = windows.Over(i);
    WideSum<T> sum{};
    for (int64_t y = over.rows.begin; y < over.rows.end; ++y) {
      for (int64_t x = over.columns.begin; x < over.columns.end; ++x) {
        const int64_t count =
            InputsOf(windows.rows, y).size() * InputsOf(windows.columns, x).size();
        sum.Add(grad[over.OffsetOf(y, x)] / static_cast<T>(count));
      }
    }
    result[i] = static_cast<T>(sum.Total());
  }
};

Windows WindowsOf(const DeviceCall& call, bool has_input = true) {
  return Windows(*PlanPooling(call, has_input));
}

// MaxPool reads its input at the maxima, and MaxPoolGradGrad its last one.
void ReadAtMaxKernel(DeviceCall& call) {
  const size_t last = call.num_inputs() - 1;
  Dispatch(FloatTypes{}, call.output(0).dtype(), [&]<typename T>() {
    ForEach(call, call.output(0).num_elements(),
            ReadAtMaxBody<T>{WindowsOf(call), call.input_data<T>(0), call.input_data<T>(last),
                             call.output_data<T>(0)});
  });
}

void MaxPoolGradKernel(DeviceCall& call) {
  const Windows windows = WindowsOf(call);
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
            AverageBody<T>{WindowsOf(call), call.input_data<T>(0), call.output_data<T>(0)});
  });
}

void AvgPoolGradKernel(DeviceCall& call) {
  Dispatch(FloatTypes{}, call.output(0).dtype(), [&]<typename T>() {
    ForEach(call, call.output(0).num_elements(),
            AverageGradBody<T>{WindowsOf(call, /*has_input=*/false), call.input_data<T>(0),
                               call.output_data<T>(0)});
  });
}

}  // namespace

void AddPoolingGpuKernels(PortableKernelSet& kernels) {
  kernels.Add("AvgPool", AvgPoolKernel);
  kernels.Add("AvgPoolGrad", AvgPoolGradKernel);
  kernels.Add("MaxPool", ReadAtMaxKernel);
  kernels.Add("MaxPoolGrad", MaxPoolGradKernel);
  kernels.Add("MaxPoolGradGrad", ReadAtMaxKernel);
}

}  // namespace backtape::internal::BACKTAPE_BUILD
