// The ops that only repeat values.

#include "absl/status/status.h"
#include "c/core/dtype_dispatch.h"
#include "c/kernels/cpu/broadcast.h"
#include "c/kernels/cpu/cpu_kernels.h"
#include "c/kernels/math/complex_number.h"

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

}  // namespace

void AddBroadcastKernels(KernelSet& kernels) {
  kernels.Add("BroadcastTo", BroadcastKernel);
  kernels.Add("Fill", BroadcastKernel);
  kernels.Add("ZerosLike", ConstantKernel<0>, {.may_overwrite = InputBit(0)});
  kernels.Add("OnesLike", ConstantKernel<1>, {.may_overwrite = InputBit(0)});
}

}  // namespace backtape::internal
