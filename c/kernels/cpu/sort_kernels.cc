// TopKV2 by selection, which takes one pass over a row where a sort would take many.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "absl/status/status.h"
#include "c/core/dtype_dispatch.h"
#include "c/core/host_allocator.h"
#include "c/core/thread_pool.h"
#include "c/kernels/cpu/cpu_backend.h"
#include "c/kernels/cpu/cpu_kernels.h"
#include "c/kernels/math/top_k_key.h"

namespace backtape::internal {
namespace {

constexpr int64_t kTopKChunk = int64_t{1} << 15;
constexpr int64_t kMinCandidates = 16;

// A key and its position, so that the earlier of two equal elements is the lesser.
using Candidate = std::pair<uint64_t, int64_t>;

// Puts the `k` least of `count` first, and gives the key of the last of them.
uint64_t KeepBest(Candidate* candidates, int64_t count, int64_t k) {
  std::nth_element(candidates, candidates + k - 1, candidates + count);
  return candidates[k - 1].first;
}

// Leaves the row's top `k`, in order, at the start of `room`, which has more places than that or
// as many as the row.
template <typename T>
void Select(const T* row, int64_t size, int64_t k, PooledVector<Candidate>& room) {
  const int64_t capacity = std::ssize(room);
  Candidate* const candidates = room.data();
  for (int64_t i = 0; i < capacity; ++i) candidates[i] = {TopKKey(row[i]), i};
  uint64_t bar = KeepBest(candidates, capacity, k);
  int64_t count = k;
  for (int64_t i = capacity; i < size; ++i) {
    const uint64_t key = TopKKey(row[i]);
    if (key >= bar) continue;
    candidates[count++] = {key, i};
    if (count == capacity) bar = KeepBest(candidates, std::exchange(count, k), k);
  }
  std::sort(candidates, candidates + count);
}

template <typename T>
void SelectRows(const KernelCall& call, int64_t begin, int64_t end) {
  const int64_t size = call.input(0).shape().back();
  const int64_t k = call.output(0).shape().back();
  const bool is_wide = call.output(1).dtype() == DType::kInt64;
  PooledVector<Candidate> room(std::min(size, std::max(2 * k, kMinCandidates)));
  for (int64_t r = begin; r < end; ++r) {
    const T* row = call.input_data<T>(0) + r * size;
    Select(row, size, k, room);
    for (int64_t i = 0; i < k; ++i) {
      const int64_t position = room[i].second;
      call.output_data<T>(0)[r * k + i] = row[position];
      if (is_wide) {
        call.output_data<int64_t>(1)[r * k + i] = position;
      } else {
        call.output_data<int32_t>(1)[r * k + i] = static_cast<int32_t>(position);
      }
    }
  }
}

absl::Status TopKKernel(const KernelCall& call) {
  if (call.output(0).num_elements() == 0) return absl::OkStatus();
  const int64_t size = call.input(0).shape().back();
  CpuBackend::Of(call).pool().ForChunks(
      call.input(0).num_elements() / size, std::max<int64_t>(1, kTopKChunk / size),
      [&](int64_t begin, int64_t end) {
        Dispatch(RealTypes{}, call.input(0).dtype(),
                 [&]<typename T>() { SelectRows<T>(call, begin, end); });
      });
  return absl::OkStatus();
}

}  // namespace

void AddSortCpuKernels(KernelSet& kernels) { kernels.Add("TopKV2", TopKKernel); }

}  // namespace backtape::internal
