#include "c/kernels/cpu/simd/pooling_loops.h"

#include <algorithm>
#include <cstdint>
#include <limits>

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
  int64_t rows, columns;
  int64_t row_stride, column_stride;
  int64_t lanes;

  [[gnu::always_inline]] Vec<T> Read(const T* from) const {
    return kWhole ? Load(from) : LoadPartial(from, lanes);
  }
  [[gnu::always_inline]] void Write(T* to, Vec<T> value) const {
    kWhole ? Store(to, value) : StorePartial(to, value, lanes);
  }

  // Calls `visit(offset)` for each pixel of a row.
  template <typename Visit>
  [[gnu::always_inline]] void ForRow(int64_t row, Visit visit) const {
    int64_t offset = input_offset + row * row_stride;
    if constexpr (kTwoByTwo) {
      visit(offset);
      visit(offset + column_stride);
    } else {
#pragma GCC unroll 1
      for (int64_t left = columns; left > 0; --left, offset += column_stride) visit(offset);
    }
  }

  // Likewise for all pixels, in row-major order.
  template <typename Visit>
  [[gnu::always_inline]] void ForEach(Visit visit) const {
    for (int64_t row = 0; row < (kTwoByTwo ? 2 : rows); ++row) ForRow(row, visit);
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

  T count() const { return static_cast<T>(rows * columns); }
};

// `chosen` where `x` is its window's maximum, and `other` elsewhere. Any NaN is.
template <typename V>
[[gnu::always_inline]] inline V WhereGreatest(V x, V greatest, V chosen, V other) {
  // NOLINTNEXTLINE(misc-redundant-expression): NaN.
  return x != x ? chosen : (x == greatest ? chosen : other);
}

// Calls `visit(window)` for the windows of some rows of the output, in order.
template <typename T, typename Visit>
[[gnu::always_inline]] inline void ForEachWindow(const PooledRows<T>& p, Interval output_rows,
                                                 Visit visit) {
  const int64_t channels = p.channels;
  const WindowAxis across = p.columns;
  const int64_t row_stride = across.input * channels;
  for (int64_t y = output_rows.begin; y < output_rows.end; ++y) {
    const Interval rows = InputsOf(p.rows, y);
    for (int64_t x = 0; x < across.output; ++x) {
      const Interval columns = InputsOf(across, x);
      const int64_t from = rows.begin * row_stride + columns.begin * channels;
      const int64_t to = (y * across.output + x) * channels;
      int64_t c = 0;
      if (rows.size() == 2 && columns.size() == 2) {
        for (; c + kLanes<T> <= channels; c += kLanes<T>) {
          visit(Window<T, true, true>{from + c, to + c, 2, 2, row_stride, channels, kLanes<T>});
        }
      }
      for (; c + kLanes<T> <= channels; c += kLanes<T>) {
        visit(Window<T, true>{from + c, to + c, rows.size(), columns.size(), row_stride, channels,
                              kLanes<T>});
      }
      if (c < channels) {
        visit(Window<T, false>{from + c, to + c, rows.size(), columns.size(), row_stride, channels,
                               channels - c});
      }
    }
  }
}

// Whether each input is in exactly one window.
bool IsTiled(const WindowAxis& axis) {
  return axis.taps == axis.stride && axis.padding == 0 && axis.output * axis.stride >= axis.input;
}

// The most windows that hold one input.
int64_t OverlapOf(const WindowAxis& axis) {
  return std::min(axis.output, (axis.taps - 1) / axis.stride + 1);
}

// `Spread`, for windows that overlap so much that a sum in T would drift.
template <typename T, typename Visit>
[[gnu::noinline, gnu::flatten]] void SpreadWide(const PooledRows<T>& p, Visit visit) {
  const int64_t row_stride = p.columns.input * p.channels;
  const int64_t begin = p.band.begin * row_stride;
  const int64_t size = p.band.size() * row_stride;
  const Scratch<WideSum<T>> scratch(size);
  WideSum<T>* const sums = scratch.data();
  std::fill_n(sums, size, WideSum<T>{});
  ForEachWindow(p, OutputsOf(p.rows, p.band), [&](const auto& window) {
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
[[gnu::always_inline]] inline void Spread(const PooledRows<T>& p, Visit visit) {
  const int64_t row_stride = p.columns.input * p.channels;
  const int64_t begin = p.band.begin * row_stride;
  const int64_t end = p.band.end * row_stride;
  T* const result = p.result;
  const Interval output_rows = OutputsOf(p.rows, p.band);
  if (IsTiled(p.rows) && IsTiled(p.columns)) {
    return ForEachWindow(p, output_rows, [&](const auto& window) {
      visit(window, [&](int64_t offset, Vec<T> term) { window.Write(result + offset, term); });
    });
  }
  constexpr int64_t kMaxNarrowTerms = 256;
  if (OverlapOf(p.rows) * OverlapOf(p.columns) > kMaxNarrowTerms) return SpreadWide(p, visit);
  std::fill(result + begin, result + end, T{0});
  ForEachWindow(p, output_rows, [&](const auto& window) {
    visit(window, [&](int64_t offset, Vec<T> term) {
      if (offset < begin || offset >= end) return;
      window.Write(result + offset, window.Read(result + offset) + term);
    });
  });
}

template <typename T>
[[gnu::flatten]] void Max(const PooledRows<T>& p) {
  ForEachWindow(p, p.band, [input = p.input, result = p.result](const auto& window) {
    window.Write(result + window.output_offset, window.Max(input));
  });
}

template <typename T>
[[gnu::flatten]] void MaxGrad(const PooledRows<T>& p) {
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
[[gnu::flatten]] void MaxGradGrad(const PooledRows<T>& p) {
  ForEachWindow(p, p.band, [&](const auto& window) {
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
  for (int64_t row = 0; row < window.rows; ++row) {
    Doubles sum{};
    window.ForRow(row, [&](int64_t offset) {
      sum += __builtin_convertvector(window.Read(input + offset), Doubles) * scale;
    });
    total += sum;
  }
  const auto count = static_cast<double>(window.rows * window.columns);
  return __builtin_convertvector(total / (count * scale), Vec<T>);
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
[[gnu::flatten]] void Average(const PooledRows<T>& p) {
  ForEachWindow(p, p.band, [input = p.input, result = p.result](const auto& window) {
    constexpr int64_t kMaxNarrowSide = 64;
    if (std::max(window.rows, window.columns) > kMaxNarrowSide) [[unlikely]] {
      return window.Write(result + window.output_offset,
                          InRange(AverageInDoubles(window, input, 1), window, input));
    }
    // Row by row, so that a window as large as the image makes no long sum.
    Vec<T> total{};
    for (int64_t row = 0; row < window.rows; ++row) {
      Vec<T> sum{};
      window.ForRow(row, [&](int64_t offset) { sum += window.Read(input + offset); });
      total += sum;
    }
    window.Write(result + window.output_offset, InRange(total / window.count(), window, input));
  });
}

template <typename T>
[[gnu::flatten]] void AverageGrad(const PooledRows<T>& p) {
  Spread(p, [grad = p.grad](const auto& window, auto add) {
    const Vec<T> share = window.Read(grad + window.output_offset) / window.count();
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
