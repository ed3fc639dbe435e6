// The memory that an elementwise kernel reads and writes, apart from its types.

#ifndef BACKTAPE_C_KERNELS_DEVICE_MAP_PLAN_H_
#define BACKTAPE_C_KERNELS_DEVICE_MAP_PLAN_H_

#include <cstddef>
#include <cstdint>
#include <initializer_list>

#include "c/eager/abstract_tensor_handle.h"
#include "c/kernels/device/device_call.h"
#include "c/kernels/device/error_flag.h"
#include "c/kernels/plans/broadcast_plan.h"
#include "c/kernels/plans/strided_layout.h"

namespace backtape::internal {

// A thread moves this many neighbouring elements at once, where alignment allows.
inline constexpr int kPackSize = 4;

constexpr size_t PackAlignment(size_t element_size) {
  return kPackSize * element_size < 16 ? kPackSize * element_size : 16;
}

inline bool IsAligned(const void* data, size_t alignment) {
  return reinterpret_cast<uintptr_t>(data) % alignment == 0;
}

struct MapPlan {
  struct Source {
    // Null for a scalar that came from the host, whose bytes are in `value`.
    const void* data;
    alignas(8) unsigned char value[16];
  };

  int64_t count;
  // Elements per thread: kPackSize or 1.
  int width;
  UpdateGuard guard;
  void* result;
  Source sources[kMaxBroadcastInputs];
  StridedLayout<kMaxBroadcastInputs> layout;
};

// For the call's `inputs`, by position, which broadcast to `result`. `data` is its memory.
MapPlan PlanMap(const DeviceCall& call, std::initializer_list<size_t> inputs,
                const AbstractTensorHandle& result, void* data);

// For all of the call's inputs, and its first output.
MapPlan PlanMap(const DeviceCall& call);

}  // namespace backtape::internal

#endif  // BACKTAPE_C_KERNELS_DEVICE_MAP_PLAN_H_
