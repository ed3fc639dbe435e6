// The CUDA build of the drivers that are not templates.

#include <cstddef>
#include <cstdint>
#include <cub/device/device_radix_sort.cuh>

#include "c/core/dtype_dispatch.h"
#include "c/kernels/gpu/cuda/cuda_gpu.h"
#include "c/kernels/portable/drivers.h"

namespace backtape::internal::BACKTAPE_BUILD {
namespace {

struct CountBody {
  int64_t* numbers;

  __device__ void operator()(int64_t i) const { numbers[i] = i; }
};

// A tile passes through shared memory, so that both reads and writes run along rows.
template <typename Element>
struct TransposeTask {
  static constexpr int kMaxThreads = kBlockThreads;
  static constexpr int kSide = kWarpSize;
  static constexpr int kWarps = kMaxThreads / kWarpSize;

  int64_t rows, columns;
  int64_t tiles_down, tiles_across, tiles;
  const Element* from;
  Element* to;

  __device__ void Run() const {
    // The extra column puts the elements of each column in different banks.
    __shared__ Element staged[kSide][kSide + 1];
    const int lane = static_cast<int>(threadIdx.x) % kWarpSize;
    const int warp = static_cast<int>(threadIdx.x) / kWarpSize;
    for (int64_t tile = blockIdx.x; tile < tiles; tile += gridDim.x) {
      const int64_t band = tile / tiles_across;
      const int64_t matrix = band / tiles_down;
      const int64_t top = (band - matrix * tiles_down) * kSide;
      const int64_t left = (tile - band * tiles_across) * kSide;
      const Element* source = from + (matrix * rows + top) * columns + left + lane;
      Element* target = to + (matrix * columns + left) * rows + top + lane;
#pragma unroll
      for (int step = 0; step < kSide; step += kWarps) {
        const int i = step + warp;
        if (top + i < rows && left + lane < columns) staged[i][lane] = source[i * columns];
      }
      __syncthreads();
#pragma unroll
      for (int step = 0; step < kSide; step += kWarps) {
        const int i = step + warp;
        if (left + i < columns && top + lane < rows) target[i * rows] = staged[lane][i];
      }
      __syncthreads();
    }
  }
};

}  // namespace

void SortKeys(DeviceCall& call, const uint64_t* keys, int64_t count, int key_bits,
              uint64_t* sorted_keys, int64_t* order) {
  if (count == 0) return;
  int64_t* positions = call.Temporary<int64_t>(count);
  ForEach(call, count, CountBody{positions});
  const CudaStream& stream = static_cast<const CudaGpu*>(call.gpu())->cuda_stream();
  size_t scratch_bytes = 0;
  // Without scratch memory, CUB only says how much it needs.
  const auto sort = [&](void* scratch) {
    if (!call.ok()) return;
    call.Update(stream.Run("sorting", [&] {
      return cub::DeviceRadixSort::SortPairs(scratch, scratch_bytes, keys, sorted_keys, positions,
                                             order, count, 0, key_bits, stream.get());
    }));
  };
  sort(nullptr);
  sort(call.Temporary<char>(static_cast<int64_t>(scratch_bytes)));
}

void TransposeMatrices(DeviceCall& call, size_t element_size, int64_t batch, int64_t rows,
                       int64_t columns, const void* from, void* to) {
  DispatchBySize(element_size, [&]<typename Element>() {
    using Task = TransposeTask<Element>;
    const int64_t down = CeilDivide(rows, Task::kSide);
    const int64_t across = CeilDivide(columns, Task::kSide);
    const int64_t tiles = batch * down * across;
    LaunchTask(call,
               Task{rows, columns, down, across, tiles, static_cast<const Element*>(from),
                    static_cast<Element*>(to)},
               tiles, Task::kMaxThreads);
  });
}

}  // namespace backtape::internal::BACKTAPE_BUILD
