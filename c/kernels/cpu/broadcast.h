// The driver of the elementwise kernels: it does the broadcasting and the threading, and leaves the
// arithmetic to a leaf loop.

#ifndef BACKTAPE_C_KERNELS_CPU_BROADCAST_H_
#define BACKTAPE_C_KERNELS_CPU_BROADCAST_H_

#include <cstdint>

#include "c/eager/kernel_registry.h"
#include "c/kernels/cpu/simd/elementwise_loops.h"
#include "c/kernels/plans/broadcast_plan.h"

namespace backtape::internal {

// The elements that a thread takes at a time. An op with no more than this never touches the pool.
inline constexpr int64_t kElementwiseChunk = 32768;

// `MapInputs` for any shapes, given that `result` is not empty.
void MapInputsByPlan(const KernelCall& call, ElementwiseLoop loop,
                     const AbstractTensorHandle& result, void* output);

// Runs `loop` over the call's `kNumInputs` inputs, broadcast to the shape of `result`, whose memory
// is `output`. That may be the memory of an input with the same dtype and number of elements.
template <int kNumInputs>
[[gnu::always_inline]] inline void MapInputs(const KernelCall& call, ElementwiseLoop loop,
                                             const AbstractTensorHandle& result, void* output) {
  static_assert(kNumInputs <= kMaxBroadcastInputs);
  const int64_t count = result.num_elements();
  if (count == 0) return;
  bool is_one_run = count <= kElementwiseChunk;
  LoopInput inputs[kNumInputs];
#pragma GCC unroll 4
  for (int i = 0; i < kNumInputs; ++i) {
    const int64_t size = call.input(i).num_elements();
    inputs[i] = {.data = call.input_data<void>(i), .repeats = size != count};
    is_one_run &= size == count || size == 1;
  }
  if (is_one_run) [[likely]] {
    loop(inputs, output, count);
  } else {
    MapInputsByPlan(call, loop, result, output);
  }
}

// Fills the call's output with `data`, which has its dtype and a `shape` that broadcasts to it.
void BroadcastToOutput(const KernelCall& call, const void* data, const Shape& shape);

}  // namespace backtape::internal

#endif  // BACKTAPE_C_KERNELS_CPU_BROADCAST_H_
