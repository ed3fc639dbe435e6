// Cast, SelectV2, AddN and BiasAdd.

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "absl/status/status.h"
#include "c/core/status_macros.h"
#include "c/kernels/cpu/broadcast.h"
#include "c/kernels/cpu/cpu_backend.h"
#include "c/kernels/cpu/cpu_kernels.h"
#include "c/kernels/cpu/formula_kernels.h"
#include "c/kernels/cpu/simd/elementwise_loops.h"
#include "c/kernels/math/half_cast.h"

namespace backtape::internal {
namespace {

absl::Status SelectKernel(const KernelCall& call) {
  const ElementwiseLoop loop = LoopsOf(call).select[call.output(0).dtype()];
  MapInputs<3>(call, loop, call.output(0), call.output_data<void>(0));
  return absl::OkStatus();
}

template <typename To, typename From>
void HalfCastLoop(const LoopInput* inputs, void* output, int64_t count) {
  const HalfCastBody<To, From> body{static_cast<To*>(output),
                                    static_cast<const From*>(inputs[0].data)};
  for (int64_t i = 0; i < count; ++i) body(i);
}

absl::Status CastKernel(const KernelCall& call) {
  const DType to = call.output(0).dtype();
  const DType from = call.input(0).dtype();
  ElementwiseLoop loop = LoopsOf(call).cast_to[static_cast<int>(to)][from];
  if (IsHalfCast(to, from)) {
    DispatchHalfCast(to, from,
                     [&]<typename To, typename From>() { loop = HalfCastLoop<To, From>; });
  }
  MapInputs<1>(call, loop, call.output(0), call.output_data<void>(0));
  return absl::OkStatus();
}

// Adds from left to right, a chunk at a time, so that the partial sum stays in the cache.
absl::Status AddNKernel(const KernelCall& call) {
  const DType dtype = call.output(0).dtype();
  const ElementwiseLoop add = LoopsOf(call).Of(Formula::kAdd, dtype);
  CpuBackend::Of(call).pool().ForChunks(
      call.output(0).num_elements(), kElementwiseChunk, [&](int64_t begin, int64_t end) {
        const size_t offset = begin * DTypeSize(dtype);
        std::byte* sum = call.output_data<std::byte>(0) + offset;
        const std::byte* partial = call.input_data<std::byte>(0) + offset;
        for (size_t i = 1; i < call.num_inputs(); ++i) {
          const LoopInput terms[] = {{.data = partial},
                                     {.data = call.input_data<std::byte>(i) + offset}};
          add(terms, sum, end - begin);
          partial = sum;
        }
        if (partial != sum) std::copy_n(partial, (end - begin) * DTypeSize(dtype), sum);
      });
  return absl::OkStatus();
}

}  // namespace

void AddElementwiseCpuKernels(KernelSet& kernels) {
  kernels.Add("BiasAdd", FormulaKernel<2>{Formula::kAdd}, {.may_overwrite = kAllInputs});
  kernels.Add("SelectV2", SelectKernel, {.may_overwrite = kAllInputs});
  kernels.Add("Cast", CastKernel);
  // The later inputs are read after the output is first written.
  kernels.Add("AddN", AddNKernel, {.may_overwrite = InputBit(0) | InputBit(1)});
}

}  // namespace backtape::internal
