#include "c/kernels/portable/grid_sampling.h"

#include <algorithm>
#include <cstdint>

#include "c/kernels/math/grid_taps.h"
#include "c/kernels/plans/grid_plan.h"
#include "c/kernels/plans/strided_layout.h"
#include "c/kernels/portable/drivers.h"
#include "c/kernels/portable/runs.h"

namespace backtape::internal::BACKTAPE_BUILD {
namespace {

// The channels that go together. The compiler turns loops of this length into vector instructions.
constexpr int kGridLanes = 8;

// A task makes a strip of the channels of one point.
template <typename T, bool kIsBilinear>
struct GridSampleBody {
  using Taps = GridTaps<T, kIsBilinear>;

  // The taps that may be touched.
  struct Terms {
    int count;
    int64_t offsets[Taps::kMostTaps];
    T weights[Taps::kMostTaps];
  };

  GridPlan plan;
  int64_t strip_width;
  Divisor strips, points;
  const T* images;
  const T* grid;
  T* output;

  BACKTAPE_HOST_DEVICE void operator()(int64_t task) const {
    const auto [point, strip] = strips.Divide(task);
    const Taps taps(plan, grid, point);
    Terms terms;
    terms.count = 0;
    const int count = taps.count();
    BACKTAPE_UNROLL_TAPS(4)
    for (int tap = 0; tap < count; ++tap) {
      const T weight = taps.Weight(tap);
      terms.offsets[terms.count] = taps.Pixel(tap) * plan.channels;
      terms.weights[terms.count] = weight;
      terms.count += weight != 0 ? 1 : 0;
    }
    const T* from = images + points.Divide(point).quotient * plan.pixels * plan.channels;
    T* to = output + point * plan.channels;
    int64_t i = strip * strip_width;
    const int64_t end = i + strip_width < plan.channels ? i + strip_width : plan.channels;
    for (; i + kGridLanes <= end; i += kGridLanes) Sum<kGridLanes>(terms, from + i, to + i);
    for (; i + 3 <= end; i += 3) Sum<3>(terms, from + i, to + i);
    for (; i < end; ++i) Sum<1>(terms, from + i, to + i);
  }

  template <int kCount>
  BACKTAPE_HOST_DEVICE static void Sum(const Terms& terms, const T* from, T* to) {
    T sums[kCount] = {};
    for (int i = 0; i < terms.count; ++i) {
      const T* values = from + terms.offsets[i];
      BACKTAPE_UNROLL_TAPS(8)
      for (int lane = 0; lane < kCount; ++lane) sums[lane] += terms.weights[i] * values[lane];
    }
    BACKTAPE_UNROLL_TAPS(8)
    for (int lane = 0; lane < kCount; ++lane) to[lane] = sums[lane];
  }
};

struct GridGradient {
  double by[kMaxImageAxes];
};

struct AddGridGradients {
  BACKTAPE_HOST_DEVICE GridGradient operator()(GridGradient a, GridGradient b) const {
    return {{a.by[0] + b.by[0], a.by[1] + b.by[1], a.by[2] + b.by[2]}};
  }
};

// A team takes one point, and shares out its channels.
template <typename T, bool kIsBilinear>
struct GridGradientBody {
  using Taps = GridTaps<T, kIsBilinear, /*kHasSlopes=*/true>;

  GridPlan plan;
  Divisor points;
  const T* images;
  const T* grid;
  const T* grads;
  T* output;

  template <typename Team>
  BACKTAPE_HOST_DEVICE void operator()(const Team& team, int64_t point) const {
    const Taps taps(plan, grid, point);
    const T* image = images + points.Divide(point).quotient * plan.pixels * plan.channels;
    GridGradient sums{};
    for (int tap = 0; tap < taps.count(); ++tap) {
      const T x = taps.Slope(tap, 0);
      const T y = taps.axes() > 1 ? taps.Slope(tap, 1) : 0;
      const T z = taps.axes() > 2 ? taps.Slope(tap, 2) : 0;
      if (x == 0 && y == 0 && z == 0) continue;
      const double dot =
          Dot(team, image + taps.Pixel(tap) * plan.channels, grads + point * plan.channels);
      if (x != 0) sums.by[0] += x * dot;
      if (y != 0) sums.by[1] += y * dot;
      if (z != 0) sums.by[2] += z * dot;
    }
    sums = team.Reduce(sums, AddGridGradients{});
    if (team.rank() != 0) return;
    for (int axis = 0; axis < taps.axes(); ++axis) {
      output[point * taps.axes() + axis] = static_cast<T>(sums.by[axis]);
    }
  }

  // This thread's part. It is in doubles, since the taps' products mostly cancel.
  template <typename Team>
  BACKTAPE_HOST_DEVICE double Dot(const Team& team, const T* pixel, const T* grad) const {
    double total = 0;
    int64_t i = team.rank();
    if (!kIsGpuBuild && plan.channels >= kGridLanes) {
      double sums[kGridLanes] = {};
      for (; i + kGridLanes <= plan.channels; i += kGridLanes) {
        BACKTAPE_UNROLL_TAPS(8)
        for (int lane = 0; lane < kGridLanes; ++lane) {
          sums[lane] += static_cast<double>(pixel[i + lane]) * grad[i + lane];
        }
      }
      for (const double sum : sums) total += sum;
    }
    for (; i < plan.channels; i += team.size()) total += static_cast<double>(pixel[i]) * grad[i];
    return total;
  }
};

// Calls `launch.operator()<T, kIsBilinear>()`. The common case has code of its own, in float32.
template <typename Launch>
void DispatchGrid(const DeviceCall& call, const GridPlan& plan, Launch launch) {
  if (call.input(0).dtype() == DType::kFloat64) return launch.template operator()<double, false>();
  if (plan.is_bilinear()) return launch.template operator()<float, true>();
  launch.template operator()<float, false>();
}

// In elements, with the work of finding the taps.
int64_t CostOfPoint(const GridPlan& plan, int64_t channels) { return plan.taps() * (channels + 4); }

}  // namespace

void GridSampleKernel(DeviceCall& call) {
  if (call.output(0).num_elements() == 0) return;
  const GridPlan plan(call, call.input(0).shape());
  const int64_t width = std::min(plan.channels, kUnitsPerTask);
  const Divisor strips(CeilDivide(plan.channels, width));
  DispatchGrid(call, plan, [&]<typename T, bool kIsBilinear>() {
    ForEach(call, plan.batch * plan.points * strips.value(),
            GridSampleBody<T, kIsBilinear>{plan, width, strips, Divisor(plan.points),
                                           call.input_data<T>(0), call.input_data<T>(1),
                                           call.output_data<T>(0)},
            CostOfPoint(plan, width));
  });
}

void GridSampleGridGradKernel(DeviceCall& call) {
  if (call.output(0).num_elements() == 0) return;
  const GridPlan plan(call, call.input(0).shape());
  // On a GPU this sets the size of a team, and on the CPU that of a chunk.
  const int64_t columns =
      kIsGpuBuild ? plan.channels / kGridLanes + 1 : CostOfPoint(plan, plan.channels);
  DispatchGrid(call, plan, [&]<typename T, bool kIsBilinear>() {
    ForEachRow(call, plan.batch * plan.points, columns,
               GridGradientBody<T, kIsBilinear>{plan, Divisor(plan.points), call.input_data<T>(0),
                                                call.input_data<T>(1), call.input_data<T>(2),
                                                call.output_data<T>(0)});
  });
}

}  // namespace backtape::internal::BACKTAPE_BUILD
