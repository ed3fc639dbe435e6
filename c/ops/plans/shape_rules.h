// Pieces that many shape rules are made of. Kernels use the axis functions on checked calls.

#ifndef BACKTAPE_C_OPS_PLANS_SHAPE_RULES_H_
#define BACKTAPE_C_OPS_PLANS_SHAPE_RULES_H_

#include <bitset>
#include <cstddef>
#include <cstdint>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "c/core/shape.h"
#include "c/eager/op_def.h"

namespace backtape::internal {

absl::Status RequireSameDType(const ShapeCall& call, size_t a, size_t b);

// The same dtype and the same shape.
absl::Status RequireSameType(const ShapeCall& call, size_t a, size_t b);

absl::Status RequireRank(const ShapeCall& call, size_t input, int rank);
absl::Status RequireRankAtLeast(const ShapeCall& call, size_t input, int rank);

// The dtype in the attribute called `name` must be one of `allowed`.
absl::Status RequireDTypeIn(absl::string_view name, DType dtype, DTypeSet allowed);

// Sets the one output to `dtype` and the shape that all inputs broadcast to.
absl::Status BroadcastInputs(const ShapeCall& call, DType dtype);

// An axis that is counted from the end if negative, as one that is counted from the start.
constexpr size_t WrapAxis(int64_t axis, size_t rank) { return axis < 0 ? axis + rank : axis; }

// Likewise, with a check that `axis`, from the attribute called `name`, is an axis of the input.
absl::StatusOr<size_t> CheckAxis(const ShapeCall& call, size_t input, absl::string_view name,
                                 int64_t axis);

// Likewise for an axis that is inserted among those of the input, so -1 puts it last.
absl::StatusOr<size_t> CheckNewAxis(const ShapeCall& call, size_t input, absl::string_view name,
                                    int64_t axis);

// `shape` with `size` inserted as axis `axis`.
Shape WithNewAxis(const Shape& shape, size_t axis, int64_t size);

// Bit i is set if axis i is among `axes`, which must be in range.
using AxisSet = std::bitset<kMaxRank>;
AxisSet ToAxisSet(const IntList& axes, size_t rank);

// Likewise, with a check that the axes are in range and distinct.
absl::StatusOr<AxisSet> CheckAxes(const ShapeCall& call, size_t input, absl::string_view name,
                                  const IntList& axes);

// `shape` without `axes`, or with size 1 in their place.
Shape ReducedShape(const Shape& shape, AxisSet axes, bool keep_dims);

}  // namespace backtape::internal

#endif  // BACKTAPE_C_OPS_PLANS_SHAPE_RULES_H_
