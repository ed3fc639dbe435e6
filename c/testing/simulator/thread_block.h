// Runs the threads of a kernel, each on a fiber, in the order that is least kind to a fault.
//
// Blocks run one at a time, in shuffled order. In a block, one warp runs as far as it can before
// the next gets a turn, and in a warp one thread runs until it ends or has to wait. Both orders
// change from turn to turn. So without a barrier between a write and another thread's read, the
// read soon comes first, or the next write does.
//
// These fail the launch: threads of a block that do not all reach the same `__syncthreads`, lanes
// of a mask that do not all reach the same call, and a shuffle by or from a lane outside its mask.

#ifndef BACKTAPE_C_TESTING_SIMULATOR_THREAD_BLOCK_H_
#define BACKTAPE_C_TESTING_SIMULATOR_THREAD_BLOCK_H_

#include <cstdint>
#include <string>

namespace backtape::internal::simulator {

// A __global__ function, as the stand-in for <cuda_runtime.h> compiles it.
using KernelFunction = void (*)(const void* argument);

inline constexpr unsigned kMaxThreadsPerBlock = 1024;

// Returns what went wrong, or nothing. Not thread-safe.
std::string RunGrid(KernelFunction kernel, const void* argument, unsigned blocks, unsigned threads);

// For a kernel: how many calls of `__syncthreads` and `__syncwarp` this thread has passed. Here a
// shuffle happens to order accesses to memory as well, and on a GPU only those two do.
int64_t BarriersPassed();

// For a kernel: fails the launch, as an assertion in device code does. It does not return.
void Trap(const char* reason);

}  // namespace backtape::internal::simulator

#endif  // BACKTAPE_C_TESTING_SIMULATOR_THREAD_BLOCK_H_
