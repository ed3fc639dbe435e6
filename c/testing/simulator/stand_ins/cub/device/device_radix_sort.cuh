// Stands in for CUB's radix sort. CUB's own kernels do not run.

#ifndef BACKTAPE_C_TESTING_SIMULATOR_STAND_INS_CUB_DEVICE_DEVICE_RADIX_SORT_H_
#define BACKTAPE_C_TESTING_SIMULATOR_STAND_INS_CUB_DEVICE_DEVICE_RADIX_SORT_H_

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>

inline namespace simulated_cuda {
namespace cub {

struct DeviceRadixSort {
  // A stable sort by the bits from `begin_bit` up to `end_bit`. With null for `scratch`, it only
  // sets `scratch_bytes`.
  static cudaError_t SortPairs(void* scratch, size_t& scratch_bytes, const uint64_t* keys,
                               uint64_t* sorted_keys, const int64_t* values, int64_t* sorted_values,
                               int64_t count, int begin_bit, int end_bit, cudaStream_t stream);
};

}  // namespace cub
}  // namespace simulated_cuda

#endif  // BACKTAPE_C_TESTING_SIMULATOR_STAND_INS_CUB_DEVICE_DEVICE_RADIX_SORT_H_
