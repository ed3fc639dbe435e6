#include "c/ops/gather_ops.h"

#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>

#include "c/core/status_macros.h"
#include "c/ops/plans/gather_attributes.h"
#include "c/ops/plans/shape_rules.h"
#include "c/ops/standard_ops.h"
#include "c/tensor/run_op.h"

namespace backtape {
namespace internal {
namespace {

// Both ops start with the indexed tensor and the indices, and have the same attributes.
absl::StatusOr<Shape> GatheredShape(const ShapeCall& call) {
  const GatherAttributes attributes(call.attributes());
  const Shape& params = call.input(0).shape();
  const Shape& indices = call.input(1).shape();
  BACKTAPE_ASSIGN_OR_RETURN(const size_t axis, CheckAxis(call, 0, "axis", attributes.axis));
  const size_t batch_dims = WrapAxis(attributes.batch_dims, indices.size());
  if (batch_dims > indices.size() || batch_dims > axis) {
    return InvalidArgument("`batch_dims` ", attributes.batch_dims, " must be at most `axis` (",
                           axis, ") and within the rank of ", call.Describe(1));
  }
  if (Sizes(params, 0, batch_dims) != Sizes(indices, 0, batch_dims)) {
    return InvalidArgument(call.Describe(0), " and ", call.Describe(1), " differ in their ",
                           batch_dims, " batch axes");
  }
  Shape shape = Sizes(params, 0, axis);
  shape.append(Sizes(indices, batch_dims));
  shape.append(Sizes(params, axis + 1));
  return shape;
}

absl::Status GatherShape(const ShapeCall& call) {
  BACKTAPE_ASSIGN_OR_RETURN(const Shape shape, GatheredShape(call));
  call.SetOutput(0, call.input(0).dtype(), shape);
  return absl::OkStatus();
}

const OpDef& GatherV2Op() {
  static const OpDef& op = DefineOp({
      .name = "GatherV2",
      .summary = "The slices of `params` at `indices` along `axis`.",
      .inputs = {{.name = "params",
                  .dtypes = kComputeTypes,
                  .summary = "The tensor to read, of rank 1 or more."},
                 {.name = "indices",
                  .dtypes = kIndexTypes,
                  .summary = "Positions along `axis`; one outside [0, size) is an error."}},
      .attributes = GatherAttributes::Schema(),
      .outputs = {"output"},
      .shape_rule = GatherShape,
      .linearity = LinearIn({"params"}),
  });
  return op;
}

absl::Status ScatterAddShape(const ShapeCall& call) {
  BACKTAPE_RETURN_IF_ERROR(RequireSameDType(call, 0, 2));
  BACKTAPE_ASSIGN_OR_RETURN(const Shape shape, GatheredShape(call));
  if (call.input(2).shape() != shape) {
    return InvalidArgument(call.Describe(2), " must have the shape ", shape.ToString(), " to suit ",
                           call.Describe(0), " and ", call.Describe(1));
  }
  return SameAsFirstInput(call);
}

const OpDef& AxisScatterAddOp() {
  static const OpDef& op = DefineOp({
      .name = "AxisScatterAdd",
      .summary = "`tensor` with `updates` added at the places that GatherV2 would read.",
      .inputs = {{.name = "tensor",
                  .dtypes = kNumberTypes,
                  .summary = "The tensor to add to, of rank 1 or more."},
                 {.name = "indices",
                  .dtypes = kIndexTypes,
                  .summary = "Positions along `axis`; one outside [0, size) is an error."},
                 {.name = "updates",
                  .dtypes = kNumberTypes,
                  .summary = "Has the shape that GatherV2 would give; repeats add up."}},
      .attributes = GatherAttributes::Schema(),
      .outputs = {"output"},
      .shape_rule = ScatterAddShape,
      .linearity = LinearIn({"tensor", "updates"}),
  });
  return op;
}

// The shape of what the coordinates in input `indices` pick from a tensor of shape `indexed`.
absl::StatusOr<Shape> PickedShape(const ShapeCall& call, size_t indices, const Shape& indexed) {
  BACKTAPE_RETURN_IF_ERROR(RequireRankAtLeast(call, indices, 1));
  Shape shape = call.input(indices).shape();
  const auto depth = static_cast<size_t>(shape.back());
  if (depth > indexed.size()) {
    return InvalidArgument(call.Describe(indices), " has ", depth,
                           " coordinates per place, which is too many for the shape ",
                           indexed.ToString());
  }
  shape.pop_back();
  shape.append(Sizes(indexed, depth));
  return shape;
}

absl::Status GatherNdShape(const ShapeCall& call) {
  BACKTAPE_ASSIGN_OR_RETURN(const Shape shape, PickedShape(call, 1, call.input(0).shape()));
  call.SetOutput(0, call.input(0).dtype(), shape);
  return absl::OkStatus();
}

const OpDef& GatherNdOp() {
  static const OpDef& op = DefineOp({
      .name = "GatherNd",
      .summary = "The slices of `params` at the coordinates in the last axis of `indices`.",
      .inputs = {{.name = "params",
                  .dtypes = kComputeTypes,
                  .summary = "The tensor whose leading axes the coordinates index."},
                 {.name = "indices",
                  .dtypes = kIndexTypes,
                  .summary =
                      "Coordinates along its last axis; one outside [0, size) is an error."}},
      .outputs = {"output"},
      .shape_rule = GatherNdShape,
      .linearity = LinearIn({"params"}),
  });
  return op;
}

// The last two inputs are the indices and the updates.
absl::Status ScatterInto(const ShapeCall& call, const Shape& indexed) {
  const size_t updates = call.num_inputs() - 1;
  BACKTAPE_ASSIGN_OR_RETURN(const Shape shape, PickedShape(call, updates - 1, indexed));
  if (call.input(updates).shape() != shape) {
    return InvalidArgument(call.Describe(updates), " must have the shape ", shape.ToString(),
                           " to suit ", call.Describe(updates - 1), " and the shape ",
                           indexed.ToString());
  }
  call.SetOutput(0, call.input(updates).dtype(), indexed);
  return absl::OkStatus();
}

absl::Status ScatterNdShape(const ShapeCall& call) {
  const ScatterNdAttributes attributes(call.attributes());
  BACKTAPE_RETURN_IF_ERROR(CheckShape(attributes.shape));
  return ScatterInto(call, attributes.shape);
}

const OpDef& ScatterNdOp() {
  static const OpDef& op = DefineOp({
      .name = "ScatterNd",
      .summary = "Zeros of `shape` with `updates` added at the places that GatherNd would read.",
      .inputs = {{.name = "indices",
                  .dtypes = kIndexTypes,
                  .summary = "Coordinates along its last axis; one outside [0, size) is an error."},
                 {.name = "updates",
                  .dtypes = kNumberTypes,
                  .summary = "Has the shape that GatherNd would give; repeats add up."}},
      .attributes = ScatterNdAttributes::Schema(),
      .outputs = {"output"},
      .shape_rule = ScatterNdShape,
      .linearity = LinearIn({"updates"}),
  });
  return op;
}

absl::Status TensorScatterShape(const ShapeCall& call) {
  BACKTAPE_RETURN_IF_ERROR(RequireSameDType(call, 0, 2));
  return ScatterInto(call, call.input(0).shape());
}

const OpDef& TensorScatterAddOp() {
  static const OpDef& op = DefineOp({
      .name = "TensorScatterAdd",
      .summary = "`tensor` with `updates` added at the places that GatherNd would read.",
      .inputs = {{.name = "tensor", .dtypes = kNumberTypes, .summary = "The tensor to add to."},
                 {.name = "indices",
                  .dtypes = kIndexTypes,
                  .summary = "Coordinates along its last axis; one outside [0, size) is an error."},
                 {.name = "updates",
                  .dtypes = kNumberTypes,
                  .summary = "Has the shape that GatherNd would give; repeats add up."}},
      .outputs = {"output"},
      .shape_rule = TensorScatterShape,
      .linearity = LinearIn({"tensor", "updates"}),
  });
  return op;
}

const OpDef& TensorScatterUpdateOp() {
  static const OpDef& op = DefineOp({
      .name = "TensorScatterUpdate",
      .summary = "`tensor` with `updates` written to the places that GatherNd would read.",
      .inputs = {{.name = "tensor",
                  .dtypes = kComputeTypes,
                  .summary = "Gives the elements that no update replaces."},
                 {.name = "indices",
                  .dtypes = kIndexTypes,
                  .summary = "Coordinates along its last axis; one outside [0, size) is an error."},
                 {.name = "updates",
                  .dtypes = kComputeTypes,
                  .summary = "Has the shape that GatherNd would give; the last repeat counts."}},
      .outputs = {"output"},
      .shape_rule = TensorScatterShape,
      .kinks = "Of repeated indices the last counts, and only its update gets a gradient.",
      .linearity = LinearIn({"tensor", "updates"}),
  });
  return op;
}

absl::StatusOr<Shape> PlacesAlongAxis(const ShapeCall& call) {
  const AlongAxisAttributes attributes(call.attributes());
  BACKTAPE_ASSIGN_OR_RETURN(const size_t axis, CheckAxis(call, 0, "axis", attributes.axis));
  if (call.input(0).rank() != call.input(1).rank()) {
    return InvalidArgument(call.Describe(0), " and ", call.Describe(1), " must have the same rank");
  }
  std::optional<Shape> places = attributes.PlacesIn(call.input(0).shape(), call.input(1).shape());
  if (!places) {
    return InvalidArgument(call.Describe(0), " and ", call.Describe(1),
                           " do not broadcast along the axes other than ", axis);
  }
  BACKTAPE_RETURN_IF_ERROR(CheckShape(*places));
  return *std::move(places);
}

absl::Status TakeAlongAxisShape(const ShapeCall& call) {
  BACKTAPE_ASSIGN_OR_RETURN(const Shape places, PlacesAlongAxis(call));
  call.SetOutput(0, call.input(0).dtype(), places);
  return absl::OkStatus();
}

InputDef IndicesAlongAxis() {
  return {.name = "indices",
          .dtypes = kIndexTypes,
          .summary = "Positions along `axis`, from the end if negative; other axes broadcast."};
}

const OpDef& TakeAlongAxisOp() {
  static const OpDef& op = DefineOp({
      .name = "TakeAlongAxis",
      .summary = "From each line of `tensor` along `axis`, the elements at that line's `indices`.",
      .inputs = {{.name = "tensor",
                  .dtypes = kComputeTypes,
                  .summary = "The tensor to read, which has the rank of `indices`."},
                 IndicesAlongAxis()},
      .attributes = AlongAxisAttributes::Schema(),
      .outputs = {"output"},
      .shape_rule = TakeAlongAxisShape,
      .linearity = LinearIn({"tensor"}),
  });
  return op;
}

absl::Status ScatterAlongAxisShape(const ShapeCall& call) {
  BACKTAPE_RETURN_IF_ERROR(RequireSameDType(call, 0, 2));
  BACKTAPE_ASSIGN_OR_RETURN(const Shape places, PlacesAlongAxis(call));
  if (!BroadcastsTo(call.input(2).shape(), places)) {
    return InvalidArgument(call.Describe(2), " must broadcast to the shape ", places.ToString(),
                           " to suit ", call.Describe(0), " and ", call.Describe(1));
  }
  return SameAsFirstInput(call);
}

const OpDef& DefineScatterAlongAxis(const char* name, DTypeSet dtypes, const char* summary,
                                    const char* kinks = "") {
  return DefineOp({
      .name = name,
      .summary = summary,
      .inputs = {{.name = "tensor",
                  .dtypes = dtypes,
                  .summary = "The tensor to start from, which has the rank of `indices`."},
                 IndicesAlongAxis(),
                 {.name = "values",
                  .dtypes = dtypes,
                  .summary = "Broadcasts to the shape that TakeAlongAxis would give."}},
      .attributes = AlongAxisAttributes::Schema(),
      .outputs = {"output"},
      .shape_rule = ScatterAlongAxisShape,
      .kinks = kinks,
      .linearity = LinearIn({"tensor", "values"}),
  });
}

const OpDef& PutAlongAxisOp() {
  static const OpDef& op = DefineScatterAlongAxis(
      "PutAlongAxis", kComputeTypes,
      "`tensor` with `values` written to the places that TakeAlongAxis would read.",
      "Of repeated indices the last counts, and only its value gets a gradient.");
  return op;
}

const OpDef& AddAlongAxisOp() {
  static const OpDef& op = DefineScatterAlongAxis(
      "AddAlongAxis", kNumberTypes,
      "`tensor` with `values` added at the places that TakeAlongAxis would read.");
  return op;
}

}  // namespace

OpList GatherOps() {
  return {&GatherV2Op(),      &AxisScatterAddOp(),   &GatherNdOp(),
          &ScatterNdOp(),     &TensorScatterAddOp(), &TensorScatterUpdateOp(),
          &TakeAlongAxisOp(), &PutAlongAxisOp(),     &AddAlongAxisOp()};
}

}  // namespace internal

Tensor GatherV2(Operand params, Operand indices, int64_t axis, int64_t batch_dims) {
  return RunOp(internal::GatherV2Op(), {std::move(params), std::move(indices)}, {axis, batch_dims});
}

Tensor AxisScatterAdd(Operand tensor, Operand indices, Operand updates, int64_t axis,
                      int64_t batch_dims) {
  return RunOp(internal::AxisScatterAddOp(),
               {std::move(tensor), std::move(indices), std::move(updates)}, {axis, batch_dims});
}

Tensor GatherNd(Operand params, Operand indices) {
  return RunOp(internal::GatherNdOp(), {std::move(params), std::move(indices)});
}

Tensor ScatterNd(Operand indices, Operand updates, const Shape& shape) {
  return internal::CatchOutOfMemory([&] {
    return RunOp(internal::ScatterNdOp(), {std::move(indices), std::move(updates)}, {shape});
  });
}

Tensor TensorScatterAdd(Operand tensor, Operand indices, Operand updates) {
  return RunOp(internal::TensorScatterAddOp(),
               {std::move(tensor), std::move(indices), std::move(updates)});
}

Tensor TensorScatterUpdate(Operand tensor, Operand indices, Operand updates) {
  return RunOp(internal::TensorScatterUpdateOp(),
               {std::move(tensor), std::move(indices), std::move(updates)});
}

Tensor TakeAlongAxis(Operand tensor, Operand indices, int64_t axis) {
  return RunOp(internal::TakeAlongAxisOp(), {std::move(tensor), std::move(indices)}, {axis});
}

Tensor PutAlongAxis(Operand tensor, Operand indices, Operand values, int64_t axis) {
  return RunOp(internal::PutAlongAxisOp(),
               {std::move(tensor), std::move(indices), std::move(values)}, {axis});
}

Tensor AddAlongAxis(Operand tensor, Operand indices, Operand values, int64_t axis) {
  return RunOp(internal::AddAlongAxisOp(),
               {std::move(tensor), std::move(indices), std::move(values)}, {axis});
}

}  // namespace backtape
