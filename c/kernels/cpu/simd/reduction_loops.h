// The single-threaded parts of reductions and searches that each instruction set provides.

#ifndef BACKTAPE_C_KERNELS_CPU_SIMD_REDUCTION_LOOPS_H_
#define BACKTAPE_C_KERNELS_CPU_SIMD_REDUCTION_LOOPS_H_

#include <cstdint>
#include <tuple>

#include "c/kernels/math/reducers.h"
#include "c/kernels/math/wide_sum.h"

namespace backtape::internal {

// `count` consecutive matrices of `rows` rows that are `stride` apart. The first `columns` columns
// of each are reduced, to `count * columns` results. No size is zero, and a single column is
// reduced fastest when `stride` is 1.
struct ReductionTile {
  int64_t count, rows, columns, stride;
};

template <typename Reducer>
struct ReduceLoop {
  using Input = typename Reducer::Input;
  using Accumulator = typename Reducer::Accumulator;

  void (*reduce)(const Input* x, const ReductionTile& tile, Accumulator* totals);
};

// Has no `Map` or `Combine`: its loop shifts a whole tile by its maxima, and then sums.
template <typename T>
struct LogSumExpReducer {
  using Input = T;
  using Accumulator = double;
  using Partials = LogSumExpReducer<double>;

  static constexpr double Identity() { return -math::kInfinity<double>; }
};

// For MaxReducer and MinReducer.
template <typename Reducer>
struct SearchLoop {
  using T = typename Reducer::Input;

  // Writes each column's extreme, and the first row that holds it.
  void (*search)(const T* x, const ReductionTile& tile, T* extremes, int32_t* rows);
};

template <typename T>
struct FiniteLoop {
  bool (*all_finite)(const T* x, int64_t count);
};

// The loops of `PlainRowLoops` in c/kernels/portable/row_adder.h, under the same names.
template <typename T>
struct RowLoops {
  void (*Add)(const T* terms, int64_t width, T* row);
  void (*Widen)(const T* row, int64_t width, WideSum<T>* sums);
  void (*AddWide)(const T* terms, int64_t width, WideSum<T>* sums);
  void (*Round)(const WideSum<T>* sums, int64_t width, T* row);
};

template <typename... Reals>
using ReductionLoopsOf =
    std::tuple<ReduceLoop<SumReducer<Reals>>..., ReduceLoop<MaxReducer<Reals>>...,
               ReduceLoop<MinReducer<Reals>>..., ReduceLoop<ScaledSumReducer>,
               ReduceLoop<ProdReducer<float>>, ReduceLoop<ProdReducer<double>>,
               ReduceLoop<SquareSumReducer<float>>, ReduceLoop<SquareSumReducer<double>>,
               ReduceLoop<LogSumExpReducer<float>>, ReduceLoop<LogSumExpReducer<double>>,
               SearchLoop<MaxReducer<Reals>>..., SearchLoop<MinReducer<Reals>>...,
               RowLoops<Reals>..., FiniteLoop<float>, FiniteLoop<double>>;

// A reducer that is listed here gets its loops.
using ReductionLoops = ReductionLoopsOf<float, double, int32_t, int64_t, uint8_t>;

// Defined in each variant.
void FillReductionLoops(ReductionLoops& loops);

}  // namespace backtape::internal

#endif  // BACKTAPE_C_KERNELS_CPU_SIMD_REDUCTION_LOOPS_H_
