// The single-threaded parts of reductions and searches that each instruction set provides.

#ifndef BACKTAPE_C_KERNELS_CPU_SIMD_REDUCTION_LOOPS_H_
#define BACKTAPE_C_KERNELS_CPU_SIMD_REDUCTION_LOOPS_H_

#include <bit>
#include <cstdint>
#include <tuple>
#include <type_traits>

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

// An upper bound on log2 of the size of a product, which is too high by at most 0.09 for each
// normal factor. A double's bits, read as a fixed-point number, are nearly its logarithm.
template <typename T>
struct LogSizeReducer : SumReducer<T> {
  template <typename V>
  static V Map(V x) {
    using Bits = std::conditional_t<std::is_same_v<V, double>, int64_t, decltype(x < V{})>;
    // The top 52 bits of the size become the fraction of a number from 2048 to 4096.
    const Bits bits = (std::bit_cast<Bits>(x) & INT64_MAX) >> 11 | std::bit_cast<int64_t>(2048.0);
    return x == 0 ? V{} - math::kInfinity<double> : std::bit_cast<V>(bits) - (2048 + 1023 - 0.09);
  }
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
               ReduceLoop<LogSizeReducer<float>>, ReduceLoop<LogSizeReducer<double>>,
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
