// The generator's keys, and the draws that are made from them.

#include <cstdint>
#include <tuple>

#include "absl/status/status.h"
#include "c/core/dtype_dispatch.h"
#include "c/kernels/cpu/cpu_backend.h"
#include "c/kernels/cpu/cpu_kernels.h"
#include "c/kernels/cpu/simd/simd_kernels.h"
#include "c/kernels/math/random.h"
#include "c/ops/plans/random_attributes.h"

namespace backtape::internal {
namespace {

constexpr int64_t kRandomChunk = int64_t{1} << 14;

absl::Status NextKeyKernel(const KernelCall& call) {
  *call.output_data<int64_t>(0) = TakeRandomKey(call.variable_data<int64_t>(0));
  return absl::OkStatus();
}

template <bool kNormal>
absl::Status DrawKernel(const KernelCall& call) {
  const CpuBackend& backend = CpuBackend::Of(call);
  const auto key = static_cast<uint64_t>(*call.input_data<int64_t>(0));
  Dispatch(FloatTypes{}, call.output(0).dtype(), [&]<typename T>() {
    static_assert(kRandomChunk % kNumbersPerBlock<T> == 0);
    const auto& loops = std::get<RandomLoopsOf<T>>(backend.simd().random);
    const auto draw = kNormal ? loops.normal : loops.uniform;
    backend.pool().ForChunks(
        call.output(0).num_elements(), kRandomChunk,
        [&](int64_t begin, int64_t end) { draw(key, begin, end, call.output_data<T>(0)); });
  });
  return absl::OkStatus();
}

absl::Status DropoutKernel(const KernelCall& call) {
  const DropoutAttributes attributes(call.attributes());
  const CpuBackend& backend = CpuBackend::Of(call);
  const auto key = static_cast<uint64_t>(*call.input_data<int64_t>(1));
  Dispatch(FloatTypes{}, call.output(0).dtype(), [&]<typename T>() {
    const auto dropout = std::get<RandomLoopsOf<T>>(backend.simd().random).dropout;
    backend.pool().ForChunks(
        call.output(0).num_elements(), kRandomChunk, [&](int64_t begin, int64_t end) {
          dropout(key, begin, end, attributes.rate, call.input_data<T>(0), call.output_data<T>(0));
        });
  });
  return absl::OkStatus();
}

}  // namespace

void AddRandomCpuKernels(KernelSet& kernels) {
  kernels.Add("NextRandomKey", NextKeyKernel);
  kernels.Add("KeyedRandomUniform", DrawKernel</*kNormal=*/false>);
  kernels.Add("KeyedRandomNormal", DrawKernel</*kNormal=*/true>);
  kernels.Add("KeyedDropout", DropoutKernel, {.may_overwrite = InputBit(0)});
}

}  // namespace backtape::internal
