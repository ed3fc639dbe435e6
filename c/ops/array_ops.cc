#include "c/ops/array_ops.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "c/core/host_allocator.h"
#include "c/core/status_macros.h"
#include "c/ops/formula_ops.h"
#include "c/ops/plans/array_attributes.h"
#include "c/ops/plans/shape_rules.h"
#include "c/ops/standard_ops.h"
#include "c/tensor/device_scope.h"
#include "c/tensor/run_op.h"

namespace backtape {
namespace internal {
namespace {

absl::Status FillShape(const ShapeCall& call) {
  const ShapeAttributes attributes(call.attributes());
  BACKTAPE_RETURN_IF_ERROR(RequireRank(call, 0, 0));
  call.SetOutput(0, call.input(0).dtype(), attributes.shape);
  return absl::OkStatus();
}

const OpDef& FillOp() {
  static const OpDef& op = DefineOp({
      .name = "Fill",
      .summary = "A tensor of shape `dims` whose every element is the scalar `value`.",
      .inputs = {{.name = "value",
                  .dtypes = kStoredTypes,
                  .summary = "A scalar, which also gives the dtype."}},
      .attributes = ShapeAttributes::Schema("dims", "The output's shape."),
      .outputs = {"output"},
      .shape_rule = FillShape,
      .broadcasts = true,
      .creates = true,
      .linearity = LinearIn({"value"}),
  });
  return op;
}

const OpDef& ZerosLikeOp() {
  static const OpDef& op = DefineOp({
      .name = "ZerosLike",
      .summary = "Zeros with the type of `x`.",
      .inputs = {{.name = "x",
                  .dtypes = kComputeTypes,
                  .summary = "Gives the dtype and shape; its values do not matter."}},
      .outputs = {"output"},
      .shape_rule = SameAsFirstInput,
      .linearity = LinearIn({"x"}),
      .ignores_values = true,
  });
  return op;
}

const OpDef& OnesLikeOp() {
  static const OpDef& op = DefineOp({
      .name = "OnesLike",
      .summary = "Ones with the type of `x`.",
      .inputs = {{.name = "x",
                  .dtypes = kComputeTypes,
                  .summary = "Gives the dtype and shape; its values do not matter."}},
      .outputs = {"output"},
      .shape_rule = SameAsFirstInput,
      .ignores_values = true,
  });
  return op;
}

const OpDef& IdentityOp() {
  static const OpDef& op = DefineOp({
      .name = "Identity",
      .summary = "The same value as a new tensor.",
      .inputs = {{.name = "input", .dtypes = kStoredTypes, .summary = "A tensor of any shape."}},
      .outputs = {"output"},
      .shape_rule = SameAsFirstInput,
      .linearity = LinearIn({"input"}),
      .is_view = true,
  });
  return op;
}

const OpDef& StopGradientOp() {
  static const OpDef& op = DefineOp({
      .name = "StopGradient",
      .summary = "The same value as a constant, through which no gradient flows.",
      .inputs = {{.name = "input", .dtypes = kStoredTypes, .summary = "A tensor of any shape."}},
      .outputs = {"output"},
      .shape_rule = SameAsFirstInput,
      .is_view = true,
      .stops_gradients = true,
  });
  return op;
}

absl::Status IdentityNShape(const ShapeCall& call) {
  for (size_t i = 0; i < call.num_inputs(); ++i) {
    call.SetOutput(i, call.input(i).dtype(), call.input(i).shape());
  }
  return absl::OkStatus();
}

const OpDef& IdentityNOp() {
  static const OpDef& op = DefineOp({
      .name = "IdentityN",
      .summary = "The same values as new tensors.",
      .inputs = {{.name = "input",
                  .dtypes = kStoredTypes,
                  .is_list = true,
                  .summary = "Tensors, whose dtypes and shapes may differ."}},
      .outputs = {"output"},
      .shape_rule = IdentityNShape,
      .output_list_length = [](size_t num_inputs, Attributes /*attributes*/) { return num_inputs; },
      .linearity = LinearIn({"input"}),
      .is_view = true,
  });
  return op;
}

const OpDef& CheckNumericsOp() {
  static const OpDef& op = DefineOp({
      .name = "CheckNumerics",
      .summary = "The same value, or an error with `message` if it holds NaN or infinity.",
      .inputs = {{.name = "tensor",
                  .dtypes = kFloatTypes,
                  .summary = "The values to check, of any shape."}},
      .attributes = CheckNumericsAttributes::Schema(),
      .outputs = {"output"},
      .shape_rule = SameAsFirstInput,
      .linearity = LinearIn({"tensor"}),
      .identity = true,
      .has_effects = true,
  });
  return op;
}

absl::Status ReshapeShape(const ShapeCall& call) {
  const ShapeAttributes attributes(call.attributes());
  const Shape& wanted = attributes.shape;
  const int64_t num_elements = call.input(0).num_elements();
  const auto refuse = [&](const char* reason) {
    return InvalidArgument("cannot give ", call.Describe(0), " the shape ", wanted.ToString(), ": ",
                           reason);
  };
  if (std::ranges::count(wanted, -1) > 1) return refuse("only one size may be -1");
  Shape shape = wanted;
  int64_t* unknown = std::ranges::find(shape, -1);
  if (unknown != shape.end()) *unknown = 1;
  if (!IsValidShape(shape)) return refuse(std::string(CheckShape(shape).message()).c_str());
  if (unknown != shape.end()) {
    if (NumElements(shape) == 0) return refuse("beside a size of 0, -1 could be any size");
    *unknown = num_elements / NumElements(shape);
  }
  if (NumElements(shape) != num_elements) return refuse("the number of elements differs");
  call.SetOutput(0, call.input(0).dtype(), shape);
  return absl::OkStatus();
}

const OpDef& ReshapeOp() {
  static const OpDef& op = DefineOp({
      .name = "Reshape",
      .summary = "The same elements in another shape, of which one size may be -1.",
      .inputs = {{.name = "tensor",
                  .dtypes = kStoredTypes,
                  .summary = "Its elements keep their row-major order."}},
      .attributes = ShapeAttributes::Schema(
          "shape", "The new sizes; a -1 stands for whatever keeps the element count."),
      .outputs = {"output"},
      .shape_rule = ReshapeShape,
      .linearity = LinearIn({"tensor"}),
      .is_view = true,
  });
  return op;
}

absl::Status ExpandDimsShape(const ShapeCall& call) {
  const ExpandDimsAttributes attributes(call.attributes());
  BACKTAPE_ASSIGN_OR_RETURN(const size_t axis, CheckNewAxis(call, 0, "axis", attributes.axis));
  call.SetOutput(0, call.input(0).dtype(), WithNewAxis(call.input(0).shape(), axis, 1));
  return absl::OkStatus();
}

const OpDef& ExpandDimsOp() {
  static const OpDef& op = DefineOp({
      .name = "ExpandDims",
      .summary = "`input` with an axis of size 1 inserted as `axis`.",
      .inputs = {{.name = "input", .dtypes = kStoredTypes, .summary = "A tensor of any shape."}},
      .attributes = ExpandDimsAttributes::Schema(),
      .outputs = {"output"},
      .shape_rule = ExpandDimsShape,
      .linearity = LinearIn({"input"}),
      .is_view = true,
  });
  return op;
}

absl::Status SqueezeShape(const ShapeCall& call) {
  const SqueezeAttributes attributes(call.attributes());
  const Shape& shape = call.input(0).shape();
  const IntList& listed = attributes.axis;
  BACKTAPE_ASSIGN_OR_RETURN(AxisSet axes, CheckAxes(call, 0, "axis", listed));
  for (size_t i = 0; i < shape.size(); ++i) {
    if (listed.empty()) axes[i] = shape[i] == 1;
    if (axes[i] && shape[i] != 1) {
      return InvalidArgument("`axis` ", listed.ToString(), " lists axis ", i, " of ",
                             call.Describe(0), ", whose size is not 1");
    }
  }
  call.SetOutput(0, call.input(0).dtype(), ReducedShape(shape, axes, /*keep_dims=*/false));
  return absl::OkStatus();
}

const OpDef& SqueezeOp() {
  static const OpDef& op = DefineOp({
      .name = "Squeeze",
      .summary = "`input` without the axes in `axis`, or without all of size 1 if that is empty.",
      .inputs = {{.name = "input",
                  .dtypes = kStoredTypes,
                  .summary = "Has size 1 along each axis in `axis`."}},
      .attributes = SqueezeAttributes::Schema(),
      .outputs = {"output"},
      .shape_rule = SqueezeShape,
      .linearity = LinearIn({"input"}),
      .is_view = true,
  });
  return op;
}

absl::Status BroadcastToShape(const ShapeCall& call) {
  const ShapeAttributes attributes(call.attributes());
  const Shape& shape = attributes.shape;
  if (!BroadcastsTo(call.input(0).shape(), shape)) {
    return InvalidArgument(call.Describe(0), " does not broadcast to `shape` ", shape.ToString());
  }
  call.SetOutput(0, call.input(0).dtype(), shape);
  return absl::OkStatus();
}

const OpDef& BroadcastToOp() {
  static const OpDef& op = DefineOp({
      .name = "BroadcastTo",
      .summary = "`input` repeated along new leading axes and along those of size 1.",
      .inputs = {{.name = "input",
                  .dtypes = kComputeTypes,
                  .summary = "Must broadcast to `shape`."}},
      .attributes = ShapeAttributes::Schema("shape", "The output's shape."),
      .outputs = {"output"},
      .shape_rule = BroadcastToShape,
      .broadcasts = true,
      .linearity = LinearIn({"input"}),
      .identity = true,
  });
  return op;
}

const OpDef& CopyToDeviceOp() {
  static const OpDef& op = DefineOp({
      .name = "CopyToDevice",
      .summary = "The same value on `device`, or on the current device if that is empty.",
      .inputs = {{.name = "input", .dtypes = kStoredTypes, .summary = "A tensor on any device."}},
      .attributes = {AttributeDef("device", "", "A device's name, or empty for the current device.")
                         .As(AttributeRole::kDevice)},
      .outputs = {"output"},
      .shape_rule = SameAsFirstInput,
      .creates = true,
      .linearity = LinearIn({"input"}),
      .is_view = true,
  });
  return op;
}

}  // namespace

OpList ArrayOps() {
  return {&FillOp(),         &ZerosLikeOp(), &OnesLikeOp(),      &IdentityOp(),
          &StopGradientOp(), &IdentityNOp(), &CheckNumericsOp(), &ReshapeOp(),
          &ExpandDimsOp(),   &SqueezeOp(),   &BroadcastToOp(),   &CopyToDeviceOp()};
}

Tensor ZerosBeside(const AbstractTensorHandle& like) {
  const DeviceScope scope(like.device());
  return Zeros(like.shape(), like.dtype());
}

}  // namespace internal

Tensor Fill(const Shape& shape, Operand value) {
  return internal::CatchOutOfMemory(
      [&] { return RunOp(internal::FillOp(), {&value, 1}, {shape}); });
}

Tensor Zeros(const Shape& shape, DType dtype) {
  return Fill(shape, internal::Number::Of(0).ToScalar(dtype));
}

Tensor Ones(const Shape& shape, DType dtype) {
  return Fill(shape, internal::Number::Of(1).ToScalar(dtype));
}

Tensor ZerosLike(Operand x) { return RunOp(internal::ZerosLikeOp(), {&x, 1}); }

Tensor OnesLike(Operand x) { return RunOp(internal::OnesLikeOp(), {&x, 1}); }

Tensor Reshape(Operand tensor, const Shape& shape) {
  return internal::CatchOutOfMemory(
      [&] { return RunOp(internal::ReshapeOp(), {&tensor, 1}, {shape}); });
}

Tensor ExpandDims(Operand input, int64_t axis) {
  return RunOp(internal::ExpandDimsOp(), {&input, 1}, {axis});
}

Tensor Squeeze(Operand input, const IntList& axis) {
  return internal::CatchOutOfMemory(
      [&] { return RunOp(internal::SqueezeOp(), {&input, 1}, {axis}); });
}

Tensor BroadcastTo(Operand input, const Shape& shape) {
  return internal::CatchOutOfMemory(
      [&] { return RunOp(internal::BroadcastToOp(), {&input, 1}, {shape}); });
}

Tensor Identity(Operand input) { return RunOp(internal::IdentityOp(), {&input, 1}); }

std::vector<Tensor> IdentityN(absl::Span<const Tensor> input) {
  return internal::CatchOutOfMemoryInList(input.size(), [&] {
    std::vector<Tensor> outputs(input.size());
    // The outputs carry any error.
    RunOp(internal::IdentityNOp(), internal::PooledVector<Operand>(input.begin(), input.end()), {},
          absl::MakeSpan(outputs))
        .IgnoreError();
    return outputs;
  });
}

Tensor StopGradient(Operand input) { return RunOp(internal::StopGradientOp(), {&input, 1}); }

Tensor CheckNumerics(Operand tensor, absl::string_view message) {
  return internal::CatchOutOfMemory(
      [&] { return RunOp(internal::CheckNumericsOp(), {&tensor, 1}, {std::string(message)}); });
}

Tensor CopyToDevice(Operand input, const Device& device) {
  const DeviceScope scope(device);
  return RunOp(internal::CopyToDeviceOp(), {&input, 1}, {""});
}

}  // namespace backtape
