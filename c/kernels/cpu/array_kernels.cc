// The ops that repeat values, and CheckNumerics.

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstdint>
#include <optional>
#include <tuple>

#include "absl/status/status.h"
#include "c/core/dtype_dispatch.h"
#include "c/kernels/cpu/broadcast.h"
#include "c/kernels/cpu/cpu_backend.h"
#include "c/kernels/cpu/cpu_kernels.h"
#include "c/kernels/cpu/simd/simd_kernels.h"
#include "c/kernels/device/value_errors.h"
#include "c/kernels/math/complex_math.h"
#include "c/ops/plans/array_attributes.h"

namespace backtape::internal {
namespace {

absl::Status BroadcastKernel(const KernelCall& call) {
  BroadcastToOutput(call, call.input_data<void>(0), call.input(0).shape());
  return absl::OkStatus();
}

template <int kValue>
absl::Status ConstantKernel(const KernelCall& call) {
  Dispatch(AllTypes{}, call.output(0).dtype(), [&]<typename T>() {
    const auto value = static_cast<T>(kValue);
    BroadcastToOutput(call, &value, Shape{});
  });
  return absl::OkStatus();
}

constexpr int64_t kCheckChunk = int64_t{1} << 17;

template <typename T>
absl::Status CheckFinite(const KernelCall& call) {
  const CpuBackend& backend = CpuBackend::Of(call);
  const auto all_finite = std::get<FiniteLoop<T>>(backend.simd().reduction).all_finite;
  const T* x = call.input_data<T>(0);
  const int64_t count = call.input(0).num_elements();
  std::atomic<bool> finite = true;
  backend.pool().ForChunks(count, kCheckChunk, [&](int64_t begin, int64_t end) {
    if (!all_finite(x + begin, end - begin)) finite.store(false, std::memory_order_relaxed);
  });
  if (finite.load(std::memory_order_relaxed)) return absl::OkStatus();

  const auto first = [&](auto matches) -> std::optional<int64_t> {
    const int64_t offset = std::find_if(x, x + count, matches) - x;
    if (offset == count) return std::nullopt;
    return offset;
  };
  return NotFinite(CheckNumericsAttributes(call.attributes()).message, call.input(0).shape(),
                   first([](T value) { return std::isnan(value); }),
                   first([](T value) { return std::isinf(value); }));
}

absl::Status CheckNumericsKernel(const KernelCall& call) {
  return Dispatch(FloatTypes{}, call.input(0).dtype(),
                  [&]<typename T>() { return CheckFinite<T>(call); });
}

}  // namespace

void AddArrayCpuKernels(KernelSet& kernels) {
  kernels.Add("BroadcastTo", BroadcastKernel);
  kernels.Add("Fill", BroadcastKernel);
  kernels.Add("ZerosLike", ConstantKernel<0>, {.may_overwrite = InputBit(0)});
  kernels.Add("OnesLike", ConstantKernel<1>, {.may_overwrite = InputBit(0)});
  kernels.Add("CheckNumerics", CheckNumericsKernel, {.outputs_are_views = true});
}

}  // namespace backtape::internal
