// The CUDA build of the templates that c/kernels/portable/drivers.h declares. Include that instead.
//
// Each body becomes one kernel, whose threads are arranged at run time by the shape alone. So
// results do not depend on the GPU's size or on timing. Every kernel strides over its grid.

#ifndef BACKTAPE_C_KERNELS_GPU_CUDA_CUDA_DRIVERS_H_
#define BACKTAPE_C_KERNELS_GPU_CUDA_CUDA_DRIVERS_H_

#include <cuda_runtime.h>

#include <algorithm>
#include <bit>
#include <cstdint>
#include <type_traits>

#include "c/kernels/device/device_call.h"
#include "c/kernels/device/launch.h"
#include "c/kernels/gpu/cuda/cuda_team.h"
#include "c/kernels/plans/strided_layout.h"
#include "c/kernels/portable/drivers.h"  // NOLINT(misc-header-include-cycle)

namespace backtape::internal::BACKTAPE_BUILD {

inline constexpr int kBlockThreads = 256;

// The least power of two that is at least `count`, but no more than `most`.
inline int ThreadsFor(int64_t count, int most) {
  return static_cast<int>(std::bit_ceil(static_cast<uint64_t>(std::min<int64_t>(count, most))));
}

// __grid_constant__ lets the task index its own arrays without each thread copying it first.
template <typename Task>
__global__ void __launch_bounds__(Task::kMaxThreads) RunTask(const Task __grid_constant__ task) {
  task.Run();
}

template <typename Task>
void LaunchTask(DeviceCall& call, const Task& task, int64_t blocks, int threads) {
  static_assert(std::is_trivially_copyable_v<Task> && sizeof(Task) <= kMaxArgumentBytes);
  if (blocks == 0) return;
  call.Launch({.function = reinterpret_cast<const void*>(&RunTask<Task>),
               .argument = &task,
               .argument_bytes = sizeof(task),
               .blocks = blocks,
               .threads_per_block = threads});
}

template <typename Body>
struct EachTask {
  static constexpr int kMaxThreads = kBlockThreads;

  Body body;
  int64_t count;

  __device__ void Run() const {
    const unsigned stride = gridDim.x * blockDim.x;
#pragma unroll 1
    for (int64_t i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += stride) body(i);
  }
};

template <typename Body>
void ForEach(DeviceCall& call, int64_t count, const Body& body, int64_t /*cost*/) {
  // Small blocks spread a small launch over more multiprocessors.
  const int threads = count < 128 * kBlockThreads ? 2 * kWarpSize : kBlockThreads;
  LaunchTask(call, EachTask<Body>{body, count}, CeilDivide(count, threads), threads);
}

template <typename Body>
struct RowTask {
  static constexpr int kMaxThreads = kLargestTeam;

  Body body;
  int64_t rows;
  int team_size;

  __device__ void Run() const {
    const Team team(team_size);
    const unsigned teams = blockDim.x / team_size;
#pragma unroll 1
    for (int64_t row = blockIdx.x * teams + threadIdx.x / team_size; row < rows;
         row += gridDim.x * teams) {
      body(team, row);
    }
  }
};

template <typename Body>
void ForEachRow(DeviceCall& call, int64_t rows, int64_t columns, const Body& body) {
  constexpr int kColumnsPerThread = 8;
  const int team_size = std::max(ThreadsFor(columns, kWarpSize),
                                 ThreadsFor(columns / kColumnsPerThread, kLargestTeam));
  const int threads = team_size > kWarpSize ? team_size : 4 * kWarpSize;
  LaunchTask(call, RowTask<Body>{body, rows, team_size}, CeilDivide(rows, threads / team_size),
             threads);
}

// A tile of threads reduces a strip of `width` neighbouring columns of one piece: each of its
// `depth` rows of threads folds every depth-th row of the input, and a tree then folds those.
// Neighbouring threads read neighbouring elements whether the inner size is 1, small or large.
template <typename Fold>
struct ReductionTask {
  using Accumulator = typename Fold::Accumulator;
  static_assert(std::is_trivially_copyable_v<Accumulator> &&
                sizeof(Accumulator) <= kMaxReducedBytes);

  static constexpr int kMaxThreads = 512;
  // Loads that a thread has in flight.
  static constexpr int kBatch = 4;

