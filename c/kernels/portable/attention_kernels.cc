// The ops around attention: rotary embeddings, and writes to a cache of keys or values.

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "c/core/status_macros.h"
#include "c/kernels/math/math_functions.h"
#include "c/kernels/plans/strided_layout.h"
#include "c/kernels/portable/build.h"
#include "c/kernels/portable/drivers.h"
#include "c/kernels/portable/families.h"
#include "c/ops/plans/attention_attributes.h"

namespace backtape::internal::BACKTAPE_BUILD {
namespace {

// An input of either of two dtypes, read as doubles. A scalar is the same at every index.
template <typename Narrow, typename Wide>
struct AsDoubles {
  AsDoubles(const DeviceCall& call, size_t i) : is_scalar(call.input(i).rank() == 0) {
    if (call.input(i).dtype() == DTypeOf<Wide>()) {
      wide = call.input_data<Wide>(i);
    } else {
      narrow = call.input_data<Narrow>(i);
    }
    if (!is_scalar || !call.IsOnHost(i)) return;
    from_host = At(0);
    narrow = nullptr;
    wide = nullptr;
  }

  BACKTAPE_HOST_DEVICE double At(int64_t i) const {
    if (wide != nullptr) return static_cast<double>(wide[is_scalar ? 0 : i]);
    return narrow != nullptr ? static_cast<double>(narrow[is_scalar ? 0 : i]) : from_host;
  }

  bool is_scalar;
  const Narrow* narrow = nullptr;
  const Wide* wide = nullptr;
  double from_host = 0;
};

template <typename T>
struct Turn {
  T cosine, sine;
};

// The positions for which a thread works out one pair's frequency once.
constexpr int64_t kPositionsPerRun = 16;

// Fills a table of [positions, pairs], which all heads share.
template <typename T>
struct TurnsBody {
  AsDoubles<int32_t, int64_t> positions;
  AsDoubles<float, double> factors;
  double base;
  int64_t num_positions, pairs;
  Turn<T>* turns;

  BACKTAPE_HOST_DEVICE void operator()(int64_t task) const {
    constexpr double kFullTurn = 6.283185307179586;
    const int64_t pair = task % pairs;
    const int64_t first = task / pairs * kPositionsPerRun;
    const double frequency =
        factors.At(pair) * math::Pow(base, -static_cast<double>(pair) / static_cast<double>(pairs));
    for (int64_t i = first; i < first + kPositionsPerRun && i < num_positions; ++i) {
      double angle =
          (positions.At(i) + static_cast<double>(positions.is_scalar ? i : 0)) * frequency;
      // Whole turns would use up the digits of a float.
      if constexpr (std::is_same_v<T, float>) {
        angle -= kFullTurn * math::Round(angle * (1 / kFullTurn));
      }
      turns[i * pairs + pair] = {math::Cos(static_cast<T>(angle)),
                                 math::Sin(static_cast<T>(angle))};
    }
  }
};

// Turns one row of features. The rows are [tables, any, positions, inner].
template <typename T>
struct RotateBody {
  Divisor rows_per_table, positions, inner;
  int64_t depth, pairs;
  // Pair i is the features i * `pair_stride` and that plus `partner`.
  int64_t pair_stride, partner;
  const Turn<T>* all_turns;
  const T* all_x;
  T* all_y;

