#include "c/ops/slice_ops.h"

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "c/core/status_macros.h"
#include "c/ops/formula_ops.h"
#include "c/ops/plans/shape_rules.h"
#include "c/ops/plans/slice_plan.h"
#include "c/ops/standard_ops.h"
#include "c/tensor/run_op.h"

namespace backtape {
namespace internal {
namespace {

template <auto kResolve>
absl::Status SliceShape(const ShapeCall& call) {
  BACKTAPE_ASSIGN_OR_RETURN(const SliceRegion region,
                            kResolve(call.input(0).shape(), &call.attribute(0)));
  call.SetOutput(0, call.input(0).dtype(), region.shape);
  return absl::OkStatus();
}

const OpDef& SliceOp() {
  static const OpDef& op = DefineOp({
      .name = "Slice",
      .summary = "`size` elements from `begin` on along each axis; -1 takes all that are left.",
      .inputs = {{"input", kComputeTypes}},
      .attributes = {{"begin", AttributeKind::kIntList}, {"size", AttributeKind::kIntList}},
      .outputs = {"output"},
      .shape_rule = SliceShape<ResolveSlice>,
      .linearity = LinearIn({"input"}),
  });
  return op;
}

std::vector<AttributeDef> StridedSliceSchema() {
  return {{"begin", AttributeKind::kIntList},
          {"end", AttributeKind::kIntList},
          {"strides", AttributeKind::kIntList},
          {"begin_mask", 0},
          {"end_mask", 0},
          {"ellipsis_mask", 0},
          {"new_axis_mask", 0},
          {"shrink_axis_mask", 0}};
}

std::array<Attribute, 8> StridedSliceAttributes(const IntList& begin, const IntList& end,
                                                const IntList& strides,
                                                const StridedSliceMasks& masks) {
  return {begin,          end,
          strides,        masks.begin,
          masks.end,      masks.ellipsis,
          masks.new_axis, masks.shrink_axis};
}

const OpDef& StridedSliceOp() {
  static const OpDef& op = DefineOp({
      .name = "StridedSlice",
      .summary = "NumPy's basic indexing: `begin:end:strides`, or what an entry's mask bits say.",
      .inputs = {{"input", kComputeTypes}},
      .attributes = StridedSliceSchema(),
      .outputs = {"output"},
      .shape_rule = SliceShape<ResolveStridedSlice>,
      .linearity = LinearIn({"input"}),
  });
  return op;
}

absl::Status SliceAddShape(const ShapeCall& call) {
  BACKTAPE_RETURN_IF_ERROR(RequireSameDType(call, 0, 1));
  BACKTAPE_ASSIGN_OR_RETURN(const SliceRegion region,
                            ResolveStridedSlice(call.input(0).shape(), &call.attribute(0)));
  if (call.input(1).shape() != region.shape) {
    return InvalidArgument(call.Describe(1), " must have the shape ", region.shape.ToString(),
                           " of the slice of ", call.Describe(0));
  }
  return SameAsFirstInput(call);
}

const OpDef& TensorStridedSliceAddOp() {
  static const OpDef& op = DefineOp({
      .name = "TensorStridedSliceAdd",
      .summary = "`input` with `value` added at the places that StridedSlice would read.",
      .inputs = {{"input", kNumberTypes}, {"value", kNumberTypes}},
      .attributes = StridedSliceSchema(),
      .outputs = {"output"},
      .shape_rule = SliceAddShape,
      .linearity = LinearIn({"input", "value"}),
  });
  return op;
}

// The shape of the first input with `paddings` added, or taken away if `sign` is -1.
absl::StatusOr<Shape> PaddedShape(const ShapeCall& call, int64_t sign) {
  const IntList& paddings = call.attribute(0).AsIntList();
  Shape shape = call.input(0).shape();
  if (paddings.size() != 2 * shape.size()) {
    return InvalidArgument("`paddings` ", paddings.ToString(),
                           " must have two entries for each axis of ", call.Describe(0));
  }
  for (size_t i = 0; i < paddings.size(); ++i) {
    if (paddings[i] < 0 || paddings[i] > kMaxElements) {
      return InvalidArgument("`paddings` ", paddings.ToString(), " must be from 0 to 2^58");
    }
    shape[i / 2] += sign * paddings[i];
  }
  return shape;
}

absl::Status PadShape(const ShapeCall& call) {
  if (call.num_inputs() == 2) {
    BACKTAPE_RETURN_IF_ERROR(RequireSameDType(call, 0, 1));
    BACKTAPE_RETURN_IF_ERROR(RequireRank(call, 1, 0));
  }
  BACKTAPE_ASSIGN_OR_RETURN(const Shape shape, PaddedShape(call, 1));
  call.SetOutput(0, call.input(0).dtype(), shape);
  return absl::OkStatus();
}

const OpDef& PadOp() {
  static const OpDef& op = DefineOp({
      .name = "Pad",
      .summary = "`input` in a border of zeros; `paddings` has a before and an after per axis.",
      .inputs = {{"input", kComputeTypes}},
      .attributes = {{"paddings", AttributeKind::kIntList}},
      .outputs = {"output"},
      .shape_rule = PadShape,
      .linearity = LinearIn({"input"}),
  });
  return op;
}

const OpDef& PadV2Op() {
  static const OpDef& op = DefineOp({
      .name = "PadV2",
      .summary = "Like Pad, with a border of the scalar `constant_values`.",
      .inputs = {{"input", kComputeTypes}, {"constant_values", kComputeTypes}},
      .attributes = {{"paddings", AttributeKind::kIntList}},
      .outputs = {"output"},
      .shape_rule = PadShape,
      .linearity = LinearIn({"input", "constant_values"}),
  });
  return op;
}

template <int64_t kSign>
absl::Status MirrorPadShape(const ShapeCall& call) {
  const IntList& paddings = call.attribute(0).AsIntList();
  const std::string& mode = call.attribute(1).AsString();
  if (mode != "REFLECT" && mode != "SYMMETRIC") {
    return InvalidArgument("`mode` is \"", mode, "\", but must be REFLECT or SYMMETRIC");
  }
  BACKTAPE_ASSIGN_OR_RETURN(const Shape shape, PaddedShape(call, kSign));
  const Shape& unpadded = kSign > 0 ? call.input(0).shape() : shape;
  for (size_t i = 0; i < paddings.size(); ++i) {
    if (paddings[i] > 0 && paddings[i] > unpadded[i / 2] - (mode == "REFLECT" ? 1 : 0)) {
      return InvalidArgument("`paddings` ", paddings.ToString(), " are wider than a ", mode,
                             " image along axis ", i / 2, " of ", call.Describe(0));
    }
  }
  call.SetOutput(0, call.input(0).dtype(), shape);
  return absl::OkStatus();
}

const OpDef& MirrorPadOp() {
  static const OpDef& op = DefineOp({
      .name = "MirrorPad",
      .summary = "`input` in a border of mirror images: SYMMETRIC repeats the edge, REFLECT not.",
      .inputs = {{"input", kComputeTypes}},
      .attributes = {{"paddings", AttributeKind::kIntList}, {"mode", AttributeKind::kString}},
      .outputs = {"output"},
      .shape_rule = MirrorPadShape<1>,
      .linearity = LinearIn({"input"}),
  });
  return op;
}

const OpDef& MirrorPadGradOp() {
  static const OpDef& op = DefineOp({
      .name = "MirrorPadGrad",
      .summary = "The adjoint of MirrorPad: the border of `input`, folded back and added.",
      .inputs = {{"input", kInexactTypes}},
      .attributes = {{"paddings", AttributeKind::kIntList}, {"mode", AttributeKind::kString}},
      .outputs = {"output"},
      .shape_rule = MirrorPadShape<-1>,
      .linearity = LinearIn({"input"}),
  });
  return op;
}

IntList Flatten(Paddings paddings) {
  IntList flat;
  for (const auto& [before, after] : paddings) flat.append({before, after});
  return flat;
}

absl::Status TileShape(const ShapeCall& call) {
  const IntList& multiples = call.attribute(0).AsIntList();
  Shape shape = call.input(0).shape();
  const auto refuse = [&](const char* reason) {
    return InvalidArgument("`multiples` ", multiples.ToString(), reason, call.Describe(0));
  };
  if (multiples.size() != shape.size()) return refuse(" must have an entry for each axis of ");
  for (size_t i = 0; i < shape.size(); ++i) {
    if (multiples[i] < 0) return refuse(" has a negative entry for ");
    if (__builtin_mul_overflow(shape[i], multiples[i], &shape[i])) {
      return refuse(" makes more than 2^58 elements of ");
    }
  }
  call.SetOutput(0, call.input(0).dtype(), shape);
  return absl::OkStatus();
}

const OpDef& TileOp() {
  static const OpDef& op = DefineOp({
      .name = "Tile",
      .summary = "`input` repeated `multiples` times along each axis.",
      .inputs = {{"input", kComputeTypes}},
      .attributes = {{"multiples", AttributeKind::kIntList}},
      .outputs = {"output"},
      .shape_rule = TileShape,
      .linearity = LinearIn({"input"}),
  });
  return op;
}

absl::Status ReverseShape(const ShapeCall& call) {
  BACKTAPE_RETURN_IF_ERROR(CheckAxes(call, 0, "axis", call.attribute(0).AsIntList()).status());
  return SameAsFirstInput(call);
}

const OpDef& ReverseV2Op() {
  static const OpDef& op = DefineOp({
      .name = "ReverseV2",
      .summary = "`tensor` back to front along each axis in `axis`.",
      .inputs = {{"tensor", kComputeTypes}},
      .attributes = {{"axis", AttributeKind::kIntList}},
      .outputs = {"output"},
      .shape_rule = ReverseShape,
      .linearity = LinearIn({"tensor"}),
  });
  return op;
}

}  // namespace

OpList SliceOps() {
  return {&SliceOp(),         &StridedSliceOp(), &TensorStridedSliceAddOp(),
          &PadOp(),           &PadV2Op(),        &MirrorPadOp(),
          &MirrorPadGradOp(), &TileOp(),         &ReverseV2Op()};
}

Tensor RunStridedSlice(Operand input, Attributes attributes) {
  return RunOp(StridedSliceOp(), {&input, 1}, attributes);
}

Tensor RunTensorStridedSliceAdd(Operand input, Operand value, Attributes attributes) {
  return RunOp(TensorStridedSliceAddOp(), {std::move(input), std::move(value)}, attributes);
}

Tensor RunPad(Operand input, const IntList& paddings) {
  return RunOp(PadOp(), {&input, 1}, {paddings});
}

Tensor RunMirrorPad(Operand input, Attributes attributes) {
  return RunOp(MirrorPadOp(), {&input, 1}, attributes);
}

Tensor RunMirrorPadGrad(Operand input, Attributes attributes) {
  return RunOp(MirrorPadGradOp(), {&input, 1}, attributes);
}

}  // namespace internal

Tensor Slice(Operand input, const IntList& begin, const IntList& size) {
  return internal::CatchOutOfMemory(
      [&] { return RunOp(internal::SliceOp(), {&input, 1}, {begin, size}); });
}

Tensor StridedSlice(Operand input, const IntList& begin, const IntList& end, const IntList& strides,
                    const StridedSliceMasks& masks) {
  return internal::CatchOutOfMemory([&] {
    return internal::RunStridedSlice(std::move(input),
                                     internal::StridedSliceAttributes(begin, end, strides, masks));
  });
}

Tensor TensorStridedSliceAdd(Operand input, Operand value, const IntList& begin, const IntList& end,
                             const IntList& strides, const StridedSliceMasks& masks) {
  return internal::CatchOutOfMemory([&] {
    return internal::RunTensorStridedSliceAdd(
        std::move(input), std::move(value),
        internal::StridedSliceAttributes(begin, end, strides, masks));
  });
}

Tensor Pad(Operand input, Paddings paddings) {
  return internal::CatchOutOfMemory(
      [&] { return internal::RunPad(std::move(input), internal::Flatten(paddings)); });
}

Tensor PadV2(Operand input, Paddings paddings, Operand constant_values) {
  return internal::CatchOutOfMemory([&] {
    return RunOp(internal::PadV2Op(), {std::move(input), std::move(constant_values)},
                 {internal::Flatten(paddings)});
  });
}

Tensor MirrorPad(Operand input, Paddings paddings, MirrorMode mode) {
  return internal::CatchOutOfMemory([&] {
    return internal::RunMirrorPad(
        std::move(input),
        {internal::Flatten(paddings), mode == MirrorMode::kReflect ? "REFLECT" : "SYMMETRIC"});
  });
}

Tensor Tile(Operand input, const IntList& multiples) {
  return internal::CatchOutOfMemory(
      [&] { return RunOp(internal::TileOp(), {&input, 1}, {multiples}); });
}

Tensor ReverseV2(Operand tensor, const IntList& axis) {
  return internal::CatchOutOfMemory(
      [&] { return RunOp(internal::ReverseV2Op(), {&tensor, 1}, {axis}); });
}

}  // namespace backtape
