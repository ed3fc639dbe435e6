// The part of `Index` that tensors do: masks become positions, and positions become one gather.

#ifndef BACKTAPE_C_OPS_INDEX_GATHER_H_
#define BACKTAPE_C_OPS_INDEX_GATHER_H_

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "c/core/dtype.h"
#include "c/core/shape.h"
#include "c/tensor/tensor.h"

namespace backtape::internal {

inline constexpr DTypeSet kPositionTypes = {DType::kUInt8, DType::kInt32, DType::kInt64};

// Unlike `ok()`, this does not count as looking at the error, which still has to reach the user.
inline bool HasFailed(const Tensor& tensor) { return tensor.handle() == nullptr; }

// The values of a tensor of one of `kPositionTypes`. It waits for the tensor's device.
absl::StatusOr<std::vector<int64_t>> ReadPositions(const Tensor& positions);

// For each axis of `mask`, the positions of its true elements, in row-major order. A scalar counts
// as a vector of one element. FailedPrecondition if the mask is traced.
absl::StatusOr<std::vector<std::vector<int64_t>>> ReadMask(const Tensor& mask);

// `positions` along an axis of `size` as a gather takes them: int32 or int64, and counted from the
// start. One that is out of range fails at once if it is on the CPU, and else fails the gather.
Tensor FromTheStart(const Tensor& positions, int64_t size);

// Positions that count from the start, and the axis that they are along.
struct AxisPositions {
  Tensor positions;
  int64_t axis = 0;
};

// `x` with the axes of `picks`, which rise, replaced by `shape`, to which their positions
// broadcast. The positions hold values. The new axes start at `destination`.
Tensor GatherAxes(Tensor x, absl::Span<const AxisPositions> picks, const Shape& shape,
                  int64_t destination);

}  // namespace backtape::internal

#endif  // BACKTAPE_C_OPS_INDEX_GATHER_H_
