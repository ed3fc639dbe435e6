// The ops that are about where elements lie: Transpose, GatherV2, AxisScatterAdd and MatMul.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "c/kernels/gather_plan.h"
#include "c/kernels/math.h"
#include "c/kernels/portable/gpu/gpu_families.h"
#include "c/kernels/portable/indices.h"
#include "c/kernels/portable/words.h"
#include "c/kernels/strided_layout.h"
#include "c/kernels/transpose_plan.h"

namespace backtape::internal::BACKTAPE_BUILD {
namespace {

template <typename Word>
struct PermuteBody {
  const Word* from;
  Word* to;
  StridedLayout<1> layout;

  BACKTAPE_HOST_DEVICE void operator()(int64_t i) const {
    int64_t offset = 0;
    layout.Locate(i, &offset);
    to[i] = from[offset];
  }
};

// Whether the plan swaps the last two axes and no others, and both are long enough for tiles.
bool TransposesMatrices(const TransposePlan& plan) {
  constexpr int64_t kMinSide = 8;
  const int last = plan.rank - 1;
  return (plan.rank == 2 || plan.rank == 3) && plan.input_strides[last - 1] == 1 &&
         plan.input_strides[last] == plan.sizes[last - 1] &&
         std::min(plan.sizes[last - 1], plan.sizes[last]) >= kMinSide;
}

void TransposeKernel(DeviceCall& call) {
  const AbstractTensorHandle& x = call.input(0);
  if (x.num_elements() == 0) return;
  const void* from = call.input_data<void>(0);
  void* to = call.output_data<void>(0);
  const size_t element_size = DTypeSize(x.dtype());
  const TransposePlan plan = PlanTranspose(x.shape(), call.attribute(0).AsIntList());
  const int last = plan.rank - 1;
  if (plan.rank == 1) return call.Copy(from, x.num_bytes(), to);
  if (TransposesMatrices(plan)) {
    return TransposeMatrices(call, element_size, plan.rank == 3 ? plan.sizes[0] : 1,
                             plan.sizes[last], plan.sizes[last - 1], from, to);
  }
  // Where the last axis stays last, its elements move several at a time.
  const bool keeps_rows = plan.input_strides[last] == 1;
  const size_t word_size =
      keeps_rows ? WidestWord(plan.sizes[last] * element_size, from, to) : element_size;
  const auto in_words = [&](int64_t elements) {
    return elements * static_cast<int64_t>(element_size) / static_cast<int64_t>(word_size);
  };
  StridedLayout<1> layout{.rank = plan.rank};
  for (int axis = 0; axis < plan.rank; ++axis) {
    layout.axes[last - axis] = {Divisor(plan.sizes[axis]), {in_words(plan.input_strides[axis])}};
  }
  if (keeps_rows) layout.axes[0] = {Divisor(in_words(plan.sizes[last])), {1}};
  DispatchWord(word_size, [&]<typename Word>() {
    ForEach(call, in_words(x.num_elements()),
            PermuteBody<Word>{static_cast<const Word*>(from), static_cast<Word*>(to), layout});
  });
}

GatherPlan PlanOf(const DeviceCall& call) {
  return PlanGather(call.input(0).shape(), call.input(1).shape(), call.attribute(0).AsInt(),
                    call.attribute(1).AsInt());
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
  T* output;
  GatherRoute route;

  BACKTAPE_HOST_DEVICE void operator()(int64_t i) const {
    const int64_t to = route(i);
    if (to != GatherRoute::kBadIndex) AtomicAdd(output + to, updates[i]);
  }
};

// Runs over [groups_per_batch, sorted indices, inner]. The first entry of each key adds them all,
// in the order in which the CPU does.
template <typename T>
struct OrderedScatterBody {
  const T* updates;
  T* output;
  IndexGroups sorted;
  GatherPlan plan;
  Divisor inner, entries, count;

  BACKTAPE_HOST_DEVICE void operator()(int64_t i) const {
    const Divisor::Result slice = inner.Divide(i);
    const Divisor::Result entry = entries.Divide(slice.quotient);
    if (!sorted.Starts(entry.remainder)) return;
    const uint64_t key = sorted.keys[entry.remainder];
    const int64_t batch = count.Divide(sorted.positions[entry.remainder]).quotient;
    // Keys and positions count the earlier batch entries once already.
    const int64_t skipped = batch * (plan.groups_per_batch - 1) + entry.quotient;
    const T* terms = updates + skipped * plan.count * plan.inner + slice.remainder;
    T* sum =
        output + (skipped * plan.size + static_cast<int64_t>(key)) * plan.inner + slice.remainder;
    T total = *sum;
    for (int64_t k = entry.remainder; sorted.Holds(k, key); ++k) {
      total = math::Add(total, terms[sorted.positions[k] * plan.inner]);
    }
    *sum = total;
  }
};

template <typename T>
void ScatterAdd(DeviceCall& call, const GatherPlan& plan) {
  const int64_t count = plan.groups * plan.count * plan.inner;
  const T* updates = call.input_data<T>(2);
  T* output = call.output_data<T>(0);
  if constexpr (std::is_floating_point_v<T>) {
    if (call.allows_atomics()) {
      return ForEach(call, count, AtomicScatterBody<T>{updates, output, GatherRoute(call, plan)});
    }
  }
  const IndexGroups sorted = GroupIndices(call, 1, plan.size, plan.count);
  ForEach(call, count,
          OrderedScatterBody<T>{updates, output, sorted, plan, Divisor(plan.inner),
                                Divisor(sorted.count), Divisor(plan.count)});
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

void MatMulKernel(DeviceCall& call) {
  const auto factor = [&](size_t i) {
    return BatchedGemm::Factor{
        .data = call.input_data<void>(i),
        .row_stride = call.input(i).shape()[1],
        .op = call.attribute(i).AsBool() ? MatrixOp::kTranspose : MatrixOp::kNone};
  };
  const Shape& product = call.output(0).shape();
  call.Gemm({.dtype = call.output(0).dtype(),
             .m = product[0],
             .n = product[1],
             .k = call.input(0).shape()[call.attribute(0).AsBool() ? 0 : 1],
             .a = factor(0),
             .b = factor(1),
             .c = {.data = call.output_data<void>(0), .row_stride = product[1]}});
}

}  // namespace

void AddLayoutKernels(PortableKernelSet& kernels) {
  kernels.Add("Transpose", TransposeKernel);
  kernels.Add("GatherV2", GatherKernel);
  kernels.Add("AxisScatterAdd", GatherAdjointKernel, {.may_overwrite = InputBit(0)});
  kernels.Add("MatMul", MatMulKernel);
}

}  // namespace backtape::internal::BACKTAPE_BUILD