  Fold fold;
  ReductionGrid grid;
  int64_t strips, tiles;
  unsigned width, depth;

  __device__ void Run() const {
    const unsigned tiles_per_block = blockDim.x / (width * depth);
    const unsigned level = threadIdx.x / width % depth;
    // Threads without a tile or a column still have to reach the barriers.
#pragma unroll 1
    for (int64_t first = blockIdx.x * tiles_per_block; first < tiles;
         first += gridDim.x * tiles_per_block) {
      const int64_t tile = first + threadIdx.x / (width * depth);
      const int64_t piece = tile / strips;
      const int64_t column = (tile - piece * strips) * width + threadIdx.x % width;
      const bool has_work = tile < tiles && column < grid.inner;
      const Accumulator total =
          FoldLevels(has_work ? FoldRows(piece, column, level) : fold.Identity(), level);
      if (has_work && level == 0) fold.Store(piece * grid.inner + column, total);
    }
  }

  __device__ Accumulator FoldRows(int64_t piece, int64_t column, unsigned level) const {
    const int64_t outer = piece / grid.pieces;
    const int64_t begin = (piece - outer * grid.pieces) * grid.piece_size;
    const int64_t end = std::min(grid.size, begin + grid.piece_size);
    const int64_t step = depth * grid.inner;
    int64_t row = begin + level;
    int64_t offset = (outer * grid.size + row) * grid.inner + column;
    Accumulator total = fold.Identity();
#pragma unroll 1
    for (; row + (kBatch - 1) * depth < end; row += kBatch * depth, offset += kBatch * step) {
      Accumulator loaded[kBatch];
#pragma unroll
      for (int i = 0; i < kBatch; ++i) loaded[i] = fold.Load(offset + i * step, row + i * depth);
#pragma unroll
      for (const Accumulator& term : loaded) total = fold.Combine(total, term);
    }
#pragma unroll 1
    for (; row < end; row += depth, offset += step) {
      total = fold.Combine(total, fold.Load(offset, row));
    }
    return total;
  }

  // Only level 0 gets the whole.
  __device__ Accumulator FoldLevels(Accumulator total, unsigned level) const {
    __shared__ __align__(kMaxReducedBytes) char bytes[kMaxThreads * sizeof(Accumulator)];
    auto* const totals = reinterpret_cast<Accumulator*>(bytes);
    // A thread writes its slot in just one round, so a round's reads race with no later write.
#pragma unroll 1
    for (unsigned half = depth / 2; half > 0; half /= 2) {
      if (level >= half && level < 2 * half) totals[threadIdx.x] = total;
      __syncthreads();
      if (level < half) total = fold.Combine(total, totals[threadIdx.x + half * width]);
    }
    // The next tile writes the slots again.
    __syncthreads();
    return total;
  }
};

template <typename Fold>
void ReducePieces(DeviceCall& call, const ReductionGrid& grid, const Fold& fold) {
  using Task = ReductionTask<Fold>;
  // With this many threads the GPU is full, and longer runs for each make the tree matter less.
  constexpr int64_t kAmpleThreads = int64_t{1} << 19;
  constexpr int kLongestRun = 64;
  const int64_t results = grid.outer * grid.pieces * grid.inner;
  const int64_t run =
      std::clamp<int64_t>(results * grid.piece_size / kAmpleThreads, Task::kBatch, kLongestRun);
  const int width = ThreadsFor(grid.inner, kWarpSize);
  // However long the runs, the threads that are side by side should read a whole cache line.
  const int depth =
      std::max(ThreadsFor(CeilDivide(grid.piece_size, run), Task::kMaxThreads / width),
               ThreadsFor(grid.piece_size / Task::kBatch, kWarpSize / width));
  const int threads = std::max(width * depth, 4 * kWarpSize);
  const int64_t strips = CeilDivide(grid.inner, width);
  const int64_t tiles = grid.outer * grid.pieces * strips;
  LaunchTask(
      call,
      Task{fold, grid, strips, tiles, static_cast<unsigned>(width), static_cast<unsigned>(depth)},
      CeilDivide(tiles, threads / (width * depth)), threads);
}

}  // namespace backtape::internal::BACKTAPE_BUILD

#endif  // BACKTAPE_C_KERNELS_GPU_CUDA_CUDA_DRIVERS_H_
