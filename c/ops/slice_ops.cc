#include "c/ops/slice_ops.h"

#include <cstddef>
#include <cstdint>
#include <utility>

#include "c/core/dtype_dispatch.h"
#include "c/core/host_allocator.h"
#include "c/core/status_macros.h"
#include "c/eager/host_reads.h"
#include "c/ops/formula_ops.h"
#include "c/ops/plans/shape_rules.h"
#include "c/ops/plans/slice_attributes.h"
#include "c/ops/plans/slice_plan.h"
#include "c/ops/standard_ops.h"
#include "c/tensor/run_op.h"

namespace backtape {
namespace internal {
namespace {

template <typename Decoded>
absl::Status SliceShape(const ShapeCall& call) {
  const Decoded attributes(call.attributes());
  BACKTAPE_ASSIGN_OR_RETURN(const SliceRegion region,
                            ResolveSlice(call.input(0).shape(), attributes));
  call.SetOutput(0, call.input(0).dtype(), region.shape);
  return absl::OkStatus();
}

const OpDef& SliceOp() {
  static const OpDef& op = DefineOp({
      .name = "Slice",
      .summary = "`size` elements from `begin` on along each axis; -1 takes all that are left.",
      .inputs = {{.name = "input",
                  .dtypes = kComputeTypes,
                  .summary = "Has as many axes as `begin` has entries."}},
      .attributes = SliceAttributes::Schema(),
      .outputs = {"output"},
      .shape_rule = SliceShape<SliceAttributes>,
      .linearity = LinearIn({"input"}),
  });
  return op;
}

const OpDef& StridedSliceOp() {
  static const OpDef& op = DefineOp({
      .name = "StridedSlice",
      .summary = "NumPy's basic indexing: `begin:end:strides`, or what an entry's mask bits say.",
      .inputs = {{.name = "input",
                  .dtypes = kComputeTypes,
                  .summary = "Axes past those that the entries index are taken whole."}},
      .attributes = StridedSliceAttributes::Schema(),
      .outputs = {"output"},
      .shape_rule = SliceShape<StridedSliceAttributes>,
      .linearity = LinearIn({"input"}),
  });
  return op;
}

absl::Status SliceAddShape(const ShapeCall& call) {
  const StridedSliceAttributes attributes(call.attributes());
  BACKTAPE_RETURN_IF_ERROR(RequireSameDType(call, 0, 1));
  BACKTAPE_ASSIGN_OR_RETURN(const SliceRegion region,
                            ResolveSlice(call.input(0).shape(), attributes));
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
      .inputs = {{.name = "input", .dtypes = kNumberTypes, .summary = "The tensor to add to."},
                 {.name = "value",
                  .dtypes = kNumberTypes,
                  .summary = "Has the dtype of `input` and the shape of the slice."}},
      .attributes = StridedSliceAttributes::Schema(),
      .outputs = {"output"},
      .shape_rule = SliceAddShape,
      .linearity = LinearIn({"input", "value"}),
  });
  return op;
}

// The shape of the first input with `paddings` added, or taken away if `sign` is -1.
absl::StatusOr<Shape> PaddedShape(const ShapeCall& call, const IntList& paddings, int64_t sign) {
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
  const PadAttributes attributes(call.attributes());
  if (call.num_inputs() == 2) {
    BACKTAPE_RETURN_IF_ERROR(RequireSameDType(call, 0, 1));
    BACKTAPE_RETURN_IF_ERROR(RequireRank(call, 1, 0));
  }
  BACKTAPE_ASSIGN_OR_RETURN(const Shape shape, PaddedShape(call, attributes.paddings, 1));
  call.SetOutput(0, call.input(0).dtype(), shape);
  return absl::OkStatus();
}

const OpDef& PadOp() {
  static const OpDef& op = DefineOp({
      .name = "Pad",
      .summary = "`input` in a border of zeros; `paddings` has a before and an after per axis.",
      .inputs = {{.name = "input",
                  .dtypes = kComputeTypes,
                  .summary = "Has one axis for every two entries of `paddings`."}},
      .attributes = PadAttributes::Schema(),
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
      .inputs = {{.name = "input",
                  .dtypes = kComputeTypes,
                  .summary = "Has one axis for every two entries of `paddings`."},
                 {.name = "constant_values",
                  .dtypes = kComputeTypes,
                  .summary = "A scalar with the dtype of `input`."}},
      .attributes = PadAttributes::Schema(),
      .outputs = {"output"},
      .shape_rule = PadShape,
      .linearity = LinearIn({"input", "constant_values"}),
  });
  return op;
}

template <int64_t kSign>
absl::Status MirrorPadShape(const ShapeCall& call) {
  const MirrorPadAttributes attributes(call.attributes());
  const IntList& paddings = attributes.paddings;
  BACKTAPE_ASSIGN_OR_RETURN(const Shape shape, PaddedShape(call, paddings, kSign));
  const Shape& unpadded = kSign > 0 ? call.input(0).shape() : shape;
  for (size_t i = 0; i < paddings.size(); ++i) {
    if (paddings[i] > 0 && paddings[i] > unpadded[i / 2] - attributes.skip()) {
      return InvalidArgument("`paddings` ", paddings.ToString(), " are wider than a ",
                             MirrorPadAttributes::NameOf(attributes.mode), " image along axis ",
                             i / 2, " of ", call.Describe(0));
    }
  }
  call.SetOutput(0, call.input(0).dtype(), shape);
  return absl::OkStatus();
}

const OpDef& MirrorPadOp() {
  static const OpDef& op = DefineOp({
      .name = "MirrorPad",
      .summary = "`input` in a border of mirror images: SYMMETRIC repeats the edge, REFLECT not.",
      .inputs = {{.name = "input",
                  .dtypes = kComputeTypes,
                  .summary =
                      "Each axis is at least as long as its paddings, and longer for REFLECT."}},
      .attributes = MirrorPadAttributes::Schema(),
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
      .inputs = {{.name = "input",
                  .dtypes = kInexactTypes,
                  .summary = "Has the shape of MirrorPad's output."}},
      .attributes = MirrorPadAttributes::Schema(),
      .outputs = {"output"},
      .shape_rule = MirrorPadShape<-1>,
      .linearity = LinearIn({"input"}),
      .helper = true,
  });
  return op;
}

IntList Flatten(Paddings paddings) {
  IntList flat;
  for (const auto& [before, after] : paddings) flat.append({before, after});
  return flat;
}

absl::Status TileShape(const ShapeCall& call) {
  const TileAttributes attributes(call.attributes());
  const IntList& multiples = attributes.multiples;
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
      .inputs = {{.name = "input",
                  .dtypes = kComputeTypes,
                  .summary = "Has as many axes as `multiples` has entries."}},
      .attributes = TileAttributes::Schema(),
      .outputs = {"output"},
      .shape_rule = TileShape,
      .linearity = LinearIn({"input"}),
  });
  return op;
}

