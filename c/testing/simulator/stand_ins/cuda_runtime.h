// Stands in for what nvcc adds to C++, so that the host compiler can build the kernels.
// c/testing/simulator/thread_block.h says how their threads run.

#ifndef BACKTAPE_C_TESTING_SIMULATOR_STAND_INS_CUDA_RUNTIME_H_
#define BACKTAPE_C_TESTING_SIMULATOR_STAND_INS_CUDA_RUNTIME_H_

#include <cuda_runtime_api.h>

#include <algorithm>
#include <utility>

// NOLINTBEGIN(readability-identifier-naming)
#define __device__
#define __global__
#define __launch_bounds__(threads)
#define __align__(bytes) __attribute__((aligned(bytes)))
// One block runs at a time.
#define __shared__ static
// All threads read one copy of such a parameter, so it becomes a reference. That also gives every
// kernel the same signature.
#define __grid_constant__ &

inline namespace simulated_cuda {

using std::min;

extern dim3 gridDim, blockDim, blockIdx, threadIdx;

void __syncthreads(CallSite site = CallSite::current());
void __syncwarp(unsigned mask, CallSite site = CallSite::current());
unsigned __shfl_xor_sync(unsigned mask, unsigned value, int lane_mask,
                         CallSite site = CallSite::current());

// A thread runs undisturbed from one barrier to the next.
template <typename T>
T atomicAdd(T* sum, T term) {
  return std::exchange(*sum, *sum + term);
}

inline int atomicCAS(int* place, int expected, int value) {
  return *place == expected ? std::exchange(*place, value) : *place;
}

}  // namespace simulated_cuda
// NOLINTEND(readability-identifier-naming)

#endif  // BACKTAPE_C_TESTING_SIMULATOR_STAND_INS_CUDA_RUNTIME_H_
