#include "c/kernels/cpu/simd/pooling_loops.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "c/core/host_allocator.h"
#include "c/kernels/cpu/simd/reduce_row.h"
#include "c/kernels/cpu/simd/vector.h"
#include "c/kernels/cpu/simd/vector_functions.h"
#include "c/kernels/math/reducers.h"
#include "c/kernels/math/wide_sum.h"

namespace backtape::internal {
namespace {

// A vector's worth of channels of one window, or fewer unless `kWhole`. The commonest window, of
// two by two, is so short that it pays to write its loops out.
template <typename T, bool kWhole, bool kTwoByTwo = false>
struct Window {
  // Of the first pixel, in the input; and of the one pixel in the output.
  int64_t input_offset, output_offset;
  int64_t planes, rows, columns;
  int64_t plane_stride, row_stride, column_stride;
  int64_t lanes;
  // Of an average.
  double divisor;

  [[gnu::always_inline]] Vec<T> Read(const T* from) const {
    return kWhole ? Load(from) : LoadPartial(from, lanes);
  }
  [[gnu::always_inline]] void Write(T* to, Vec<T> value) const {
    kWhole ? Store(to, value) : StorePartial(to, value, lanes);
  }

  // Calls `visit(offset)` for the first pixel of each row.
  template <typename Visit>
  [[gnu::always_inline]] void ForEachRow(Visit visit) const {
    if constexpr (kTwoByTwo) {
      visit(input_offset);
      visit(input_offset + row_stride);
    } else {
      // No size is zero, which spares the loops a first test.
      int64_t plane = input_offset;
      int64_t planes_left = planes;
      do {
        int64_t row = plane;
        int64_t rows_left = rows;
        do {
          visit(row);
          row += row_stride;
        } while (--rows_left > 0);
        plane += plane_stride;
      } while (--planes_left > 0);
    }
  }

  // Likewise for each pixel of the row that starts at `offset`.
  template <typename Visit>
  [[gnu::always_inline]] void ForRow(int64_t offset, Visit visit) const {
    if constexpr (kTwoByTwo) {
      visit(offset);
      visit(offset + column_stride);
    } else {
      if (columns <= 0) __builtin_unreachable();
#pragma GCC unroll 1
      for (int64_t left = columns; left > 0; --left, offset += column_stride) visit(offset);
    }
  }

  // Likewise for all pixels, in row-major order.
  template <typename Visit>
  [[gnu::always_inline]] void ForEach(Visit visit) const {
    ForEachRow([&](int64_t row) { ForRow(row, visit); });
  }

  [[gnu::always_inline]] Vec<T> Max(const T* input) const {
    Vec<T> greatest = Broadcast(-std::numeric_limits<T>::infinity());
    ForEach([&](int64_t offset) {
      const Vec<T> x = Read(input + offset);
      greatest = x > greatest ? x : greatest;
      greatest = x != x ? x : greatest;  // NOLINT(misc-redundant-expression): NaN.
    });
    return greatest;
  }
};

// `chosen` where `x` is its window's maximum, and `other` elsewhere. Any NaN is.
template <typename V>
[[gnu::always_inline]] inline V WhereGreatest(V x, V greatest, V chosen, V other) {
  // NOLINTNEXTLINE(misc-redundant-expression): NaN.
  return x != x ? chosen : (x == greatest ? chosen : other);
}

// Some planes, rows and columns of the output.
using OutputBox = std::array<Interval, kMaxWindowRank>;

OutputBox OutputsAlong(const SlidingWindow& window, size_t axis, Interval outputs) {
  OutputBox box;
  for (size_t i = 0; i < kMaxWindowRank; ++i) box[i] = {0, window.axes[i].output};
  box[axis] = outputs;
  return box;
}

// A window along one axis, and its factor in an average's divisor.
struct AxisWindow {
  WindowTaps inputs;
  int64_t counted;
};

// Out of line, so that each of the many loops holds only the common case.
[[gnu::noinline]] AxisWindow PlaceAnyWindow(const WindowAxis& axis, int64_t output,
                                            bool counts_padding) {
  const WindowTaps inputs = InputsOf(axis, output);
  return {inputs, counts_padding ? CountPaddedTaps(axis, output) : inputs.count};
}

// Places the windows along one axis. Most lie wholly on the input, which takes one test.
class AxisPlacer {
 public:
  AxisPlacer(const WindowAxis& axis, bool counts_padding)
      : axis_(axis),
        counts_padding_(counts_padding),
        stride_(axis.stride),
        padding_(axis.padding),
        taps_(axis.taps),
        whole_starts_(axis.is_adaptive ? 0 : std::max<int64_t>(axis.input - SpanOf(axis) + 1, 0)) {}

