#include "c/ops/join_ops.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <utility>
#include <vector>

#include "c/core/host_allocator.h"
#include "c/core/status_macros.h"
#include "c/ops/plans/join_attributes.h"
#include "c/ops/plans/shape_rules.h"
#include "c/ops/standard_ops.h"
#include "c/tensor/run_op.h"

namespace backtape {
namespace internal {
namespace {

int64_t NumParts(size_t /*num_inputs*/, Attributes attributes) {
  return CutAttributes(attributes).num_parts;
}

absl::Status ConcatShape(const ShapeCall& call) {
  const JoinAttributes attributes(call.attributes());
  BACKTAPE_ASSIGN_OR_RETURN(const size_t axis, CheckAxis(call, 0, "axis", attributes.axis));
  Shape shape = call.input(0).shape();
  for (size_t i = 1; i < call.num_inputs(); ++i) {
    BACKTAPE_RETURN_IF_ERROR(RequireSameDType(call, 0, i));
    const Shape& other = call.input(i).shape();
    if (other.size() != shape.size() || Sizes(other, 0, axis) != Sizes(shape, 0, axis) ||
        Sizes(other, axis + 1) != Sizes(shape, axis + 1)) {
      return InvalidArgument(call.Describe(0), " and ", call.Describe(i),
                             " may differ only along axis ", axis);
    }
    shape[axis] += other[axis];
    if (shape[axis] > kMaxElements) return CheckShape(shape);
  }
  call.SetOutput(0, call.input(0).dtype(), shape);
  return absl::OkStatus();
}

const OpDef& ConcatV2Op() {
  static const OpDef& op = DefineOp({
      .name = "ConcatV2",
      .summary = "`values` end to end along `axis`.",
      .inputs = {{.name = "values",
                  .dtypes = kComputeTypes,
                  .is_list = true,
                  .summary = "Tensors of one dtype, whose shapes differ only along `axis`."}},
      .attributes = JoinAttributes::ConcatSchema(),
      .outputs = {"output"},
      .shape_rule = ConcatShape,
      .linearity = LinearIn({"values"}),
  });
  return op;
}

absl::Status PackShape(const ShapeCall& call) {
  const JoinAttributes attributes(call.attributes());
  BACKTAPE_ASSIGN_OR_RETURN(const size_t axis, CheckNewAxis(call, 0, "axis", attributes.axis));
  for (size_t i = 1; i < call.num_inputs(); ++i) {
    BACKTAPE_RETURN_IF_ERROR(RequireSameType(call, 0, i));
  }
  call.SetOutput(0, call.input(0).dtype(),
                 WithNewAxis(call.input(0).shape(), axis, static_cast<int64_t>(call.num_inputs())));
  return absl::OkStatus();
}

const OpDef& PackOp() {
  static const OpDef& op = DefineOp({
      .name = "Pack",
      .summary = "`values`, which have one shape, stacked along the new axis `axis`.",
      .inputs = {{.name = "values",
                  .dtypes = kComputeTypes,
                  .is_list = true,
                  .summary = "Tensors of one dtype and one shape."}},
      .attributes = JoinAttributes::PackSchema(),
      .outputs = {"output"},
      .shape_rule = PackShape,
      .linearity = LinearIn({"values"}),
  });
  return op;
}

absl::Status SetAllOutputs(const ShapeCall& call, const Shape& shape) {
  for (size_t i = 0; i < call.num_outputs(); ++i) call.SetOutput(i, call.input(0).dtype(), shape);
  return absl::OkStatus();
}

absl::Status SplitShape(const ShapeCall& call) {
  const CutAttributes attributes(call.attributes());
  BACKTAPE_ASSIGN_OR_RETURN(const size_t axis, CheckAxis(call, 0, "axis", attributes.axis));
  const int64_t count = attributes.num_parts;
  Shape shape = call.input(0).shape();
  if (count == 0 || shape[axis] % count != 0) {
    return InvalidArgument("`num_split` ", count, " does not divide axis ", axis, " of ",
                           call.Describe(0));
  }
  shape[axis] /= count;
  return SetAllOutputs(call, shape);
}

const OpDef& SplitOp() {
  static const OpDef& op = DefineOp({
      .name = "Split",
      .summary = "`value` cut along `axis` into `num_split` equal parts.",
      .inputs = {{.name = "value",
                  .dtypes = kComputeTypes,
                  .summary = "The tensor to cut, of rank 1 or more."}},
      .attributes = CutAttributes::SplitSchema(),
      .outputs = {"output"},
      .shape_rule = SplitShape,
      .output_list_length = NumParts,
      .linearity = LinearIn({"value"}),
  });
  return op;
}

absl::Status SplitVShape(const ShapeCall& call) {
  const SplitVAttributes attributes(call.attributes());
  BACKTAPE_ASSIGN_OR_RETURN(const size_t axis, CheckAxis(call, 0, "axis", attributes.axis));
  const IntList& sizes = attributes.size_splits;
  if (sizes.size() != call.num_outputs() || sizes.empty()) {
    return InvalidArgument("`size_splits` ", sizes.ToString(), " must have `num_split` (",
                           call.num_outputs(), ") entries, and at least one");
  }
  Shape shape = call.input(0).shape();
  const auto refuse = [&] {
    return InvalidArgument("`size_splits` ", sizes.ToString(), " must add up to axis ", axis,
                           " of ", call.Describe(0), ", with at most one -1 for the rest");
  };
  int64_t rest = shape[axis];
  for (int64_t size : sizes) {
    if (size < -1 || size > rest) return refuse();
    rest -= std::max<int64_t>(size, 0);
  }
  const int64_t num_unknown = std::ranges::count(sizes, -1);
  if (num_unknown > 1 || (num_unknown == 0 && rest != 0)) return refuse();
  for (size_t i = 0; i < sizes.size(); ++i) {
    shape[axis] = sizes[i] == -1 ? rest : sizes[i];
    call.SetOutput(i, call.input(0).dtype(), shape);
  }
  return absl::OkStatus();
}

const OpDef& SplitVOp() {
  static const OpDef& op = DefineOp({
      .name = "SplitV",
      .summary = "`value` cut along `axis` into parts of `size_splits`, of which one may be -1.",
      .inputs = {{.name = "value",
                  .dtypes = kComputeTypes,
                  .summary = "The tensor to cut, of rank 1 or more."}},
      .attributes = SplitVAttributes::Schema(),
      .outputs = {"output"},
      .shape_rule = SplitVShape,
      .output_list_length = NumParts,
      .linearity = LinearIn({"value"}),
  });
  return op;
}

absl::Status UnpackShape(const ShapeCall& call) {
  const CutAttributes attributes(call.attributes());
  BACKTAPE_ASSIGN_OR_RETURN(const size_t axis, CheckAxis(call, 0, "axis", attributes.axis));
  const Shape& shape = call.input(0).shape();
  if (attributes.num_parts != shape[axis]) {
    return InvalidArgument("`num` ", attributes.num_parts, " is not the size of axis ", axis,
                           " of ", call.Describe(0));
  }
  return SetAllOutputs(call, ReducedShape(shape, AxisSet().set(axis), /*keep_dims=*/false));
}

const OpDef& UnpackOp() {
  static const OpDef& op = DefineOp({
      .name = "Unpack",
      .summary = "The `num` slices of `value` along `axis`, without that axis.",
      .inputs = {{.name = "value",
                  .dtypes = kComputeTypes,
                  .summary = "The tensor to cut, of rank 1 or more."}},
      .attributes = CutAttributes::UnpackSchema(),
      .outputs = {"output"},
      .shape_rule = UnpackShape,
      .output_list_length = NumParts,
      .linearity = LinearIn({"value"}),
  });
  return op;
}

absl::Status RollShape(const ShapeCall& call) {
  const RollAttributes attributes(call.attributes());
  if (attributes.shift.size() != attributes.axis.size()) {
    return InvalidArgument("`shift` ", attributes.shift.ToString(), " and `axis` ",
                           attributes.axis.ToString(), " must have the same length");
  }
  for (const int64_t axis : attributes.axis) {
    BACKTAPE_RETURN_IF_ERROR(CheckAxis(call, 0, "axis", axis).status());
  }
  return SameAsFirstInput(call);
}

const OpDef& RollOp() {
  static const OpDef& op = DefineOp({
      .name = "Roll",
      .summary = "`input` moved by `shift` along `axis`; what leaves one end enters at the other.",
      .inputs = {{.name = "input", .dtypes = kComputeTypes, .summary = "A tensor of any shape."}},
      .attributes = RollAttributes::Schema(),
      .outputs = {"output"},
      .shape_rule = RollShape,
      .linearity = LinearIn({"input"}),
  });
  return op;
}

Tensor Join(const OpDef& op, absl::Span<const Tensor> values, int64_t axis) {
  return CatchOutOfMemory(
      [&] { return RunOp(op, PooledVector<Operand>(values.begin(), values.end()), {axis}); });
}

// `size_splits` is SplitV's, and null for the others.
std::vector<Tensor> Cut(const OpDef& op, Operand value, int64_t axis, int64_t num_parts,
                        const IntList* size_splits = nullptr) {
  // A count that the op refuses gives one error.
  return CatchOutOfMemoryInList(
      num_parts < 1 || num_parts > internal::kMaxOutputs ? 1 : num_parts, [&] {
        const Attribute all[] = {axis, num_parts,
                                 size_splits != nullptr ? *size_splits : IntList()};
        const Attributes attributes(all, op.schema().attributes.size());
        const absl::StatusOr<size_t> count = op.CountOutputs(1, attributes);
        if (!count.ok()) return std::vector{Tensor(count.status())};
        std::vector<Tensor> parts(*count);
        absl::Status status = RunOp(op, {&value, 1}, attributes, absl::MakeSpan(parts));
        if (!status.ok() && parts.empty()) parts.emplace_back(std::move(status));
        return parts;
      });
}

}  // namespace

OpList JoinOps() {
  return {&ConcatV2Op(), &PackOp(), &SplitOp(), &SplitVOp(), &UnpackOp(), &RollOp()};
}

}  // namespace internal

Tensor ConcatV2(absl::Span<const Tensor> values, int64_t axis) {
  return internal::Join(internal::ConcatV2Op(), values, axis);
}

std::vector<Tensor> Split(Operand value, int64_t num_split, int64_t axis) {
  return internal::Cut(internal::SplitOp(), std::move(value), axis, num_split);
}

std::vector<Tensor> SplitV(Operand value, const IntList& size_splits, int64_t axis) {
  return internal::Cut(internal::SplitVOp(), std::move(value), axis, std::ssize(size_splits),
                       &size_splits);
}

Tensor Pack(absl::Span<const Tensor> values, int64_t axis) {
  return internal::Join(internal::PackOp(), values, axis);
}

std::vector<Tensor> Unpack(Operand value, int64_t num, int64_t axis) {
  return internal::Cut(internal::UnpackOp(), std::move(value), axis, num);
}

Tensor Roll(Operand input, const IntList& shift, const IntList& axis) {
  return internal::CatchOutOfMemory(
      [&] { return RunOp(internal::RollOp(), {&input, 1}, {shift, axis}); });
}

}  // namespace backtape
