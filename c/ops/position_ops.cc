#include "c/ops/position_ops.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "c/core/dtype_dispatch.h"
#include "c/core/host_allocator.h"
#include "c/core/status_macros.h"
#include "c/eager/host_reads.h"
#include "c/ops/formula_ops.h"
#include "c/ops/plans/position_attributes.h"
#include "c/ops/plans/shape_rules.h"
#include "c/ops/standard_ops.h"
#include "c/tensor/run_op.h"

namespace backtape {
namespace internal {
namespace {

template <typename T>
absl::StatusOr<int64_t> RangeLength(T start, T limit, T delta) {
  const auto refuse = [&](const char* reason) {
    return InvalidArgument("cannot count from `start` ", start, " to `limit` ", limit,
                           " by `delta` ", delta, ": ", reason);
  };
  if (delta == 0) return refuse("the step is 0");
  if (delta > 0 ? start > limit : delta < 0 && start < limit) return refuse("the step leads away");
  constexpr const char* kTooLong = "that is more than 2^58 elements";
  if constexpr (std::is_floating_point_v<T>) {
    if (!std::isfinite(limit - start) || !std::isfinite(delta)) {
      return refuse("the distance and the step must be finite");
    }
    const T length = std::ceil((limit - start) / delta);
    if (length > static_cast<T>(kMaxElements)) return refuse(kTooLong);
    // The quotient may have underflowed.
    return length == 0 && start != limit ? 1 : static_cast<int64_t>(length);
  } else {
    // Unsigned, since neither the distance nor the size of the step need fit in T.
    const auto distance = [&](int64_t from, int64_t to) {
      const uint64_t difference = static_cast<uint64_t>(to) - static_cast<uint64_t>(from);
      return delta > 0 ? difference : -difference;
    };
    const uint64_t length =
        start == limit ? 0 : (distance(start, limit) - 1) / distance(0, delta) + 1;
    if (std::cmp_greater(length, kMaxElements)) return refuse(kTooLong);
    return static_cast<int64_t>(length);
  }
}

absl::Status RangeShape(const ShapeCall& call) {
  for (size_t i = 0; i < call.num_inputs(); ++i) {
    BACKTAPE_RETURN_IF_ERROR(RequireSameDType(call, 0, i));
    BACKTAPE_RETURN_IF_ERROR(RequireRank(call, i, 0));
  }
  const DType dtype = call.input(0).dtype();
  return Dispatch(TypeList<float, double, int32_t, int64_t>{}, dtype, [&]<typename T>() {
    T values[3] = {};
    // Only the length follows from these reads, so they cut no derivative.
    const HostReads ignored;
    for (size_t i = 0; i < call.num_inputs(); ++i) {
      BACKTAPE_RETURN_IF_ERROR(call.input(i).CopyToHost(&values[i]));
    }
    const absl::StatusOr<int64_t> length = RangeLength(values[0], values[1], values[2]);
    if (length.ok()) call.SetOutput(0, dtype, {*length});
    return length.status();
  });
}

const OpDef& RangeOp() {
  constexpr DTypeSet kTypes = kFloatTypes | kIndexTypes;
  static const OpDef& op = DefineOp({
      .name = "Range",
      .summary = "The vector `start`, `start + delta`, and so on, short of `limit`.",
      .inputs = {{.name = "start", .dtypes = kTypes, .summary = "The first value, a scalar."},
                 {.name = "limit",
                  .dtypes = kTypes,
                  .summary = "A scalar that the values stop short of."},
                 {.name = "delta",
                  .dtypes = kTypes,
                  .summary = "The step, a scalar that is not 0 and leads toward `limit`.",
                  .default_value = 1}},
      .outputs = {"output"},
      .shape_rule = RangeShape,
      .creates = true,
      .kinks = "The length counts as a constant, so `limit` has a gradient of 0.",
      .shape_depends_on_values = true,
  });
  return op;
}

absl::Status LinSpaceShape(const ShapeCall& call) {
  const LinSpaceAttributes attributes(call.attributes());
  BACKTAPE_RETURN_IF_ERROR(RequireSameDType(call, 0, 1));
  if (attributes.num < 0) return InvalidArgument("`num` ", attributes.num, " is negative");
  Shape ends = call.input(0).shape();
  if (!BroadcastInto(ends, call.input(1).shape())) {
    return InvalidArgument(call.Describe(0), " and ", call.Describe(1), " do not broadcast");
  }
  const size_t deeper = call.input(1).rank() > call.input(0).rank() ? 1 : 0;
  BACKTAPE_ASSIGN_OR_RETURN(const size_t axis, CheckNewAxis(call, deeper, "axis", attributes.axis));
  call.SetOutput(0, call.input(0).dtype(), WithNewAxis(ends, axis, attributes.num));
  return absl::OkStatus();
}

const OpDef& LinSpaceOp() {
  static const OpDef& op = DefineOp({
      .name = "LinSpace",
      .summary = "`num` evenly spaced values along a new axis, from exactly `start` to `stop`.",
      .inputs = {{.name = "start",
                  .dtypes = kInexactTypes,
                  .summary = "The first values, which broadcast with `stop`."},
                 {.name = "stop",
                  .dtypes = kInexactTypes,
                  .summary = "The last values, unless `num` is 1."}},
      .attributes = LinSpaceAttributes::Schema(),
      .outputs = {"output"},
      .shape_rule = LinSpaceShape,
      .creates = true,
      .linearity = LinearIn({"start", "stop"}),
  });
  return op;
}

absl::Status WhereShape(const ShapeCall& call) {
  const AbstractTensorHandle& condition = call.input(0);
  const int64_t count = condition.num_elements();
  const Scratch<uint8_t> bytes(count);
  // Only the number of rows follows from this read, so it cuts no derivative.
  const HostReads ignored;
  BACKTAPE_RETURN_IF_ERROR(condition.CopyToHost(bytes.data()));
  const int64_t num_false = std::count(bytes.data(), bytes.data() + count, 0);
  call.SetOutput(0, DType::kInt64, {count - num_false, condition.rank()});
  return absl::OkStatus();
}

const OpDef& WhereOp() {
  static const OpDef& op = DefineOp({
      .name = "Where",
      .summary = "A row of int64 coordinates for each true element, in row-major order.",
      .inputs = {{.name = "condition", .dtypes = kBoolTypes, .summary = "A tensor of any shape."}},
      .outputs = {"index"},
      .shape_rule = WhereShape,
      .shape_depends_on_values = true,
  });
  return op;
}

absl::Status OneHotShape(const ShapeCall& call) {
  const OneHotAttributes attributes(call.attributes());
  BACKTAPE_RETURN_IF_ERROR(RequireRank(call, 1, 0));
  BACKTAPE_RETURN_IF_ERROR(RequireSameType(call, 1, 2));
  const int64_t depth = attributes.depth;
  if (depth < 0) return InvalidArgument("`depth` ", depth, " is negative");
  BACKTAPE_ASSIGN_OR_RETURN(const size_t axis, CheckNewAxis(call, 0, "axis", attributes.axis));
  call.SetOutput(0, call.input(1).dtype(), WithNewAxis(call.input(0).shape(), axis, depth));
  return absl::OkStatus();
}

const OpDef& OneHotOp() {
  static const OpDef& op = DefineOp({
      .name = "OneHot",
      .summary = "`on_value` at each index along a new axis of size `depth`, else `off_value`.",
      .inputs = {{.name = "indices",
                  .dtypes = kIndexTypes,
                  .summary = "Positions along the new axis; one outside [0, depth) marks nothing."},
                 {.name = "on_value",
                  .dtypes = kComputeTypes,
                  .summary = "The scalar at the marked positions."},
                 {.name = "off_value",
                  .dtypes = kComputeTypes,
                  .summary = "The scalar elsewhere, with the dtype of `on_value`."}},
      .attributes = OneHotAttributes::Schema(),
      .outputs = {"output"},
      .shape_rule = OneHotShape,
      .linearity = LinearIn({"on_value", "off_value"}),
  });
  return op;
}

}  // namespace

OpList PositionOps() { return {&RangeOp(), &LinSpaceOp(), &WhereOp(), &OneHotOp()}; }

}  // namespace internal

Tensor Range(Operand start, Operand limit, Operand delta) {
  return RunOp(internal::RangeOp(), {std::move(start), std::move(limit), std::move(delta)});
}

Tensor LinSpace(Operand start, Operand stop, int64_t num, int64_t axis) {
  return RunOp(internal::LinSpaceOp(), {std::move(start), std::move(stop)}, {num, axis});
}

Tensor Where(Operand condition) { return RunOp(internal::WhereOp(), {&condition, 1}); }

Tensor OneHot(Operand indices, int64_t depth, Operand on_value, Operand off_value, int64_t axis) {
  return RunOp(internal::OneHotOp(),
               {std::move(indices), std::move(on_value), std::move(off_value)}, {depth, axis});
}

}  // namespace backtape
