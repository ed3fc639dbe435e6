#include "c/ops/plans/shape_rules.h"

#include <cstddef>
#include <cstdint>
#include <string>

#include "absl/strings/str_cat.h"
#include "c/core/status_macros.h"

namespace backtape::internal {

absl::Status RequireSameDType(const ShapeCall& call, size_t a, size_t b) {
  if (call.input(a).dtype() == call.input(b).dtype()) return absl::OkStatus();
  return InvalidArgument(call.Describe(a), " and ", call.Describe(b),
                         " must have the same dtype; Cast converts");
}

absl::Status RequireSameType(const ShapeCall& call, size_t a, size_t b) {
  BACKTAPE_RETURN_IF_ERROR(RequireSameDType(call, a, b));
  if (call.input(a).shape() == call.input(b).shape()) return absl::OkStatus();
  return InvalidArgument(call.Describe(a), " and ", call.Describe(b), " must have the same shape");
}

absl::Status RequireRank(const ShapeCall& call, size_t input, int rank) {
  if (call.input(input).rank() == rank) return absl::OkStatus();
  return InvalidArgument(call.Describe(input), " must have rank ", rank);
}

absl::Status RequireRankAtLeast(const ShapeCall& call, size_t input, int rank) {
  if (call.input(input).rank() >= rank) return absl::OkStatus();
  return InvalidArgument(call.Describe(input), " must have rank ", rank, " or more");
}

absl::Status RequireDTypeIn(absl::string_view name, DType dtype, DTypeSet allowed) {
  if (allowed.Contains(dtype)) return absl::OkStatus();
  return InvalidArgument("`", name, "` is ", DTypeName(dtype), ", but must be one of ",
                         allowed.ToString());
}

absl::Status BroadcastInputs(const ShapeCall& call, DType dtype) {
  size_t same = 1;
  while (same < call.num_inputs() && call.input(same).shape() == call.input(0).shape()) ++same;
  if (same == call.num_inputs()) {
    call.SetOutput(0, dtype, call.input(0).shape());
    return absl::OkStatus();
  }
  Shape shape = call.input(0).shape();
  for (size_t i = same; i < call.num_inputs(); ++i) {
    if (BroadcastInto(shape, call.input(i).shape())) continue;
    std::string earlier = call.Describe(0);
    for (size_t j = 1; j < i; ++j) absl::StrAppend(&earlier, ", ", call.Describe(j));
    return InvalidArgument(earlier, " and ", call.Describe(i), " do not broadcast");
  }
  call.SetOutput(0, dtype, shape);
  return absl::OkStatus();
}

absl::StatusOr<size_t> CheckAxis(const ShapeCall& call, size_t input, absl::string_view name,
                                 int64_t axis) {
  const int rank = call.input(input).rank();
  if (axis >= -rank && axis < rank) return WrapAxis(axis, rank);
  return InvalidArgument("`", name, "` ", axis, " is out of range for ", call.Describe(input));
}

absl::StatusOr<size_t> CheckNewAxis(const ShapeCall& call, size_t input, absl::string_view name,
                                    int64_t axis) {
  const int rank = call.input(input).rank() + 1;
  if (axis >= -rank && axis < rank) return WrapAxis(axis, rank);
  return InvalidArgument("`", name, "` ", axis, " is out of range for a new axis of ",
                         call.Describe(input));
}

Shape WithNewAxis(const Shape& shape, size_t axis, int64_t size) {
  Shape result = Sizes(shape, 0, axis);
  result.push_back(size);
  result.append(Sizes(shape, axis));
  return result;
}

AxisSet ToAxisSet(const IntList& axes, size_t rank) {
  AxisSet set;
  for (int64_t axis : axes) set[WrapAxis(axis, rank)] = true;
  return set;
}

absl::StatusOr<AxisSet> CheckAxes(const ShapeCall& call, size_t input, absl::string_view name,
                                  const IntList& axes) {
  for (int64_t axis : axes) BACKTAPE_RETURN_IF_ERROR(CheckAxis(call, input, name, axis).status());
  const AxisSet set = ToAxisSet(axes, call.input(input).rank());
  if (set.count() == axes.size()) return set;
  return InvalidArgument("`", name, "` ", axes.ToString(), " repeats an axis of ",
                         call.Describe(input));
}

Shape ReducedShape(const Shape& shape, AxisSet axes, bool keep_dims) {
  Shape reduced;
  for (size_t i = 0; i < shape.size(); ++i) {
    if (!axes[i] || keep_dims) reduced.push_back(axes[i] ? 1 : shape[i]);
  }
  return reduced;
}

}  // namespace backtape::internal
