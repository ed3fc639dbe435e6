// A body that calls a host function, in a header of the project, as most bodies are.

#ifndef BACKTAPE_TOOLS_GPU_CHECKS_HOST_CALL_H_
#define BACKTAPE_TOOLS_GPU_CHECKS_HOST_CALL_H_

#include <cstdint>

#include "c/kernels/math/host_device.h"

namespace backtape {

inline float OnlyForTheHost(float x) { return x + 1; }

struct HostCallBody {
  float* values;

  BACKTAPE_HOST_DEVICE void operator()(int64_t i) const { values[i] = OnlyForTheHost(values[i]); }
};

}  // namespace backtape

#endif  // BACKTAPE_TOOLS_GPU_CHECKS_HOST_CALL_H_