// The size of the axis afterwards, where each of `repeats` stands for `slices_per_count` slices.
template <typename Index>
absl::StatusOr<int64_t> RepeatedSize(const AbstractTensorHandle& repeats,
                                     int64_t slices_per_count) {
  const Scratch<Index> counts(repeats.num_elements());
  // Only the shape follows from this read, so it cuts no derivative.
  const HostReads ignored;
  BACKTAPE_RETURN_IF_ERROR(repeats.CopyToHost(counts.data()));
  int64_t size = 0;
  for (int64_t i = 0; i < repeats.num_elements(); ++i) {
    const int64_t count = counts.data()[i];
    if (count < 0) return InvalidArgument("`repeats` holds ", count, ", which is negative");
    int64_t copies = 0;
    if (__builtin_mul_overflow(count, slices_per_count, &copies) || copies > kMaxElements - size) {
      return InvalidArgument("`repeats` makes more than 2^58 elements");
    }
    size += copies;
  }
  return size;
}

absl::Status RepeatShape(const ShapeCall& call) {
  const RepeatAttributes attributes(call.attributes());
  BACKTAPE_ASSIGN_OR_RETURN(const size_t axis, CheckAxis(call, 0, "axis", attributes.axis));
  Shape shape = call.input(0).shape();
  const AbstractTensorHandle& repeats = call.input(1);
  if (!BroadcastsTo(repeats.shape(), {shape[axis]})) {
    return InvalidArgument(call.Describe(1), " must have one count, or one for each position ",
                           "along axis ", axis, " of ", call.Describe(0));
  }
  const absl::StatusOr<int64_t> size = Dispatch(IndexTypes{}, repeats.dtype(), [&]<typename T>() {
    return RepeatedSize<T>(repeats, repeats.num_elements() == 1 ? shape[axis] : 1);
  });
  BACKTAPE_ASSIGN_OR_RETURN(shape[axis], size);
  call.SetOutput(0, call.input(0).dtype(), shape);
  return absl::OkStatus();
}

