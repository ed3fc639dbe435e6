// GatherV2 and AxisScatterAdd.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <tuple>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "c/core/dtype.h"
#include "c/core/dtype_dispatch.h"
#include "c/core/status_macros.h"
#include "c/core/thread_pool.h"
#include "c/kernels/cpu/check_indices.h"
#include "c/kernels/cpu/cpu_backend.h"
#include "c/kernels/cpu/cpu_kernels.h"
#include "c/kernels/cpu/simd/simd_kernels.h"
#include "c/kernels/plans/gather_plan.h"
#include "c/kernels/portable/row_adder.h"
#include "c/ops/plans/gather_attributes.h"

namespace backtape::internal {
namespace {

constexpr int64_t kGatherChunk = int64_t{1} << 16;
// Threads that add to the same slices stay several cache lines apart.
constexpr int64_t kMinStripElements = 128;
// Shorter slices do not repay the call to a vector loop.
constexpr int64_t kMinVectorElements = 8;

GatherPlan PlanOf(const KernelCall& call) {
  return PlanGather(call.input(0).shape(), call.input(1).shape(),
                    GatherAttributes(call.attributes()));
}

// Elements `column` up to `column + width` of gathered slices `begin` up to `end`.
struct Part {
  int64_t begin, end, column, width;
};

// Covers the gathered tensor with parts, none of which splits a run of `run` slices.
void ForEachPart(ThreadPool& pool, const GatherPlan& plan, int64_t run,
                 absl::FunctionRef<void(const Part&)> visit) {
  const int64_t slices = plan.groups * plan.count;
  if (slices * plan.inner <= kGatherChunk) return visit({0, slices, 0, plan.inner});
  const int64_t width = std::min(plan.inner, std::max(kMinStripElements, kGatherChunk / run));
  const int64_t strips = CountBlocks(plan.inner, width);
  const int64_t step = run * std::max<int64_t>(1, kGatherChunk / (run * width));
  pool.ForChunks(CountBlocks(slices, step) * strips, 1, [&](int64_t task, int64_t /*end*/) {
    const int64_t begin = task / strips * step;
    const int64_t column = task % strips * width;
    visit({begin, std::min(slices, begin + step), column, std::min(width, plan.inner - column)});
  });
}

template <typename Element, typename Index>
void GatherPart(const KernelCall& call, const GatherPlan& plan, const Part& part) {
  const auto* params = static_cast<const Element*>(call.input_data<void>(0)) + part.column;
  auto* output = static_cast<Element*>(call.output_data<void>(0)) + part.column;
  const Index* indices = call.input_data<Index>(1);
  if (part.width == 1) {
    plan.ForEachSlice(indices, part.begin, part.end,
                      [=](int64_t to, int64_t from) { output[to] = params[from]; });
    return;
  }
  const size_t bytes = part.width * sizeof(Element);
  plan.ForEachSlice(indices, part.begin, part.end, [=](int64_t to, int64_t from) {
    std::memcpy(output + to, params + from, bytes);
  });
}

absl::Status GatherKernel(const KernelCall& call) {
  const GatherPlan plan = PlanOf(call);
  BACKTAPE_RETURN_IF_ERROR(CheckIndices(call, 1, "indices", plan.size));
  if (call.output(0).num_elements() == 0) return absl::OkStatus();
  ForEachPart(CpuBackend::Of(call).pool(), plan, /*run=*/1, [&](const Part& part) {
    DispatchBySize(call.input(0).dtype(), [&]<typename Element>() {
      Dispatch(IndexTypes{}, call.input(1).dtype(),
               [&]<typename Index>() { GatherPart<Element, Index>(call, plan, part); });
    });
  });
  return absl::OkStatus();
}

// The part holds whole groups.
template <typename T, typename Index>
void ScatterAddPart(const KernelCall& call, const ReductionLoops& loops, const GatherPlan& plan,
                    const Part& part) {
  const T* updates = call.input_data<T>(2) + part.column;
  T* output = call.output_data<T>(0) + part.column;
  RowAdder<T, Index> adder({plan.size, plan.count, plan.inner, part.width});
  const int64_t end = part.end / plan.count;
  int64_t group = part.begin / plan.count;
  for (int64_t batch = group / plan.groups_per_batch; group < end; ++batch) {
    adder.SetIndices(call.input_data<Index>(1) + batch * plan.count);
    for (; group < std::min(end, (batch + 1) * plan.groups_per_batch); ++group) {
      const T* from = updates + group * plan.count * plan.inner;
      T* to = output + group * plan.size * plan.inner;
      if (part.width < kMinVectorElements) {
        adder.Add(from, to, PlainRowLoops<T>{});
      } else {
        adder.Add(from, to, std::get<RowLoops<T>>(loops));
      }
    }
  }
}

absl::Status ScatterAddKernel(const KernelCall& call) {
  GatherPlan plan = PlanOf(call);
  // Complex numbers add part by part.
  plan.inner *= PartsPerElement(call.input(0).dtype());
  BACKTAPE_RETURN_IF_ERROR(CheckIndices(call, 1, "indices", plan.size));
  const CpuBackend& backend = CpuBackend::Of(call);
  const auto* tensor = static_cast<const std::byte*>(call.input_data<void>(0));
  auto* output = static_cast<std::byte*>(call.output_data<void>(0));
  if (output != tensor) {
    backend.pool().ForChunks(static_cast<int64_t>(call.output(0).num_bytes()), 4 * kGatherChunk,
                             [&](int64_t begin, int64_t end) {
                               std::memcpy(output + begin, tensor + begin, end - begin);
                             });
  }
  if (call.input(2).num_elements() == 0) return absl::OkStatus();
  const ReductionLoops& loops = backend.simd().reduction;
  // A part has all the slices of its groups, so one thread makes an element's additions, in order.
  ForEachPart(backend.pool(), plan, /*run=*/plan.count, [&](const Part& part) {
    Dispatch(RealTypes{}, PartDType(call.input(0).dtype()), [&]<typename T>() {
      Dispatch(IndexTypes{}, call.input(1).dtype(),
               [&]<typename Index>() { ScatterAddPart<T, Index>(call, loops, plan, part); });
    });
  });
  return absl::OkStatus();
}

}  // namespace

void AddGatherCpuKernels(KernelSet& kernels) {
  kernels.Add("GatherV2", GatherKernel);
  kernels.Add("AxisScatterAdd", ScatterAddKernel, {.may_overwrite = InputBit(0)});
}

}  // namespace backtape::internal