  template <typename Team>
  BACKTAPE_HOST_DEVICE void operator()(const Team& team, int64_t row) const {
    const int64_t position = positions.Divide(inner.Divide(row).quotient).remainder;
    const Turn<T>* turns =
        all_turns + (rows_per_table.Divide(row).quotient * positions.value() + position) * pairs;
    const T* x = all_x + row * depth;
    T* y = all_y + row * depth;
    for (int64_t i = team.rank(); i < pairs; i += team.size()) {
      const Turn<T> turn = turns[i];
      const T a = x[i * pair_stride];
      const T b = x[i * pair_stride + partner];
      y[i * pair_stride] = a * turn.cosine - b * turn.sine;
      y[i * pair_stride + partner] = a * turn.sine + b * turn.cosine;
    }
    for (int64_t i = 2 * pairs + team.rank(); i < depth; i += team.size()) y[i] = x[i];
  }
};

void RotaryEmbeddingKernel(DeviceCall& call) {
  if (call.input(0).num_elements() == 0) return;
  const RotaryAttributes attributes(call.attributes());
  const Shape& x = call.input(0).shape();
  const int64_t depth = x.back();
  const int64_t rows = call.input(0).num_elements() / depth;
  const int64_t pairs = attributes.WidthFor(x, call.input(2).shape()) / 2;
  const int64_t positions = x[PositionAxis(x.size(), attributes.positions_first)];
  const int64_t inner = attributes.positions_first ? x[x.size() - 2] : 1;
  const int64_t tables = call.input(1).rank() == 0 ? 1 : call.input(1).num_elements() / positions;
  Dispatch(FloatTypes{}, call.input(0).dtype(), [&]<typename T>() {
    // A sine and a cosine take about as long as moving this many elements.
    constexpr int64_t kTurnCost = 16;
    auto* turns = call.Temporary<Turn<T>>(tables * positions * pairs);
    ForEach(call, CeilDivide(tables * positions, kPositionsPerRun) * pairs,
            TurnsBody<T>{{call, 1}, {call, 2}, attributes.base, tables * positions, pairs, turns},
            kPositionsPerRun * kTurnCost);
    ForEachRow(
        call, rows, depth,
        RotateBody<T>{Divisor(rows / tables), Divisor(positions), Divisor(inner), depth, pairs,
                      attributes.interleaved ? 2 : 1, attributes.interleaved ? 1 : pairs, turns,
                      call.input_data<T>(0), call.output_data<T>(0)});
  });
}

template <typename T>
struct CacheRowBody {
  UpdateGuard guard;
  Divisor positions;
  int64_t capacity, start, depth;
  const T* rows;
  T* cache;

  template <typename Team>
  BACKTAPE_HOST_DEVICE void operator()(const Team& team, int64_t row) const {
    if (!guard.Allows()) return;
    const Divisor::Result place = positions.Divide(row);
    T* to = cache + (place.quotient * capacity + start + place.remainder) * depth;
    for (int64_t i = team.rank(); i < depth; i += team.size()) to[i] = rows[row * depth + i];
  }
};

void WriteToCacheKernel(DeviceCall& call) {
  const ScalarInput<int64_t> input = call.Scalar<int64_t>(2);
  int64_t start = input.value;
  if (input.pointer != nullptr && !call.Download(input.pointer, sizeof(start), &start)) return;
  const AbstractTensorHandle& rows = call.input(1);
  const int64_t positions = rows.shape()[rows.rank() - 2];
  const int64_t capacity = call.input(0).shape()[rows.rank() - 2];
  if (start < 0) return call.Update(InvalidArgument("the position ", start, " is negative"));
  if (start > capacity - positions) {
    return call.Update(InvalidArgument("the cache has a capacity of ", capacity,
                                       " positions, and so no room for ", positions,
                                       " from position ", start, " on"));
  }
  if (rows.num_elements() == 0) return;
  const int64_t depth = rows.shape().back();
  Dispatch(FloatTypes{}, rows.dtype(), [&]<typename T>() {
    ForEachRow(call, rows.num_elements() / depth, depth,
               CacheRowBody<T>{call.GuardUpdates(), Divisor(positions), capacity, start, depth,
                               call.input_data<T>(1), call.variable_data<T>(0)});
  });
}

}  // namespace

void AddAttentionKernels(PortableKernelSet& kernels) {
  kernels.Add("RotaryEmbedding", RotaryEmbeddingKernel,
              {.may_overwrite = InputBit(0), .host_scalars = InputBit(1) | InputBit(2)});
  kernels.Add("WriteToCache", WriteToCacheKernel, {.host_scalars = InputBit(2)});
}

}  // namespace backtape::internal::BACKTAPE_BUILD
