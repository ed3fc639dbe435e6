// The threads that share a row in `ForEachRow`.
//
// CUB's block and warp reductions fix their size at compile time, which would build each body once
// per size, and their headers add five seconds to every file of kernels.

#ifndef BACKTAPE_C_KERNELS_GPU_CUDA_CUDA_TEAM_H_
#define BACKTAPE_C_KERNELS_GPU_CUDA_CUDA_TEAM_H_

#include <cuda_runtime.h>

#include <cstddef>
#include <cstring>
#include <type_traits>

#include "c/kernels/portable/build.h"

namespace backtape::internal::BACKTAPE_BUILD {

inline constexpr int kWarpSize = 32;
inline constexpr int kLargestTeam = 512;
inline constexpr size_t kMaxReducedBytes = 32;

// Neighbouring threads, a power of two of them: part of a warp, or else a whole block.
class Team {
 public:
  __device__ explicit Team(int size) : size_(size) {}

  __device__ int rank() const { return static_cast<int>(threadIdx.x) & (size_ - 1); }
  __device__ int size() const { return size_; }

  template <typename V, typename Combine>
  __device__ V Reduce(V value, Combine combine) const {
    static_assert(std::is_trivially_copyable_v<V> && sizeof(V) <= kMaxReducedBytes);
    const int lanes = min(size_, kWarpSize);
    const unsigned mask = ~0U >> (kWarpSize - lanes) << (threadIdx.x % kWarpSize & -lanes);
    // A shuffle does not order the threads' accesses to memory.
    __syncwarp(mask);
#pragma unroll 1
    for (int distance = 1; distance < lanes; distance *= 2) {
      const V other = Exchange(mask, value, distance);
      // Both partners combine in one order, so all lanes end with the same bits.
      const bool is_first = (threadIdx.x & distance) == 0;
      value = combine(is_first ? value : other, is_first ? other : value);
    }
    if (size_ <= kWarpSize) return value;

    V* const totals = static_cast<V*>(WarpTotals());
    if (threadIdx.x % kWarpSize == 0) totals[threadIdx.x / kWarpSize] = value;
    __syncthreads();
    value = totals[0];
#pragma unroll 1
    for (int warp = 1; warp < size_ / kWarpSize; ++warp) value = combine(value, totals[warp]);
    // The next reduction overwrites the totals.
    __syncthreads();
    return value;
  }

 private:
  template <typename V>
  __device__ static V Exchange(unsigned mask, V value, int distance) {
    unsigned words[(sizeof(V) + 3) / 4] = {};
    memcpy(words, &value, sizeof(V));
    for (unsigned& word : words) word = __shfl_xor_sync(mask, word, distance);
    memcpy(static_cast<void*>(&value), words, sizeof(V));
    return value;
  }

  __device__ static void* WarpTotals() {
    __shared__ __align__(kMaxReducedBytes) char bytes[kLargestTeam / kWarpSize * kMaxReducedBytes];
    return bytes;
  }

  int size_;
};

}  // namespace backtape::internal::BACKTAPE_BUILD

#endif  // BACKTAPE_C_KERNELS_GPU_CUDA_CUDA_TEAM_H_
