// What a GPU may give up for speed. By default it gives up nothing.

#ifndef BACKTAPE_C_KERNELS_GPU_GPU_OPTIONS_H_
#define BACKTAPE_C_KERNELS_GPU_GPU_OPTIONS_H_

#include "c/eager/thread_state.h"

namespace backtape {

struct GpuOptions {
  // Matrix products may round float32 inputs to TensorFloat-32, which has 11 bits of precision.
  bool allow_tf32 = false;
  // Scatter-adds may use atomics, so that the last bits of a sum vary from run to run.
  bool allow_atomics = false;
};

namespace internal {

// Overrides `allow_tf32` on this thread while it lasts.
class ExactFloat32Scope {
 public:
  ExactFloat32Scope() { ++thread_state.exact_float32_scopes; }
  ExactFloat32Scope(const ExactFloat32Scope&) = delete;
  ExactFloat32Scope& operator=(const ExactFloat32Scope&) = delete;
  ~ExactFloat32Scope() { --thread_state.exact_float32_scopes; }

  static bool IsActive() { return thread_state.exact_float32_scopes > 0; }
};

}  // namespace internal
}  // namespace backtape

#endif  // BACKTAPE_C_KERNELS_GPU_GPU_OPTIONS_H_