const OpDef& RepeatOp() {
  static const OpDef& op = DefineOp({
      .name = "Repeat",
      .summary = "`input` with each of its slices along `axis` repeated in place.",
      .inputs = {{.name = "input", .dtypes = kComputeTypes, .summary = "Of rank 1 or more."},
                 {.name = "repeats",
                  .dtypes = kIndexTypes,
                  .summary = "The number of copies, 0 or more: one for all slices, or one each."}},
      .attributes = RepeatAttributes::Schema(),
      .outputs = {"output"},
      .shape_rule = RepeatShape,
      .shape_depends_on_values = true,
      .linearity = LinearIn({"input"}),
  });
  return op;
}

absl::Status ReverseShape(const ShapeCall& call) {
  const ReverseAttributes attributes(call.attributes());
  BACKTAPE_RETURN_IF_ERROR(CheckAxes(call, 0, "axis", attributes.axis).status());
  return SameAsFirstInput(call);
}

const OpDef& ReverseV2Op() {
  static const OpDef& op = DefineOp({
      .name = "ReverseV2",
      .summary = "`tensor` back to front along each axis in `axis`.",
      .inputs = {{.name = "tensor", .dtypes = kComputeTypes, .summary = "A tensor of any shape."}},
      .attributes = ReverseAttributes::Schema(),
      .outputs = {"output"},
      .shape_rule = ReverseShape,
      .linearity = LinearIn({"tensor"}),
  });
  return op;
}

}  // namespace

OpList SliceOps() {
  return {&SliceOp(),  &StridedSliceOp(), &TensorStridedSliceAddOp(), &PadOp(),
          &PadV2Op(),  &MirrorPadOp(),    &MirrorPadGradOp(),         &TileOp(),
          &RepeatOp(), &ReverseV2Op()};
}

Tensor RunPad(Operand input, const IntList& paddings) {
  return RunOp(PadOp(), {&input, 1}, {paddings});
}

Tensor RunMirrorPad(Operand input, const IntList& paddings, MirrorMode mode) {
  return RunOp(MirrorPadOp(), {&input, 1}, MirrorPadAttributes::Encode(paddings, mode));
}

Tensor RunMirrorPadGrad(Operand input, const IntList& paddings, MirrorMode mode) {
  return RunOp(MirrorPadGradOp(), {&input, 1}, MirrorPadAttributes::Encode(paddings, mode));
}

}  // namespace internal

Tensor Slice(Operand input, const IntList& begin, const IntList& size) {
  return internal::CatchOutOfMemory(
      [&] { return RunOp(internal::SliceOp(), {&input, 1}, {begin, size}); });
}

Tensor StridedSlice(Operand input, const IntList& begin, const IntList& end, const IntList& strides,
                    const StridedSliceMasks& masks) {
  return internal::CatchOutOfMemory([&] {
    return RunOp(internal::StridedSliceOp(), {&input, 1},
                 internal::StridedSliceAttributes::Encode(begin, end, strides, masks));
  });
}

Tensor TensorStridedSliceAdd(Operand input, Operand value, const IntList& begin, const IntList& end,
                             const IntList& strides, const StridedSliceMasks& masks) {
  return internal::CatchOutOfMemory([&] {
    return RunOp(internal::TensorStridedSliceAddOp(), {std::move(input), std::move(value)},
                 internal::StridedSliceAttributes::Encode(begin, end, strides, masks));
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
  return internal::CatchOutOfMemory(
      [&] { return internal::RunMirrorPad(std::move(input), internal::Flatten(paddings), mode); });
}

Tensor Tile(Operand input, const IntList& multiples) {
  return internal::CatchOutOfMemory(
      [&] { return RunOp(internal::TileOp(), {&input, 1}, {multiples}); });
}

Tensor Repeat(Operand input, Operand repeats, int64_t axis) {
  return RunOp(internal::RepeatOp(), {std::move(input), std::move(repeats)}, {axis});
}

Tensor ReverseV2(Operand tensor, const IntList& axis) {
  return internal::CatchOutOfMemory(
      [&] { return RunOp(internal::ReverseV2Op(), {&tensor, 1}, {axis}); });
}

}  // namespace backtape
