#include "c/kernels/cpu/simd/normalization_loops.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>

#include "c/core/host_allocator.h"
#include "c/kernels/cpu/simd/double_lanes.h"
#include "c/kernels/cpu/simd/reduce_row.h"
#include "c/kernels/cpu/simd/vector.h"
#include "c/kernels/math/moments.h"
#include "c/kernels/math/reducers.h"

namespace backtape::internal {
namespace {

using V = Vec<double>;
constexpr int64_t kStep = kLanes<double>;

// Rows that are taken together: in a layer, so that their square roots and divisions overlap, and
// in a batch, so that a column's numbers stay in registers.
constexpr int64_t kRowsTogether = 8;

[[gnu::always_inline]] inline Frame<V> InEachLane(const Frame<>& frame) {
  return {Broadcast(frame.unit), Broadcast(frame.pivot)};
}

[[gnu::always_inline]] inline NormMap<V> InEachLane(const NormMap<>& map) {
  return {InEachLane(map.frame), Broadcast(map.slope), Broadcast(map.intercept),
          Broadcast(map.gain), Broadcast(map.parameter)};
}

// With kIsBackward, the gradients are dy * scale.
template <bool kIsSurvey, bool kIsBackward, typename T>
[[gnu::always_inline]] inline DeviationSums<> SumRow(const NormRows<T>& row, const T* scale,
                                                     const Frame<>& row_frame) {
  // Runs keep a long sum accurate.
  constexpr int64_t kRun = 2048;
  const Frame<V> frame = InEachLane(row_frame);
  DeviationSums<V> total{};
  for (int64_t first = 0; first < row.columns; first += kRun) {
    DeviationSums<V> sums{};
    ForEachVector(first, std::min(first + kRun, row.columns), [&](int64_t j, auto access) {
      const V d = access.Trim(frame.Deviation(access.Read(row.x + j)));
      sums.Add<kIsSurvey>(d);
      if (kIsBackward) sums.AddGradient(d, access.Read(row.dy + j) * access.Read(scale + j));
    });
    total = total + sums;
  }
  const auto across = [](V lanes) { return CombineLanes<SumReducer<double>>(lanes); };
  return {across(total.plain), across(total.spread), kIsBackward ? across(total.gradient) : 0,
          kIsBackward ? across(total.product) : 0};
}

// Calls `body(row, moments)` for each row.
template <bool kIsBackward, typename T, typename Body>
[[gnu::always_inline]] inline void ForEachRow(const NormRows<T>& all, const T* scale,
                                              double epsilon, bool is_centered, Body body) {
  const auto kept = [is_centered](const DeviationSums<>& sums) {
    return is_centered ? sums : sums.Uncentered();
  };
  // Long rows go alone, so that the body finds them in the cache.
  const int64_t together = std::clamp<int64_t>(2048 / all.columns, 1, kRowsTogether);
  std::optional<Moments> moments[kRowsTogether];
  for (int64_t first = 0; first < all.rows; first += together) {
    const int64_t count = std::min(together, all.rows - first);
    for (int64_t i = 0; i < count; ++i) {
      const NormRows<T> row = all.Part(first + i, first + i + 1);
      Frame<> frame = FirstFrame(is_centered ? row.x[0] : 0);
      if constexpr (kNeedsSurvey<T>) {
        frame = SurveyedFrame(frame, kept(SumRow<true, false>(row, scale, frame)), row.columns,
                              epsilon);
      }
      moments[i].emplace(frame, kept(SumRow<false, kIsBackward>(row, scale, frame)), row.columns,
                         epsilon);
    }
    for (int64_t i = 0; i < count; ++i) body(all.Part(first + i, first + i + 1), *moments[i]);
  }
}

template <typename T>
[[gnu::flatten]] void LayerNorm(const NormRows<T>& rows, const T* scale, const T* offset,
                                double epsilon) {
  const bool is_centered = offset != nullptr;
  ForEachRow<false>(rows, scale, epsilon, is_centered,
                    [=](NormRows<T> row, const Moments& moments) {
                      const NormMap<V> map = InEachLane(moments.ForwardMap());
                      ForEachVector(0, row.columns, [&](int64_t j, auto access) {
                        const V standardized = map.Line(access.Read(row.x + j));
                        const V shift = is_centered ? access.Read(offset + j) : V{};
                        access.Write(row.result + j, standardized * access.Read(scale + j) + shift);
                      });
                    });
}

template <typename T>
[[gnu::flatten]] void LayerNormGrad(const NormRows<T>& rows, const T* scale, double epsilon,
                                    double* dscale, double* doffset) {
  const bool is_centered = doffset != nullptr;
  ForEachRow<true>(rows, scale, epsilon, is_centered, [=](NormRows<T> row, const Moments& moments) {
    const NormMap<V> forward = InEachLane(moments.ForwardMap());
    const NormMap<V> backward = InEachLane(moments.BackwardMap());
    ForEachVector(0, row.columns, [&](int64_t j, auto access) {
      const V x = access.Read(row.x + j);
      const V dy = access.Read(row.dy + j);
      access.Write(row.result + j, backward.Backward(x, dy * access.Read(scale + j)));
      access.Write(dscale + j, access.Read(dscale + j) + dy * forward.Line(x));
      if (is_centered) access.Write(doffset + j, access.Read(doffset + j) + dy);
    });
  });
}

// A struct of doubles per column, as a struct of vectors per vector of columns.
template <template <typename> class Struct>
class ColumnVectors {
 public:
  // All are zero.
  explicit ColumnVectors(int64_t columns)
      : columns_(columns), vectors_((columns + kStep - 1) / kStep) {
    std::fill_n(vectors_.data(), (columns + kStep - 1) / kStep, Struct<V>{});
  }

