// Reduces along any axes, in an order that depends only on the shape. A fold is as drivers.h
// describes it; here `Store` is called once for each element of the final result.

#ifndef BACKTAPE_C_KERNELS_PORTABLE_REDUCE_H_
#define BACKTAPE_C_KERNELS_PORTABLE_REDUCE_H_

#include <algorithm>
#include <cstdint>

#include "c/core/shape.h"
#include "c/kernels/math/reducers.h"
#include "c/kernels/math/wide_sum.h"
#include "c/kernels/plans/reduction_plan.h"
#include "c/kernels/plans/strided_layout.h"
#include "c/kernels/portable/drivers.h"
#include "c/ops/plans/reduction_attributes.h"
#include "c/ops/plans/shape_rules.h"

namespace backtape::internal::BACKTAPE_BUILD {

// Cuts a long axis into enough pieces to occupy a GPU.
inline ReductionGrid CutIntoPieces(const ReductionPass& pass) {
  constexpr int64_t kEnoughBlocks = 1024;
  constexpr int64_t kColumnsPerBlock = 32;
  constexpr int64_t kMinPieceElements = 8192;
  const int64_t blocks =
      std::max<int64_t>(1, pass.outer * CeilDivide(pass.inner, kColumnsPerBlock));
  const int64_t piece_size =
      std::max(kMinPieceElements / std::clamp<int64_t>(pass.inner, 1, kColumnsPerBlock),
               CeilDivide(pass.size, CeilDivide(kEnoughBlocks, blocks)));
  if (piece_size >= pass.size) return {pass.outer, pass.size, pass.inner, 1, pass.size};
  return {pass.outer, pass.size, pass.inner, CeilDivide(pass.size, piece_size), piece_size};
}

// A fold whose ends may be arrays of accumulators, so that one instantiation serves every pass.
template <typename Fold>
struct StagedFold {
  using Accumulator = typename Fold::Accumulator;

  Fold fold;
  const Accumulator* from;
  Accumulator* to;

  BACKTAPE_HOST_DEVICE Accumulator Identity() const { return fold.Identity(); }
  BACKTAPE_HOST_DEVICE Accumulator Load(int64_t offset, int64_t position) const {
    return from != nullptr ? from[offset] : fold.Load(offset, position);
  }
  BACKTAPE_HOST_DEVICE Accumulator Combine(Accumulator a, Accumulator b) const {
    return fold.Combine(a, b);
  }
  BACKTAPE_HOST_DEVICE void Store(int64_t offset, Accumulator total) const {
    if (to != nullptr) {
      to[offset] = total;
    } else {
      fold.Store(offset, total);
    }
  }
};

template <typename Fold>
void Reduce(DeviceCall& call, const ReductionPlan& plan, const Fold& fold) {
  StagedFold<Fold> stage{fold, nullptr, nullptr};
  const auto run = [&](const ReductionGrid& grid, bool is_last) {
    const int64_t results = grid.outer * grid.pieces * grid.inner;
    stage.from = stage.to;
    stage.to = is_last ? nullptr : call.Temporary<typename Fold::Accumulator>(results);
    ReducePieces(call, grid, stage);
  };
  for (int i = 0; i < plan.num_passes; ++i) {
    const bool is_last = i + 1 == plan.num_passes;
    const ReductionGrid grid = CutIntoPieces(plan.passes[i]);
    run(grid, is_last && grid.pieces == 1);
    if (grid.pieces > 1) run({grid.outer, grid.pieces, grid.inner, 1, grid.pieces}, is_last);
  }
}

// Along one axis, on which `Load` gets the position.
template <typename Fold>
void ReduceAxis(DeviceCall& call, const ReductionPass& pass, const Fold& fold) {
  Reduce(call, {.num_passes = 1, .passes = {pass}}, fold);
}

// The axes that a call of a reduction combines.
inline AxisSet AxesOf(const DeviceCall& call) {
  return ToAxisSet(ReductionAttributes(call.attributes()).axis, call.input(0).rank());
}

// The call's first input along `axes`, to its first output. Either may be empty. The fold sees
// each element as `parts` numbers, which it reduces apart.
template <typename Fold>
void ReduceAxes(DeviceCall& call, AxisSet axes, const Fold& fold, int parts = 1) {
  if (call.input(0).num_elements() == 0) {
    return ReduceAxis(call, {call.output(0).num_elements(), 0, parts}, fold);
  }
  Reduce(call, ByParts(PlanReduction(call.input(0).shape(), axes), parts), fold);
}

// The fold of a reducer and a finisher from c/kernels/math/reducers.h.
template <typename Reducer, typename Finisher, typename Result = typename Reducer::Input>
struct ReducerFold {
  using Accumulator = typename Reducer::Accumulator;

  const typename Reducer::Input* input;
  Result* output;
  Finisher finisher;

  BACKTAPE_HOST_DEVICE Accumulator Identity() const { return Reducer::Identity(); }
  BACKTAPE_HOST_DEVICE Accumulator Load(int64_t offset, int64_t /*position*/) const {
    return Reducer::Map(static_cast<Accumulator>(input[offset]));
  }
  BACKTAPE_HOST_DEVICE Accumulator Combine(Accumulator a, Accumulator b) const {
    return Reducer::Combine(a, b);
  }
  BACKTAPE_HOST_DEVICE void Store(int64_t offset, Accumulator total) const {
    output[offset] = static_cast<Result>(finisher(total));
  }
};

// A reducer's `Combine`, for a team's `Reduce`.
template <typename Reducer>
struct CombineBy {
  template <typename V>
  BACKTAPE_HOST_DEVICE V operator()(V a, V b) const {
    return Reducer::Combine(a, b);
  }
};

// One thread's part of a sum of floating-point T.
template <typename T>
class RunningSum {
 public:
  BACKTAPE_HOST_DEVICE void Add(double term) { part_.Add(term); }

  // The sum of all the team's parts.
  template <typename Team>
  BACKTAPE_HOST_DEVICE double Total(const Team& team) const {
    return team.Reduce(part_.Total(), CombineBy<SumReducer<double>>{});
  }

 private:
  WideSum<T> part_{};
};

}  // namespace backtape::internal::BACKTAPE_BUILD

#endif  // BACKTAPE_C_KERNELS_PORTABLE_REDUCE_H_
