// nvcc has to refuse this. If it does not, the kernel does nothing.

#include "c/kernels/portable/drivers.h"
#include "tools/gpu_checks/host_call.h"

void LaunchHostCall(backtape::internal::DeviceCall& call, float* values) {
  backtape::internal::cuda_build::ForEach(call, 1, backtape::HostCallBody{values});
}
