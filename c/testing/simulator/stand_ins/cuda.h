// Stands in for the part of CUDA's driver interface that the backend uses.

#ifndef BACKTAPE_C_TESTING_SIMULATOR_STAND_INS_CUDA_H_
#define BACKTAPE_C_TESTING_SIMULATOR_STAND_INS_CUDA_H_

#include <cuda_runtime_api.h>

#define CUDA_VERSION CUDART_VERSION

namespace backtape::internal::simulator {
struct Gpu;
}  // namespace backtape::internal::simulator

// NOLINTBEGIN(readability-identifier-naming)
inline namespace simulated_cuda {

// The other values are those of cudaError_t.
enum CUresult : unsigned { CUDA_SUCCESS = 0 };

// A GPU has its primary context and no other.
using CUcontext = backtape::internal::simulator::Gpu*;
using CUdevice = int;

CUresult cuCtxGetCurrent(CUcontext* context);
CUresult cuCtxSetCurrent(CUcontext context);
CUresult cuCtxRecordEvent(CUcontext context, cudaEvent_t event);
CUresult cuDeviceGet(CUdevice* device, int ordinal);
CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device);

}  // namespace simulated_cuda
// NOLINTEND(readability-identifier-naming)

#endif  // BACKTAPE_C_TESTING_SIMULATOR_STAND_INS_CUDA_H_
