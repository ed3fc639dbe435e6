// GatherV2 and its adjoint, AxisScatterAdd.

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "c/kernels/gpu/gpu_families.h"
#include "c/kernels/plans/gather_plan.h"
#include "c/kernels/plans/strided_layout.h"
#include "c/kernels/portable/build.h"
#include "c/kernels/portable/drivers.h"
#include "c/kernels/portable/indices.h"
#include "c/kernels/portable/scattered_sums.h"
#include "c/kernels/portable/words.h"
#include "c/ops/plans/gather_attributes.h"

namespace backtape::internal::BACKTAPE_BUILD {
namespace {

GatherPlan PlanOf(const DeviceCall& call) {
  return PlanGather(call.input(0).shape(), call.input(1).shape(),
                    GatherAttributes(call.attributes()));
}

// Follows the indices from an element of the gathered tensor to its place in the indexed one.
struct GatherRoute {
  static constexpr int64_t kBadIndex = -1;

  GatherRoute(DeviceCall& call, const GatherPlan& plan)
      : indices(call, 1),
        check(call.CheckIndices(1, plan.size)),
        inner(plan.inner),
        count(plan.count),
        groups_per_batch(plan.groups_per_batch) {}

  BACKTAPE_HOST_DEVICE int64_t operator()(int64_t gathered) const {
    const Divisor::Result slice = inner.Divide(gathered);
    const Divisor::Result group = count.Divide(slice.quotient);
    const int64_t batch = groups_per_batch.Divide(group.quotient).quotient;
    const int64_t position = batch * count.value() + group.remainder;
    const int64_t index = indices[position];
    if (!check.Accepts(position, index)) return kBadIndex;
    return (group.quotient * check.input.size + index) * inner.value() + slice.remainder;
  }

  IndexInput indices;
  ValueCheck check;
  Divisor inner, count, groups_per_batch;
};

template <typename Word>
struct GatherBody {
  const Word* params;
  Word* output;
  GatherRoute route;

  BACKTAPE_HOST_DEVICE void operator()(int64_t i) const {
    const int64_t from = route(i);
    output[i] = from == GatherRoute::kBadIndex ? Word{} : params[from];
  }
};

void GatherKernel(DeviceCall& call) {
  GatherPlan plan = PlanOf(call);
  if (call.output(0).num_elements() == 0) return CheckAllIndices(call, 1, plan.size);
  const size_t slice_bytes = plan.inner * DTypeSize(call.input(0).dtype());
  const size_t word_size =
      WidestWord(slice_bytes, call.input_data<void>(0), call.output_data<void>(0));
  plan.inner = static_cast<int64_t>(slice_bytes / word_size);
  DispatchWord(word_size, [&]<typename Word>() {
    ForEach(call, plan.groups * plan.count * plan.inner,
            GatherBody<Word>{call.input_data<Word>(0), call.output_data<Word>(0),
                             GatherRoute(call, plan)});
  });
}

template <typename T>
struct AtomicScatterBody {
  const T* updates;
  WideSum<T>* sums;
  GatherRoute route;

  BACKTAPE_HOST_DEVICE void operator()(int64_t i) const {
    const int64_t to = route(i);
    if (to != GatherRoute::kBadIndex) AddAtomically(sums + to, updates[i]);
  }
};

// The updates, for `KeySums`. The lanes of an index are [groups_per_batch, inner].
template <typename T>
struct AxisUpdates {
  // In a tensor of [groups, rows, inner], the offset of a lane of `row`. That is a key or a
  // position, and so counts the rows of the earlier batch entries once already.
  BACKTAPE_HOST_DEVICE int64_t Offset(int64_t row, const Divisor& rows, int64_t lane) const {
    const Divisor::Result group = inner.Divide(lane);
    const int64_t skipped = rows.Divide(row).quotient * (groups_per_batch - 1) + group.quotient;
    return (skipped * rows.value() + row) * inner.value() + group.remainder;
  }

  BACKTAPE_HOST_DEVICE T operator()(int64_t position, int64_t lane) const {
    return updates[Offset(position, count, lane)];
  }

  const T* updates;
  int64_t groups_per_batch;
  Divisor count, inner;
};

// Runs over [sorted indices, lanes]. The first entry of each key writes its sum.
template <typename T>
struct OrderedScatterBody {
  KeySums<T, AxisUpdates<T>> sums;
  AxisUpdates<T> updates;
  IndexGroups sorted;
  Divisor lanes, size;
  T* output;

  BACKTAPE_HOST_DEVICE void operator()(int64_t i) const {
    const auto [entry, lane] = lanes.Divide(i);
    if (!sorted.Starts(entry)) return;
    const uint64_t key = sorted.keys[entry];
    T& sum = output[updates.Offset(static_cast<int64_t>(key), size, lane)];
    sum = sums.Total(sum, key, entry, lane);
  }
};

template <typename T>
void ScatterAdd(DeviceCall& call, const GatherPlan& plan) {
  const int64_t count = plan.groups * plan.count * plan.inner;
  T* output = call.output_data<T>(0);
  if constexpr (std::is_floating_point_v<T>) {
    // Atomics need a wide copy of the whole output, which a few updates do not repay.
    constexpr int64_t kMaxRowsPerUpdate = 4;
    if (call.allows_atomics() && plan.size <= kMaxRowsPerUpdate * plan.count) {
      const int64_t size = plan.groups * plan.size * plan.inner;
      WideSum<T>* sums = StartAtomicSums<T>(call, output, size);
      ForEach(call, count,
              AtomicScatterBody<T>{call.input_data<T>(2), sums, GatherRoute(call, plan)});
      return FinishAtomicSums(call, sums, size, output);
    }
  }
  const IndexGroups sorted = GroupIndices(call, 1, plan.size, plan.count);
  const int64_t lanes = plan.groups_per_batch * plan.inner;
  const AxisUpdates<T> updates = {call.input_data<T>(2), plan.groups_per_batch, Divisor(plan.count),
                                  Divisor(plan.inner)};
  ForEach(call, count,
          OrderedScatterBody<T>{KeySums<T, AxisUpdates<T>>::Prepare(call, sorted, lanes, updates),
                                updates, sorted, Divisor(lanes), Divisor(plan.size), output});
}

void GatherAdjointKernel(DeviceCall& call) {
  GatherPlan plan = PlanOf(call);
  // Complex numbers add part by part.
  plan.inner *= PartsPerElement(call.input(0).dtype());
  call.Copy(call.input_data<void>(0), call.output(0).num_bytes(), call.output_data<void>(0));
  if (call.input(2).num_elements() == 0) return CheckAllIndices(call, 1, plan.size);
  Dispatch(RealTypes{}, PartDType(call.input(0).dtype()),
           [&]<typename T>() { ScatterAdd<T>(call, plan); });
}

}  // namespace

void AddGatherGpuKernels(PortableKernelSet& kernels) {
  kernels.Add("GatherV2", GatherKernel);
  kernels.Add("AxisScatterAdd", GatherAdjointKernel, {.may_overwrite = InputBit(0)});
}

}  // namespace backtape::internal::BACKTAPE_BUILD
