// Rows are taken a block at a time, and each step runs over the whole block. The exponentials then
// fill whole vectors however short the rows are, and no step waits for the stores of the last.

#include "c/kernels/cpu/simd/softmax_loops.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "c/core/host_allocator.h"
#include "c/kernels/cpu/simd/double_lanes.h"
#include "c/kernels/cpu/simd/reduce_row.h"
#include "c/kernels/cpu/simd/vector.h"
#include "c/kernels/cpu/simd/vector_math.h"
#include "c/kernels/math/cross_entropy.h"
#include "c/kernels/math/reducers.h"
#include "c/kernels/math/row_differences.h"

namespace backtape::internal {
namespace {

constexpr int64_t kMaxBlockRows = 64;
constexpr int64_t kBlockElements = 2048;

int64_t BlockRows(int64_t rows, int64_t classes) {
  return std::clamp<int64_t>(kBlockElements / classes, 1, std::min(rows, kMaxBlockRows));
}

// `y[i] = function(x[i]...)` on vectors. `y` may be one of `x`.
template <typename T, typename Function, typename... Inputs>
[[gnu::always_inline]] inline void MapRow(int64_t count, T* y, Function function,
                                          const Inputs*... x) {
  if (count < kLanes<T>) {
    StorePartial(y, function(LoadPartial(x, count)...), count);
    return;
  }
  // The last vector overlaps the one before it, so it is computed before anything is stored.
  const int64_t last = count - kLanes<T>;
  const Vec<T> tail = function(Load(x + last)...);
  for (int64_t i = 0; i < last; i += kLanes<T>) Store(y + i, function(Load(x + i)...));
  Store(y + last, tail);
}

// Subtracts from each row its maximum.
template <typename T>
[[gnu::noinline]] void Shift(const T* logits, int64_t rows, int64_t classes, T* shifted) {
  T maxima[kMaxBlockRows];
  for (int64_t i = 0; i < rows; ++i) {
    maxima[i] = ReduceRow<MaxReducer<T>>(logits + i * classes, classes);
  }
  for (int64_t i = 0; i < rows; ++i) {
    const T maximum = maxima[i];
    MapRow(
        classes, shifted + i * classes, [maximum](Vec<T> x) { return x - maximum; },
        logits + i * classes);
  }
}

template <typename T>
[[gnu::noinline]] void SumRows(const T* x, int64_t rows, int64_t classes, double* totals) {
  for (int64_t i = 0; i < rows; ++i) totals[i] = ReduceRow<SumReducer<T>>(x + i * classes, classes);
}

// Writes the exponentials, and their sum in each row.
template <typename T>
[[gnu::noinline]] void Exponentiate(const T* shifted, int64_t rows, int64_t classes,
                                    T* exponentials, double* totals) {
  MapRow(rows * classes, exponentials, [](Vec<T> x) { return math::Exp(x); }, shifted);
  SumRows(exponentials, rows, classes, totals);
}

// Per row, the sum of the exponentials without the 1 that the maximum gave.
template <typename T>
[[gnu::noinline]] void SumRests(const T* exponentials, int64_t rows, int64_t classes,
                                const double* totals, double* rests) {
  using Reducer = SumBelowOneReducer<T>;
  for (int64_t i = 0; i < rows; ++i) {
    rests[i] = totals[i] < Reducer::kNearOne
                   ? ReduceRow<Reducer>(exponentials + i * classes, classes)
                   : totals[i] - 1;
  }
}

// The plain logarithm is the quicker one.
template <typename T>
T LogOfTotal(double total, double rest) {
  return static_cast<T>(total < SumBelowOneReducer<T>::kNearOne ? std::log1p(rest)
                                                                : std::log(total));
}

// Turns exponentials into probabilities.
template <typename T>
[[gnu::noinline]] void Normalize(T* x, int64_t rows, int64_t classes, const double* totals) {
  for (int64_t i = 0; i < rows; ++i, x += classes) {
    const T scale = static_cast<T>(1 / totals[i]);
    MapRow(classes, x, [scale](Vec<T> exponential) { return exponential * scale; }, x);
  }
}

// Calls `body(first_row, rows)` for each block.
template <typename Body>
void ForEachBlock(int64_t rows, int64_t classes, Body body) {
  const int64_t step = BlockRows(rows, classes);
  for (int64_t first = 0; first < rows; first += step) body(first, std::min(step, rows - first));
}

template <typename T>
void Softmax(const T* logits, int64_t all_rows, int64_t classes, T* output) {
  ForEachBlock(all_rows, classes, [&](int64_t first, int64_t rows) {
    T* block = output + first * classes;
    double totals[kMaxBlockRows];
    Shift(logits + first * classes, rows, classes, block);
    Exponentiate(block, rows, classes, block, totals);
    Normalize(block, rows, classes, totals);
  });
}

template <typename T>
void LogSoftmax(const T* logits, int64_t all_rows, int64_t classes, T* output) {
  const Scratch<T> exponentials(BlockRows(all_rows, classes) * classes);
  ForEachBlock(all_rows, classes, [&](int64_t first, int64_t rows) {
    T* block = output + first * classes;
    double totals[kMaxBlockRows];
    double rests[kMaxBlockRows];
    Shift(logits + first * classes, rows, classes, block);
    Exponentiate(block, rows, classes, exponentials.data(), totals);
    SumRests(exponentials.data(), rows, classes, totals, rests);
    for (int64_t i = 0; i < rows; ++i) {
      T* row = block + i * classes;
      const T log_total = LogOfTotal<T>(totals[i], rests[i]);
      MapRow(classes, row, [log_total](Vec<T> shifted) { return shifted - log_total; }, row);
    }
  });
}

template <typename T>
void CrossEntropy(const T* logits, const T* all_labels, int64_t all_rows, int64_t classes, T* loss,
                  T* backprop) {
  const Scratch<T> scratch(BlockRows(all_rows, classes) * classes);
  ForEachBlock(all_rows, classes, [&](int64_t first, int64_t rows) {
    const T* labels = all_labels + first * classes;
    T* block = backprop + first * classes;
    T* terms = scratch.data();
    double totals[kMaxBlockRows];
    double rests[kMaxBlockRows];
    Shift(logits + first * classes, rows, classes, terms);
    Exponentiate(terms, rows, classes, block, totals);
    SumRests(block, rows, classes, totals, rests);
    Normalize(block, rows, classes, totals);

    for (int64_t i = 0; i < rows; ++i) {
      const Vec<T> log_total = Broadcast(LogOfTotal<T>(totals[i], rests[i]));
      const T* row = logits + (first + i) * classes;
      const Vec<T> maximum = Broadcast(static_cast<T>(ReduceRow<MaxReducer<T>>(row, classes)));
      const auto term = [maximum, log_total](Vec<T> label, Vec<T> logit) {
        return CrossEntropyTerm(label, logit, maximum, log_total);
      };
      MapRow(classes, terms + i * classes, term, labels + i * classes, row);
    }
    SumRows(terms, rows, classes, totals);
    for (int64_t i = 0; i < rows; ++i) loss[first + i] = static_cast<T>(totals[i]);

    double other_labels[kMaxBlockRows];
    const auto unless_dominant = [](Vec<T> label, Vec<T> probability) {
      return IsDominant(probability) ? Vec<T>{} : label;
    };
    MapRow(rows * classes, terms, unless_dominant, labels, block);
    SumRows(terms, rows, classes, other_labels);
    SumRows(labels, rows, classes, totals);
    for (int64_t i = 0; i < rows; ++i) {
      const CrossEntropyRow<Vec<T>> row = {Broadcast(static_cast<T>(totals[i])),
                                           Broadcast(static_cast<T>(other_labels[i])),
                                           Broadcast(static_cast<T>(rests[i] / (1 + rests[i])))};
      const auto gradient = [&row](Vec<T> label, Vec<T> probability) {
        return row.Gradient(label, probability);
      };
      MapRow(classes, block + i * classes, gradient, labels + i * classes, block + i * classes);
    }
  });
}

template <typename T, typename Index>
void SparseCrossEntropy(const T* logits, const Index* labels, int64_t all_rows, int64_t classes,
                        T* loss, T* backprop) {
  ForEachBlock(all_rows, classes, [&](int64_t first, int64_t rows) {
    T* block = backprop + first * classes;
    const auto labelled = [&](int64_t i) -> T& { return block[i * classes + labels[first + i]]; };
    T shifted[kMaxBlockRows];
    double totals[kMaxBlockRows];
    double rests[kMaxBlockRows];
    Shift(logits + first * classes, rows, classes, block);
    for (int64_t i = 0; i < rows; ++i) shifted[i] = labelled(i);
    Exponentiate(block, rows, classes, block, totals);
    SumRests(block, rows, classes, totals, rests);
    Normalize(block, rows, classes, totals);
    for (int64_t i = 0; i < rows; ++i) {
      loss[first + i] = LogOfTotal<T>(totals[i], rests[i]) - shifted[i];
      const CrossEntropyRow<T> row = {1, 0, static_cast<T>(rests[i] / totals[i])};
      labelled(i) = row.Gradient(1, labelled(i));
    }
  });
}

// Up to this many classes, sums across the lanes would cost more than the rest of a row's work.
constexpr int64_t kShortRow = 24;

// For short rows: each lane takes a row of its own.
template <typename T, RowDifference kKind>
[[gnu::noinline, gnu::flatten]] void ShortRowDifferences(const T* values, const T* weights,
                                                         int64_t all_rows, int64_t classes,
                                                         T* output) {
  constexpr int64_t kRows = kLanes<double>;
  for (int64_t first = 0; first < all_rows; first += kRows) {
    // Spare lanes repeat the last row.
    int64_t starts[kRows];
    for (int64_t i = 0; i < kRows; ++i) starts[i] = std::min(first + i, all_rows - 1) * classes;
    const auto read_column = [&starts](const T* from) {
      return [&]<size_t... kRow>(std::index_sequence<kRow...>) {
        return Vec<double>{from[starts[kRow]]...};
      }(std::make_index_sequence<kRows>());
    };
    Vec<double> v[kShortRow];
    Vec<double> w[kShortRow];
    Vec<double> sizes{};
    for (int64_t j = 0; j < classes; ++j) {
      v[j] = read_column(values + j);
      w[j] = read_column(weights + j);
      sizes += math::Abs(w[j]);
    }
    DifferenceSums<kKind, Vec<double>> sums{};
    for (int64_t j = 0; j < classes; ++j) sums.Add(v[j], w[j], sizes);
    for (int64_t j = 0; j < classes; ++j) {
      T column[kRows];
      Whole::Write(column, sums.Result(v[j], w[j], sizes));
      for (int64_t i = 0; i < kRows; ++i) output[starts[i] + j] = column[i];
    }
  }
}

template <typename T, RowDifference kKind>
[[gnu::flatten]] void RowDifferences(const T* values, const T* weights, int64_t rows,
                                     int64_t classes, T* output) {
  if (classes <= kShortRow)
    return ShortRowDifferences<T, kKind>(values, weights, rows, classes, output);
  using Doubles = Vec<double>;
  const auto across = [](Doubles lanes) {
    return Broadcast(CombineLanes<SumReducer<double>>(lanes));
  };
  for (int64_t i = 0; i < rows; ++i, values += classes, weights += classes, output += classes) {
    Doubles sizes{};
    ForEachVector(0, classes,
                  [&](int64_t j, auto access) { sizes += math::Abs(access.Read(weights + j)); });
    const Doubles weight_sizes = across(sizes);
    DifferenceSums<kKind, Doubles> sums{};
    ForEachVector(0, classes, [&](int64_t j, auto access) {
      sums.Add(access.Read(values + j), access.Read(weights + j), weight_sizes);
    });
    sums = {across(sums.heavy_value), across(sums.heavy_weight), across(sums.other_terms),
            across(sums.other_weights)};
    ForEachVector(0, classes, [&](int64_t j, auto access) {
      access.Write(output + j,
                   sums.Result(access.Read(values + j), access.Read(weights + j), weight_sizes));
    });
  }
}

template <typename T>
SoftmaxLoopsOf<T> LoopsOf() {
  return {Softmax<T>,
          LogSoftmax<T>,
          RowDifferences<T, RowDifference::kCenter>,
          RowDifferences<T, RowDifference::kBalance>,
          CrossEntropy<T>,
          SparseCrossEntropy<T, int32_t>,
          SparseCrossEntropy<T, int64_t>};
}

}  // namespace

void FillSoftmaxLoops(SoftmaxLoops& loops) { loops = {LoopsOf<float>(), LoopsOf<double>()}; }

}  // namespace backtape::internal