  ColumnVectors(int64_t columns, const Struct<double>* from) : ColumnVectors(columns) {
    for (int64_t j = 0; j < columns_; ++j) {
      for (size_t field = 0; field < kFields; ++field) {
        std::memcpy(Lane(j, field), reinterpret_cast<const double*>(from + j) + field,
                    sizeof(double));
      }
    }
  }

  void CopyTo(Struct<double>* to) const {
    for (int64_t j = 0; j < columns_; ++j) {
      for (size_t field = 0; field < kFields; ++field) {
        std::memcpy(reinterpret_cast<double*>(to + j) + field, Lane(j, field), sizeof(double));
      }
    }
  }

  Struct<V>& At(int64_t column) const { return vectors_.data()[column / kStep]; }

 private:
  static constexpr size_t kFields = sizeof(Struct<double>) / sizeof(double);

  double* Lane(int64_t column, size_t field) const {
    return reinterpret_cast<double*>(&At(column)) + field * kStep + column % kStep;
  }

  int64_t columns_;
  Scratch<Struct<V>> vectors_;
};

// Asks for a tile's worth of bytes, from `ahead` bytes after `from`. They need not exist.
template <typename T>
[[gnu::always_inline]] inline void PrefetchTile(const T* from, size_t ahead) {
  constexpr size_t kCacheLine = 64;
  const uintptr_t start = reinterpret_cast<uintptr_t>(from) + ahead;
  for (size_t byte = 0; byte < kRowsTogether * kStep * sizeof(T); byte += kCacheLine) {
    __builtin_prefetch(reinterpret_cast<const void*>(start + byte));  // NOLINT(*-int-to-ptr)
  }
}

// Calls `body(rows, column, access)` for each tile, which is a vector of columns of a few rows.
//
// Going down short rows defeats the processor's own prefetching, so the memory of later tiles is
// asked for in order. That saves two fifths of the time at 64 floats a row.
template <bool kWrites, typename T, typename Body>
[[gnu::always_inline]] inline void ForEachTile(const NormRows<T>& all, Body body) {
  constexpr size_t kLeastAhead = size_t{8} << 10;
  constexpr size_t kMostAhead = size_t{64} << 10;
  const size_t ahead = std::max<size_t>(kLeastAhead, kRowsTogether * all.columns * sizeof(T));
  for (int64_t first = 0; first < all.rows; first += kRowsTogether) {
    const NormRows<T> rows = all.Part(first, std::min(first + kRowsTogether, all.rows));
    const bool prefetches = ahead <= kMostAhead && rows.rows == kRowsTogether;
    ForEachVector(0, all.columns, [&](int64_t j, auto access) {
      if (prefetches) {
        PrefetchTile(rows.x + j * kRowsTogether, ahead);
        if (rows.dy != nullptr) PrefetchTile(rows.dy + j * kRowsTogether, ahead);
        if (kWrites) PrefetchTile(rows.result + j * kRowsTogether, ahead);
      }
      body(rows, j, access);
    });
  }
}

// Calls `body(offset)` for a column's element in each row of a tile.
template <typename T, typename Body>
[[gnu::always_inline]] inline void DownColumn(const NormRows<T>& rows, int64_t column, Body body) {
  for (int64_t i = column; i < rows.rows * rows.columns; i += rows.columns) body(i);
}

// Local copies stay in registers while results are stored. They are made by member, since GCC
// copies a whole struct in halves of vectors, which stalls the loads that follow.
[[gnu::always_inline]] inline Frame<V> InRegisters(const Frame<V>& frame) {
  return {frame.unit, frame.pivot};
}

[[gnu::always_inline]] inline NormMap<V> InRegisters(const NormMap<V>& map) {
  return {InRegisters(map.frame), map.slope, map.intercept, map.gain, map.parameter};
}

template <typename T>
[[gnu::flatten]] void SumColumns(const NormRows<T>& all, const Frame<>* column_frames,
                                 bool is_survey, DeviationSums<>* column_sums) {
  const ColumnVectors<Frame> frames(all.columns, column_frames);
  const ColumnVectors<DeviationSums> totals(all.columns);
  ForEachTile</*kWrites=*/false>(all, [&](NormRows<T> rows, int64_t j, auto access) {
    const Frame<V> frame = InRegisters(frames.At(j));
    const auto deviation = [&](int64_t i) { return frame.Deviation(access.Read(rows.x + i)); };
    DeviationSums<V>& total = totals.At(j);
    DeviationSums<V> sums{};
    if (kNeedsSurvey<T> && is_survey) {
      DownColumn(rows, j, [&](int64_t i) { sums.Add<true>(deviation(i)); });
    } else if (rows.dy == nullptr) {
      DownColumn(rows, j, [&](int64_t i) { sums.Add<false>(deviation(i)); });
    } else {
      DownColumn(rows, j, [&](int64_t i) {
        const V d = deviation(i);
        sums.Add<false>(d);
        sums.AddGradient(d, access.Read(rows.dy + i));
      });
      total.gradient += sums.gradient;
      total.product += sums.product;
    }
    total.plain += sums.plain;
    total.spread += sums.spread;
  });
  totals.CopyTo(column_sums);
}

template <typename T>
[[gnu::flatten]] void MapColumns(const NormRows<T>& all, const NormMap<>* column_maps) {
  const ColumnVectors<NormMap> maps(all.columns, column_maps);
  ForEachTile</*kWrites=*/true>(all, [&](NormRows<T> rows, int64_t j, auto access) {
    const NormMap<V> map = InRegisters(maps.At(j));
    if (rows.dy == nullptr) {
      return DownColumn(rows, j, [&](int64_t i) {
        access.Write(rows.result + i, map.Forward(access.Read(rows.x + i)));
      });
    }
    DownColumn(rows, j, [&](int64_t i) {
      access.Write(rows.result + i,
                   map.Backward(access.Read(rows.x + i), access.Read(rows.dy + i)));
    });
  });
}

template <typename T>
NormalizationLoops<T> LoopsOf() {
  return {LayerNorm<T>, LayerNormGrad<T>, SumColumns<T>, MapColumns<T>};
}

}  // namespace

void FillNormalizationLoops(AllNormalizationLoops& loops) {
  loops = {LoopsOf<float>(), LoopsOf<double>()};
}

}  // namespace backtape::internal