  [[gnu::always_inline]] AxisWindow operator()(int64_t output) const {
    const int64_t start = output * stride_ - padding_;
    if (static_cast<uint64_t>(start) < whole_starts_) return {{start, taps_}, taps_};
    return PlaceAnyWindow(axis_, output, counts_padding_);
  }

 private:
  const WindowAxis& axis_;
  bool counts_padding_;
  int64_t stride_, padding_, taps_;
  // A window that starts from 0 up to this lies wholly on the input.
  uint64_t whole_starts_;
};

// Calls `visit(window)` for the windows of `outputs`, in order.
template <typename T, typename Visit>
[[gnu::always_inline]] inline void ForEachWindow(const PooledBand<T>& p, const OutputBox& outputs,
                                                 Visit visit) {
  const auto& [deep, down, across] = p.window.axes;
  const int64_t channels = p.channels;
  const int64_t row_size = across.input * channels;
  const int64_t plane_size = down.input * row_size;
  const int64_t plane_stride = deep.dilation * plane_size;
  const int64_t row_stride = down.dilation * row_size;
  const int64_t column_stride = across.dilation * channels;
  const AxisPlacer place_rows(down, p.counts_padding);
  const AxisPlacer place_columns(across, p.counts_padding);
  for (int64_t z = outputs[0].begin; z < outputs[0].end; ++z) {
    const AxisWindow planes = PlaceAnyWindow(deep, z, p.counts_padding);
    for (int64_t y = outputs[1].begin; y < outputs[1].end; ++y) {
      const AxisWindow rows = place_rows(y);
      const int64_t first_row = planes.inputs.first * plane_size + rows.inputs.first * row_size;
      const bool has_two_rows = planes.counted == 1 && rows.inputs.count == 2 && rows.counted == 2;
      const auto counted_rows = static_cast<double>(planes.counted * rows.counted);
      int64_t to = ((z * down.output + y) * across.output + outputs[2].begin) * channels;
      for (int64_t x = outputs[2].begin; x < outputs[2].end; ++x, to += channels) {
        const AxisWindow columns = place_columns(x);
        const int64_t from = first_row + columns.inputs.first * channels;
        const double divisor = counted_rows * static_cast<double>(columns.counted);
        int64_t c = 0;
        if (has_two_rows && columns.inputs.count == 2 && columns.counted == 2) {
          for (; c + kLanes<T> <= channels; c += kLanes<T>) {
            visit(Window<T, true, true>{from + c, to + c, 1, 2, 2, 0, row_stride, column_stride,
                                        kLanes<T>, 4});
          }
        }
        const auto visit_next = [&]<bool kWhole>(std::bool_constant<kWhole> /*is_whole*/) {
          visit(Window<T, kWhole>{from + c, to + c, planes.inputs.count, rows.inputs.count,
                                  columns.inputs.count, plane_stride, row_stride, column_stride,
                                  kWhole ? kLanes<T> : channels - c, divisor});
        };
        for (; c + kLanes<T> <= channels; c += kLanes<T>) visit_next(std::true_type());
        if (c < channels) visit_next(std::false_type());
      }
    }
  }
}

// Likewise for the band of a result that has the output's shape.
template <typename T, typename Visit>
[[gnu::always_inline]] inline void ForEachWindow(const PooledBand<T>& p, Visit visit) {
  ForEachWindow(p, OutputsAlong(p.window, p.axis, p.band), visit);
}

// How the windows meet the band of a result that has the input's shape.
struct Spreading {
  OutputBox outputs;
  // The band's offsets in the result.
  Interval elements;
  // Whether each input is in exactly one window.
  bool is_tiled = true;
  // A bound on the windows that hold one input.
  int64_t overlap = 1;
};

[[gnu::noinline]] Spreading PlanSpreading(const SlidingWindow& window, int64_t channels,
                                          size_t band_axis, Interval band) {
  Spreading plan = {OutputsAlong(window, band_axis, OutputsOf(window.axes[band_axis], band))};
  int64_t slab = channels;
  for (size_t i = band_axis; i < kMaxWindowRank; ++i) {
    const WindowAxis& axis = window.axes[i];
    if (i > band_axis) slab *= axis.input;
    if (!axis.is_adaptive && axis.dilation == 1 && axis.taps == axis.stride && axis.padding == 0 &&
        axis.output * axis.stride >= axis.input) {
      continue;
    }
    plan.is_tiled = false;
    plan.overlap *= std::min(
        axis.output, axis.is_adaptive ? axis.output / axis.input + 2
                                      : std::min(axis.taps, (SpanOf(axis) - 1) / axis.stride + 1));
  }
  plan.elements = {band.begin * slab, band.end * slab};
  return plan;
}

// `Spread`, for windows that overlap so much that a sum in T would drift.
template <typename T, typename Visit>
[[gnu::noinline, gnu::flatten]] void SpreadWide(const PooledBand<T>& p, const Spreading& plan,
                                                Visit visit) {
  const int64_t begin = plan.elements.begin;
  const int64_t size = plan.elements.size();
  const Scratch<WideSum<T>> scratch(size);
  WideSum<T>* const sums = scratch.data();
  std::fill_n(sums, size, WideSum<T>{});
  ForEachWindow(p, plan.outputs, [&](const auto& window) {
    visit(window, [&](int64_t offset, Vec<T> term) {
      if (offset < begin || offset >= begin + size) return;
      for (int64_t i = 0; i < window.lanes; ++i) sums[offset - begin + i].Add(term[i]);
    });
  });
  for (int64_t i = 0; i < size; ++i) p.result[begin + i] = static_cast<T>(sums[i].Total());
}

// For a gradient. Calls `visit(window, add)` for each window that meets the band, where
// `add(offset, term)` adds to the result if that offset is in the band.
template <typename T, typename Visit>
[[gnu::always_inline]] inline void Spread(const PooledBand<T>& p, Visit visit) {
  const Spreading plan = PlanSpreading(p.window, p.channels, p.axis, p.band);
  const int64_t begin = plan.elements.begin;
  const int64_t end = plan.elements.end;
  T* const result = p.result;
  if (plan.is_tiled) {
    return ForEachWindow(p, plan.outputs, [&](const auto& window) {
      visit(window, [&](int64_t offset, Vec<T> term) { window.Write(result + offset, term); });
    });
  }
  constexpr int64_t kMaxNarrowTerms = 256;
  if (plan.overlap > kMaxNarrowTerms) return SpreadWide(p, plan, visit);
  std::fill(result + begin, result + end, T{0});
  ForEachWindow(p, plan.outputs, [&](const auto& window) {
    visit(window, [&](int64_t offset, Vec<T> term) {
      if (offset < begin || offset >= end) return;
      window.Write(result + offset, window.Read(result + offset) + term);
    });
  });
}

template <typename T>
[[gnu::flatten]] void Max(const PooledBand<T>& p) {
  ForEachWindow(p, [input = p.input, result = p.result](const auto& window) {
    window.Write(result + window.output_offset, window.Max(input));
  });
}

template <typename T>
[[gnu::flatten]] void MaxGrad(const PooledBand<T>& p) {
  Spread(p, [input = p.input, grad = p.grad](const auto& window, auto add) {
    const Vec<T> greatest = window.Max(input);
    // The first maximum takes it all.
    Vec<T> unspent = window.Read(grad + window.output_offset);
    window.ForEach([&](int64_t offset) {
      const Vec<T> x = window.Read(input + offset);
      add(offset, WhereGreatest(x, greatest, unspent, Vec<T>{}));
      unspent = WhereGreatest(x, greatest, Vec<T>{}, unspent);
    });
  });
}

template <typename T>
[[gnu::flatten]] void MaxGradGrad(const PooledBand<T>& p) {
  ForEachWindow(p, [&](const auto& window) {
    const Vec<T> greatest = window.Max(p.input);
    Vec<T> chosen{};
    Vec<T> found{};
    window.ForEach([&](int64_t offset) {
      const Vec<T> x = window.Read(p.input + offset);
      chosen = found != 0 ? chosen : window.Read(p.grad + offset);
      found = WhereGreatest(x, greatest, Broadcast(T{1}), found);
    });
    window.Write(p.result + window.output_offset, chosen);
  });
}

// A window's average, from a sum in doubles of its elements times `scale`.
template <typename T, bool kWhole, bool kTwoByTwo>
[[gnu::noinline, gnu::flatten]] Vec<T> AverageInDoubles(Window<T, kWhole, kTwoByTwo> window,
                                                        const T* input, double scale) {
  using Doubles = typename SizedVector<double, kLanes<T> * sizeof(double)>::Type;
  Doubles total{};
  window.ForEachRow([&](int64_t row) {
    Doubles sum{};
    window.ForRow(row, [&](int64_t offset) {
      sum += __builtin_convertvector(window.Read(input + offset), Doubles) * scale;
    });
    total += sum;
  });
  return __builtin_convertvector(total / (window.divisor * scale), Vec<T>);
}

// A sum can overflow where the average fits. Such lanes of `average` are computed again, scaled
// down.
template <typename T, bool kWhole, bool kTwoByTwo>
[[gnu::always_inline]] inline Vec<T> InRange(Vec<T> average,
                                             const Window<T, kWhole, kTwoByTwo>& window,
                                             const T* input) {
  const auto is_finite = math::Abs(average) <= math::kHighest<T>;
  if (!math::InAnyLane(~is_finite)) [[likely]]
    return average;
  return is_finite ? average : AverageInDoubles(window, input, ScaledSumReducer::kScale);
}

template <typename T>
[[gnu::flatten]] void Average(const PooledBand<T>& p) {
  ForEachWindow(p, [input = p.input, result = p.result](const auto& window) {
    constexpr int64_t kMaxNarrowSide = 64;
    if (std::max(window.planes * window.rows, window.columns) > kMaxNarrowSide) [[unlikely]] {
      return window.Write(result + window.output_offset,
                          InRange(AverageInDoubles(window, input, 1), window, input));
    }
    // Row by row, so that a window as large as the image makes no long sum.
    Vec<T> total{};
    window.ForEachRow([&](int64_t row) {
      Vec<T> sum{};
      window.ForRow(row, [&](int64_t offset) { sum += window.Read(input + offset); });
      total += sum;
    });
    window.Write(result + window.output_offset,
                 InRange(total / static_cast<T>(window.divisor), window, input));
  });
}

template <typename T>
[[gnu::flatten]] void AverageGrad(const PooledBand<T>& p) {
  Spread(p, [grad = p.grad](const auto& window, auto add) {
    const Vec<T> share = window.Read(grad + window.output_offset) / static_cast<T>(window.divisor);
    window.ForEach([&](int64_t offset) { add(offset, share); });
  });
}

}  // namespace

template <typename T>
void FillPoolingLoops(PoolingLoops<T>& loops) {
  loops = {Max<T>, MaxGrad<T>, MaxGradGrad<T>, Average<T>, AverageGrad<T>};
}

template void FillPoolingLoops(PoolingLoops<float>&);
template void FillPoolingLoops(PoolingLoops<double>&);

}  // namespace backtape::internal
