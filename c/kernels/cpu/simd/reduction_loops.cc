#include "c/kernels/cpu/simd/reduction_loops.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <limits>
#include <tuple>

#include "c/core/host_allocator.h"
#include "c/kernels/cpu/simd/reduce_row.h"
#include "c/kernels/cpu/simd/vector.h"
#include "c/kernels/cpu/simd/vector_math.h"
#include "c/kernels/math/reducers.h"

namespace backtape::internal {
namespace {

// Combines `kRows` rows with `totals`, which is read and written once for all of them.
template <typename Reducer, int kRows>
[[gnu::always_inline]] inline void FoldRows(const typename Reducer::Input* x, int64_t columns,
                                            int64_t stride, typename Reducer::Accumulator* totals) {
  using Accumulator = typename Reducer::Accumulator;
  int64_t j = 0;
  for (; j + kLanes<Accumulator> <= columns; j += kLanes<Accumulator>) {
    Vec<Accumulator> total = Load(totals + j);
    for (int i = 0; i < kRows; ++i) {
      // The hardware does not follow several short rows at once.
      __builtin_prefetch(x + (i + 2 * kRows) * stride + j);
      total = Reducer::Combine(total, Reducer::Map(LoadAs<Accumulator>(x + i * stride + j)));
    }
    Store(totals + j, total);
  }
  for (; j < columns; ++j) {
    Accumulator total = totals[j];
    for (int i = 0; i < kRows; ++i) {
      total = Reducer::Combine(total, Reducer::Map(static_cast<Accumulator>(x[i * stride + j])));
    }
    totals[j] = total;
  }
}

template <typename Reducer>
[[gnu::noinline]] void FoldMatrix(const typename Reducer::Input* x, int64_t rows, int64_t columns,
                                  int64_t stride, typename Reducer::Accumulator* totals) {
  int64_t i = 0;
  for (; i + 4 <= rows; i += 4) FoldRows<Reducer, 4>(x + i * stride, columns, stride, totals);
  for (; i < rows; ++i) FoldRows<Reducer, 1>(x + i * stride, columns, stride, totals);
}

template <typename Reducer>
[[gnu::noinline]] void Reduce(const typename Reducer::Input* x, const ReductionTile& tile,
                              typename Reducer::Accumulator* totals) {
  const auto [count, rows, columns, stride] = tile;
  if (stride == 1) {
    for (int64_t i = 0; i < count; ++i) totals[i] = ReduceRow<Reducer>(x + i * rows, rows);
    return;
  }
  // Rows too narrow for vectors are taken `kGroup` at a time, as one wide row.
  constexpr int64_t kGroup = 16;
  constexpr int64_t kNarrow = 15;
  const bool narrow = columns == stride && columns <= kNarrow && rows >= 4 * kGroup;
  const int64_t groups = narrow ? rows / kGroup : 0;
  std::fill_n(totals, count * columns, Reducer::Identity());
  for (int64_t i = 0; i < count; ++i, x += rows * stride, totals += columns) {
    if (narrow) {
      typename Reducer::Accumulator wide[kGroup * kNarrow];
      std::fill_n(wide, kGroup * columns, Reducer::Identity());
      FoldMatrix<Reducer>(x, groups, kGroup * columns, kGroup * columns, wide);
      FoldMatrix<typename Reducer::Partials>(wide, kGroup, columns, columns, totals);
    }
    const int64_t done = groups * kGroup;
    FoldMatrix<Reducer>(x + done * stride, rows - done, columns, stride, totals);
  }
}

template <typename T>
void LogSumExp(const T* x, const ReductionTile& tile, double* totals) {
  const auto [count, rows, columns, stride] = tile;
  const Scratch<T> maxima(count * columns);
  Reduce<MaxReducer<T>>(x, tile, maxima.data());

  const int64_t size = count * rows * columns;
  const Scratch<T> terms(size + kLanes<T>);
  T* term = terms.data();
  for (int64_t i = 0; i < count; ++i, x += rows * stride) {
    const T* shifts = maxima.data() + i * columns;
    if (stride == 1) {
      term =
          std::transform(x, x + rows, term, [shift = *shifts](T value) { return value - shift; });
      continue;
    }
    for (int64_t row = 0; row < rows; ++row) {
      term = std::transform(x + row * stride, x + row * stride + columns, shifts, term,
                            std::minus<T>());
    }
  }
  std::fill_n(term, kLanes<T>, T{0});
  for (int64_t i = 0; i < size; i += kLanes<T>) {
    Store(terms.data() + i, math::Exp(Load(terms.data() + i)));
  }

  const ReductionTile packed = {count, rows, columns, columns};
  Reduce<SumReducer<T>>(terms.data(), packed, totals);
  const auto is_near_one = [](double total) { return total < SumBelowOneReducer<T>::kNearOne; };
  const Scratch<double> rests(count * columns);
  if (std::any_of(totals, totals + count * columns, is_near_one)) {
    Reduce<SumBelowOneReducer<T>>(terms.data(), packed, rests.data());
  }
  for (int64_t i = 0; i < count * columns; ++i) {
    const double maximum = maxima.data()[i];
    const double log = is_near_one(totals[i]) ? std::log1p(rests.data()[i]) : std::log(totals[i]);
    totals[i] = std::isfinite(maximum) ? maximum + log : maximum;
  }
}

// The first position of the extreme. Whole blocks are compared with vectors, and only the one that
// holds the extreme is searched.
template <typename Reducer, typename T>
int64_t SearchRow(const T* x, int64_t count) {
  constexpr int64_t kBlock = 256;
  int64_t position = 0;
  T extreme = Reducer::Identity();
  for (int64_t i = 0; i < count; i += kBlock) {
    const T candidate = ReduceRow<Reducer>(x + i, std::min(kBlock, count - i));
    if (Reducer::Prefers(candidate, extreme)) {
      extreme = candidate;
      position = i;
    }
  }
  while (Reducer::Prefers(extreme, x[position])) ++position;
  return position;
}

template <typename Reducer, typename T>
void Search(const T* __restrict x, const ReductionTile& tile, T* __restrict extremes,
            int32_t* __restrict best_rows) {
  const auto [count, rows, columns, stride] = tile;
  for (int64_t i = 0; i < count;
       ++i, x += rows * stride, extremes += columns, best_rows += columns) {
    if (stride == 1) {
      *best_rows = static_cast<int32_t>(SearchRow<Reducer>(x, rows));
      *extremes = x[*best_rows];
      continue;
    }
    std::copy_n(x, columns, extremes);
    std::fill_n(best_rows, columns, 0);
    for (int32_t row = 1; row < rows; ++row) {
      for (int64_t j = 0; j < columns; ++j) {
        const T value = x[row * stride + j];
        // Rows only go up, so this is a select that needs no conditional store.
        best_rows[j] = std::max(best_rows[j], Reducer::Prefers(value, extremes[j]) ? row : 0);
        extremes[j] = Reducer::Combine(extremes[j], value);
      }
    }
  }
}

template <typename T>
bool AllFinite(const T* x, int64_t count) {
  int32_t failed = 0;
  for (int64_t i = 0; i < count; ++i) {
    failed |= static_cast<int32_t>(!(std::abs(x[i]) <= std::numeric_limits<T>::max()));
  }
  return failed == 0;
}

template <typename T>
void AddToRow(const T* __restrict terms, int64_t width, T* __restrict row) {
  for (int64_t i = 0; i < width; ++i) row[i] = SumReducer<T>::Combine(row[i], terms[i]);
}

template <typename T>
void WidenRow(const T* __restrict row, int64_t width, WideSum<T>* __restrict sums) {
  for (int64_t i = 0; i < width; ++i) sums[i] = {row[i]};
}

template <typename T>
void AddToWideRow(const T* __restrict terms, int64_t width, WideSum<T>* __restrict sums) {
  for (int64_t i = 0; i < width; ++i) sums[i].Add(terms[i]);
}

template <typename T>
void RoundRow(const WideSum<T>* __restrict sums, int64_t width, T* __restrict row) {
  for (int64_t i = 0; i < width; ++i) row[i] = static_cast<T>(sums[i].Total());
}

template <typename Reducer>
void Fill(ReduceLoop<Reducer>& loop) {
  loop.reduce = Reduce<Reducer>;
}

template <typename T>
void Fill(ReduceLoop<LogSumExpReducer<T>>& loop) {
  loop.reduce = LogSumExp<T>;
}

template <typename Reducer>
void Fill(SearchLoop<Reducer>& loop) {
  loop.search = Search<Reducer>;
}

template <typename T>
void Fill(FiniteLoop<T>& loop) {
  loop.all_finite = AllFinite<T>;
}

template <typename T>
void Fill(RowLoops<T>& loops) {
  loops = {AddToRow<T>, WidenRow<T>, AddToWideRow<T>, RoundRow<T>};
}

}  // namespace

void FillReductionLoops(ReductionLoops& loops) {
  std::apply([](auto&... loop) { (Fill(loop), ...); }, loops);
}

}  // namespace backtape::internal
