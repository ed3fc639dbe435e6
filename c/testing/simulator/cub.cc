// The stand-in for CUB's radix sort.

#include <algorithm>
#include <cstring>
#include <cub/device/device_radix_sort.cuh>
#include <numeric>
#include <utility>
#include <vector>

#include "c/testing/simulator/machine.h"

cudaError_t cub::DeviceRadixSort::SortPairs(void* scratch, size_t& scratch_bytes,
                                            const uint64_t* keys, uint64_t* sorted_keys,
                                            const int64_t* values, int64_t* sorted_values,
                                            int64_t count, int begin_bit, int end_bit,
                                            cudaStream_t stream) {
  namespace simulator = backtape::internal::simulator;
  // CUB checks its launches in this way, and so fails if an earlier error was left there.
  if (const cudaError_t error = cudaGetLastError(); error != cudaSuccess) return error;
  const size_t bytes = count * sizeof(uint64_t);
  // It has a second copy of the keys and the values.
  const size_t needed = 2 * bytes + 1;
  const auto serve = [&](simulator::Gpu& gpu, simulator::Stream& queue) {
    if (scratch == nullptr) {
      scratch_bytes = needed;
      return cudaSuccess;
    }
    const auto holds = [&](const void* array) { return gpu.memory.Holds(array, bytes); };
    if (scratch_bytes < needed || !gpu.memory.Holds(scratch, scratch_bytes) || !holds(keys) ||
        !holds(sorted_keys) || !holds(values) || !holds(sorted_values) || keys == sorted_keys ||
        values == sorted_values || begin_bit < 0 || end_bit <= begin_bit || end_bit > 64) {
      return simulator::Refuse(cudaErrorInvalidValue, "the sort's arrays or bits are wrong");
    }
    ++gpu.counts.sorts;
    simulator::EnqueueComputation(queue, [=] {
      std::memset(scratch, simulator::AddressSpace::kPoison, needed);
      std::vector<int64_t> order(count);
      std::iota(order.begin(), order.end(), 0);
      // The position breaks ties. Clang warns of a deprecation inside libstdc++ 12's stable_sort.
      std::ranges::sort(order, {}, [&](int64_t i) {
        return std::pair(keys[i] >> begin_bit << (64 - end_bit + begin_bit), i);
      });
      for (int64_t i = 0; i < count; ++i) {
        sorted_keys[i] = keys[order[i]];
        sorted_values[i] = values[order[i]];
      }
    });
    return cudaSuccess;
  };
  return simulator::ServeOnStream("SortPairs", stream, serve);
}
