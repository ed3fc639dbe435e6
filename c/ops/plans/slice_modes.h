// The options of StridedSlice and MirrorPad, which their callers and their kernels share.

#ifndef BACKTAPE_C_OPS_PLANS_SLICE_MODES_H_
#define BACKTAPE_C_OPS_PLANS_SLICE_MODES_H_

#include <cstdint>

namespace backtape {

// Bit i of a mask changes the meaning of entry i of a strided slice.
struct StridedSliceMasks {
  // The range is open at this side, as in `:stop` and `start:`.
  int64_t begin = 0;
  int64_t end = 0;
  // The entry stands for all axes that the others leave.
  int64_t ellipsis = 0;
  // The entry adds an axis of size 1.
  int64_t new_axis = 0;
  // The entry picks position `begin[i]`, and drops the axis.
  int64_t shrink_axis = 0;
};

// Two elements before [1, 2, 3] are [3, 2] with kReflect, and [2, 1] with kSymmetric.
enum class MirrorMode : uint8_t { kReflect, kSymmetric };

}  // namespace backtape

#endif  // BACKTAPE_C_OPS_PLANS_SLICE_MODES_H_
