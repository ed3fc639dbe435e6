// The entries of elementwise.def, and the other ops that run on its leaf loops.

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "absl/status/status.h"
#include "c/core/dtype_dispatch.h"
#include "c/core/status_macros.h"
#include "c/kernels/cpu/broadcast.h"
#include "c/kernels/cpu/cpu_backend.h"
#include "c/kernels/cpu/cpu_kernels.h"
#include "c/kernels/cpu/simd/elementwise_loops.h"
#include "c/kernels/cpu/simd/simd_kernels.h"
#include "c/kernels/device/value_errors.h"
#include "c/kernels/math/elementwise_functors.h"
#include "c/kernels/math/half_cast.h"

namespace backtape::internal {
namespace {

const ElementwiseLoops& LoopsOf(const KernelCall& call) {
  return CpuBackend::Of(call).simd().elementwise;
}

// The last input's dtype chooses the loop.
template <int kNumInputs>
struct MapKernel {
  LoopsByDType ElementwiseLoops::* loops;

  absl::Status operator()(const KernelCall& call) const {
    const ElementwiseLoop loop = (LoopsOf(call).*loops)[call.input(kNumInputs - 1).dtype()];
    MapInputs<kNumInputs>(call, loop, call.output(0), call.output_data<void>(0));
    return absl::OkStatus();
  }
};

// Combines a variable with a value, in place.
struct UpdateKernel {
  LoopsByDType ElementwiseLoops::* loops;

  absl::Status operator()(const KernelCall& call) const {
    const ElementwiseLoop loop = (LoopsOf(call).*loops)[call.input(0).dtype()];
    MapInputs<2>(call, loop, call.input(0), call.variable_data<void>(0));
    return absl::OkStatus();
  }
};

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
  const ElementwiseLoop add = LoopsOf(call).Add[dtype];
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

template <int kNumInputs>
[[gnu::noinline]] void AddMapKernel(KernelSet& kernels, const char* name,
                                    LoopsByDType ElementwiseLoops::* loops) {
  kernels.Add(name, MapKernel<kNumInputs>{loops}, {.may_overwrite = InputBit(kNumInputs) - 1});
}

template <typename Rule>
absl::Status CheckIntegerRule(const KernelCall& call) {
  const AbstractTensorHandle& input = call.input(1);
  if (!kIntegerTypes.Contains(input.dtype()) || call.output(0).num_elements() == 0) {
    return absl::OkStatus();
  }
  return Dispatch(IntegerTypes{}, input.dtype(), [&]<typename T>() {
    const T* begin = call.input_data<T>(1);
    const T* end = begin + input.num_elements();
    const T* bad = std::find_if_not(begin, end, [](T value) { return Rule::Accepts(value); });
    if (bad == end) return absl::OkStatus();
    return BadValue(Rule::kArgument, input.shape(), bad - begin, *bad, Rule::kComplaint);
  });
}

template <typename Functor>
void AddEntryKernel(KernelSet& kernels, const char* name, LoopsByDType ElementwiseLoops::* loops) {
  if constexpr (HasIntegerRule<Functor>) {
    const auto kernel = [loops](const KernelCall& call) {
      BACKTAPE_RETURN_IF_ERROR(CheckIntegerRule<IntegerRule<Functor>>(call));
      return MapKernel<2>{loops}(call);
    };
    kernels.Add(name, kernel, {.may_overwrite = InputBit(0) | InputBit(1)});
  } else {
    AddMapKernel<Functor::kArity>(kernels, name, loops);
  }
}

}  // namespace

void AddElementwiseKernels(KernelSet& kernels) {
#define BACKTAPE_ENTRY(name, ...) \
  AddEntryKernel<name##Functor>(kernels, #name, &ElementwiseLoops::name);
#include "c/ops/elementwise.def"

  AddMapKernel<2>(kernels, "BiasAdd", &ElementwiseLoops::Add);
  AddMapKernel<3>(kernels, "SelectV2", &ElementwiseLoops::select);
  kernels.Add("Cast", CastKernel);
  // The later inputs are read after the output is first written.
  kernels.Add("AddN", AddNKernel, {.may_overwrite = InputBit(0) | InputBit(1)});
  kernels.Add("AssignAddVariableOp", UpdateKernel{&ElementwiseLoops::Add});
  kernels.Add("AssignSubVariableOp", UpdateKernel{&ElementwiseLoops::Sub});
}

}  // namespace backtape::internal
