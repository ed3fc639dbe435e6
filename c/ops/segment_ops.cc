#include "c/ops/segment_ops.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <utility>

#include "c/core/dtype_dispatch.h"
#include "c/core/host_allocator.h"
#include "c/core/status_macros.h"
#include "c/eager/host_reads.h"
#include "c/ops/plans/segment_attributes.h"
#include "c/ops/plans/shape_rules.h"
#include "c/ops/standard_ops.h"
#include "c/tensor/run_op.h"

namespace backtape {
namespace internal {
namespace {

constexpr const char* kSegmentTies = "Ties share the gradient evenly.";
constexpr const char* kZeros = "Exact at any number of zeros.";

// The first input has a row for each element of input `ids`.
absl::Status RequireIdPerRow(const ShapeCall& call, size_t ids) {
  const Shape& id_shape = call.input(ids).shape();
  if (Sizes(call.input(0).shape(), 0, id_shape.size()) == Sizes(id_shape, 0)) {
    return absl::OkStatus();
  }
  return InvalidArgument("the shape of ", call.Describe(0), " must start with that of ",
                         call.Describe(ids));
}

absl::Status SetRowPerSegment(const ShapeCall& call, int64_t num_segments) {
  Shape shape = {num_segments};
  shape.append(Sizes(call.input(0).shape(), call.input(1).rank()));
  call.SetOutput(0, call.input(0).dtype(), shape);
  return absl::OkStatus();
}

template <typename Index>
absl::StatusOr<int64_t> CountSortedSegments(const AbstractTensorHandle& segment_ids) {
  const int64_t count = segment_ids.num_elements();
  if (count == 0) return 0;
  const Scratch<Index> values(count);
  // Only the number of segments follows from this read, so it cuts no derivative.
  const HostReads ignored;
  BACKTAPE_RETURN_IF_ERROR(segment_ids.CopyToHost(values.data()));
  const Index* ids = values.data();
  const auto refuse = [ids](int64_t i, const char* complaint) {
    return InvalidArgument("`segment_ids` holds ", ids[i], " at [", i, "], ", complaint);
  };
  if (ids[0] < 0) return refuse(0, "which is negative");
  for (int64_t i = 1; i < count; ++i) {
    if (ids[i] < ids[i - 1]) return refuse(i, "so it is not sorted");
  }
  if (ids[count - 1] == std::numeric_limits<Index>::max()) {
    return refuse(count - 1, "which makes more segments than its dtype can count");
  }
  return int64_t{ids[count - 1]} + 1;
}

absl::Status SortedShape(const ShapeCall& call) {
  BACKTAPE_RETURN_IF_ERROR(RequireRank(call, 1, 1));
  BACKTAPE_RETURN_IF_ERROR(RequireIdPerRow(call, 1));
  const AbstractTensorHandle& ids = call.input(1);
  const absl::StatusOr<int64_t> num_segments = Dispatch(
      IndexTypes{}, ids.dtype(), [&]<typename Index>() { return CountSortedSegments<Index>(ids); });
  return num_segments.ok() ? SetRowPerSegment(call, *num_segments) : num_segments.status();
}

const OpDef& DefineSorted(const char* name, DTypeSet dtypes, const char* summary,
                          const char* kinks = "", Linearity linearity = {}) {
  return DefineOp({.name = name,
                   .summary = summary,
                   .inputs = {{.name = "data",
                               .dtypes = dtypes,
                               .summary = "Has a row along its first axis for each id."},
                              {.name = "segment_ids",
                               .dtypes = kIndexTypes,
                               .summary = "A sorted vector of ids, none of them negative."}},
                   .outputs = {"output"},
                   .shape_rule = SortedShape,
                   .kinks = kinks,
                   .shape_depends_on_values = true,
                   .linearity = std::move(linearity)});
}

const OpDef& SegmentSumOp() {
  static const OpDef& op = DefineSorted(
      "SegmentSum", kNumberTypes, "The sum of the rows of each sorted id.", "", LinearIn({"data"}));
  return op;
}

const OpDef& SegmentMeanOp() {
  static const OpDef& op =
      DefineSorted("SegmentMean", kInexactTypes, "The mean of the rows of each sorted id, or 0.",
                   "", LinearIn({"data"}));
  return op;
}

const OpDef& SegmentMinOp() {
  static const OpDef& op = DefineSorted(
      "SegmentMin", kRealTypes, "The minimum of the rows of each sorted id, or 0.", kSegmentTies);
  return op;
}

const OpDef& SegmentMaxOp() {
  static const OpDef& op = DefineSorted(
      "SegmentMax", kRealTypes, "The maximum of the rows of each sorted id, or 0.", kSegmentTies);
  return op;
}

const OpDef& SegmentProdOp() {
  static const OpDef& op = DefineSorted("SegmentProd", kNumberTypes,
                                        "The product of the rows of each sorted id.", kZeros);
  return op;
}

// The ids are the last input.
absl::Status CheckUnsorted(const ShapeCall& call, int64_t num_segments) {
  if (num_segments < 0) return InvalidArgument("`num_segments` ", num_segments, " is negative");
  return RequireIdPerRow(call, call.num_inputs() - 1);
}

absl::Status UnsortedShape(const ShapeCall& call) {
  const UnsortedSegmentAttributes attributes(call.attributes());
  BACKTAPE_RETURN_IF_ERROR(CheckUnsorted(call, attributes.num_segments));
  return SetRowPerSegment(call, attributes.num_segments);
}

const OpDef& DefineUnsorted(const char* name, DTypeSet dtypes, const char* summary,
                            const char* kinks = "", Linearity linearity = {}) {
  return DefineOp(
      {.name = name,
       .summary = summary,
       .inputs = {{.name = "data",
                   .dtypes = dtypes,
                   .summary = "Its shape starts with that of `segment_ids`."},
                  {.name = "segment_ids",
                   .dtypes = kIndexTypes,
                   .summary =
                       "Ids below `num_segments`, in any order; a negative one drops its row."}},
       .attributes = UnsortedSegmentAttributes::Schema(),
       .outputs = {"output"},
       .shape_rule = UnsortedShape,
       .kinks = kinks,
       .linearity = std::move(linearity)});
}

const OpDef& UnsortedSegmentSumOp() {
  static const OpDef& op =
      DefineUnsorted("UnsortedSegmentSum", kNumberTypes, "The sum of the rows of each id.", "",
                     LinearIn({"data"}));
  return op;
}

const OpDef& UnsortedSegmentMinOp() {
  static const OpDef& op = DefineUnsorted(
      "UnsortedSegmentMin", kRealTypes,
      "The minimum of the rows of each id, or the highest finite value.", kSegmentTies);
  return op;
}

const OpDef& UnsortedSegmentMaxOp() {
  static const OpDef& op = DefineUnsorted(
      "UnsortedSegmentMax", kRealTypes,
      "The maximum of the rows of each id, or the lowest finite value.", kSegmentTies);
  return op;
}

const OpDef& UnsortedSegmentProdOp() {
  static const OpDef& op = DefineUnsorted("UnsortedSegmentProd", kNumberTypes,
                                          "The product of the rows of each id.", kZeros);
  return op;
}

absl::Status SpreadShape(const ShapeCall& call) {
  BACKTAPE_RETURN_IF_ERROR(RequireRankAtLeast(call, 0, 1));
  Shape shape = call.input(1).shape();
  shape.append(Sizes(call.input(0).shape(), 1));
  call.SetOutput(0, call.input(0).dtype(), shape);
  return absl::OkStatus();
}

const OpDef& SegmentSpreadOp() {
  static const OpDef& op = DefineOp({
      .name = "SegmentSpread",
      .summary = "The row of `values` for each id, or zeros for a negative id.",
      .inputs = {{.name = "values",
                  .dtypes = kInexactTypes,
                  .summary = "Has a row along its first axis for each segment."},
                 {.name = "segment_ids",
                  .dtypes = kIndexTypes,
                  .summary = "Ids of any shape, each below the number of rows."}},
      .outputs = {"output"},
      .shape_rule = SpreadShape,
      .linearity = LinearIn({"values"}),
      .helper = true,
  });
  return op;
}

absl::Status PrefixProdShape(const ShapeCall& call) {
  const SegmentScanAttributes attributes(call.attributes());
  BACKTAPE_RETURN_IF_ERROR(CheckUnsorted(call, attributes.num_segments));
  return SameAsFirstInput(call);
}

const OpDef& SegmentPrefixProdOp() {
  static const OpDef& op = DefineOp({
      .name = "SegmentPrefixProd",
      .summary = "The product of the earlier rows with the same id, or zeros for a negative id.",
      .inputs = {{.name = "data",
                  .dtypes = kInexactTypes,
                  .summary = "Its shape starts with that of `segment_ids`."},
                 {.name = "segment_ids",
                  .dtypes = kIndexTypes,
                  .summary =
                      "Ids below `num_segments`, in any order; a negative one drops its row."}},
      .attributes = SegmentScanAttributes::Schema(),
      .outputs = {"output"},
      .shape_rule = PrefixProdShape,
      .kinks = kZeros,
      .helper = true,
  });
  return op;
}

absl::Status SegmentRecurrenceShape(const ShapeCall& call) {
  BACKTAPE_RETURN_IF_ERROR(RequireSameType(call, 0, 1));
  return PrefixProdShape(call);
}

const OpDef& SegmentRecurrenceOp() {
  static const OpDef& op = DefineOp({
      .name = "SegmentRecurrence",
      .summary = "LinearRecurrence along the rows of each id, or zeros for a negative id.",
      .inputs = {{.name = "coefficients",
                  .dtypes = kInexactTypes,
                  .summary = "The factor of each step; its shape starts with that of the ids."},
                 {.name = "terms",
                  .dtypes = kInexactTypes,
                  .summary = "What each step adds, with the dtype and shape of `coefficients`."},
                 {.name = "segment_ids",
                  .dtypes = kIndexTypes,
                  .summary =
                      "Ids below `num_segments`, in any order; a negative one drops its row."}},
      .attributes = SegmentScanAttributes::Schema(),
      .outputs = {"y"},
      .shape_rule = SegmentRecurrenceShape,
      .linearity = LinearIn({"terms"}),
      .helper = true,
  });
  return op;
}

absl::Status DistinctIndicesShape(const ShapeCall& call) {
  const int64_t size = DistinctIndicesAttributes(call.attributes()).size;
  if (size < 0) return InvalidArgument("`size` ", size, " is negative");
  call.SetOutput(0, DType::kInt64, {std::min(size, call.input(0).num_elements())});
  call.SetOutput(1, DType::kInt64, call.input(0).shape());
  return absl::OkStatus();
}

const OpDef& DistinctIndicesOp() {
  static const OpDef& op = DefineOp({
      .name = "DistinctIndices",
      .summary = "The distinct indices in rising order, padded with the last up to the most that "
                 "there can be, and the position of each index among those.",
      .inputs = {{.name = "indices",
                  .dtypes = kIndexTypes,
                  .summary = "Of any shape; one outside [0, size) is an error."}},
      .attributes = DistinctIndicesAttributes::Schema(),
      .outputs = {"distinct", "positions"},
      .shape_rule = DistinctIndicesShape,
  });
  return op;
}

}  // namespace

OpList SegmentOps() {
  return {&SegmentSumOp(),         &SegmentMeanOp(),        &SegmentMinOp(),
          &SegmentMaxOp(),         &SegmentProdOp(),        &UnsortedSegmentSumOp(),
          &UnsortedSegmentMinOp(), &UnsortedSegmentMaxOp(), &UnsortedSegmentProdOp(),
          &SegmentSpreadOp(),      &SegmentPrefixProdOp(),  &SegmentRecurrenceOp(),
          &DistinctIndicesOp()};
}

Tensor SegmentSpread(Operand values, Operand segment_ids) {
  return RunOp(SegmentSpreadOp(), {std::move(values), std::move(segment_ids)});
}

Tensor SegmentPrefixProd(Operand data, Operand segment_ids, int64_t num_segments, bool reverse) {
  return RunOp(SegmentPrefixProdOp(), {std::move(data), std::move(segment_ids)},
               {num_segments, reverse});
}

Tensor SegmentRecurrence(Operand coefficients, Operand terms, Operand segment_ids,
                         int64_t num_segments, bool reverse) {
  return RunOp(SegmentRecurrenceOp(),
               {std::move(coefficients), std::move(terms), std::move(segment_ids)},
               {num_segments, reverse});
}

DistinctIndicesResult DistinctIndices(Operand indices, int64_t size) {
  Tensor outputs[2];
  RunOp(DistinctIndicesOp(), {&indices, 1}, {size}, absl::MakeSpan(outputs)).IgnoreError();
  return {std::move(outputs[0]), std::move(outputs[1])};
}

}  // namespace internal

Tensor SegmentSum(Operand data, Operand segment_ids) {
  return RunOp(internal::SegmentSumOp(), {std::move(data), std::move(segment_ids)});
}

Tensor SegmentMean(Operand data, Operand segment_ids) {
  return RunOp(internal::SegmentMeanOp(), {std::move(data), std::move(segment_ids)});
}

Tensor SegmentMin(Operand data, Operand segment_ids) {
  return RunOp(internal::SegmentMinOp(), {std::move(data), std::move(segment_ids)});
}

Tensor SegmentMax(Operand data, Operand segment_ids) {
  return RunOp(internal::SegmentMaxOp(), {std::move(data), std::move(segment_ids)});
}

Tensor SegmentProd(Operand data, Operand segment_ids) {
  return RunOp(internal::SegmentProdOp(), {std::move(data), std::move(segment_ids)});
}

Tensor UnsortedSegmentSum(Operand data, Operand segment_ids, int64_t num_segments) {
  return RunOp(internal::UnsortedSegmentSumOp(), {std::move(data), std::move(segment_ids)},
               {num_segments});
}

Tensor UnsortedSegmentMin(Operand data, Operand segment_ids, int64_t num_segments) {
  return RunOp(internal::UnsortedSegmentMinOp(), {std::move(data), std::move(segment_ids)},
               {num_segments});
}

Tensor UnsortedSegmentMax(Operand data, Operand segment_ids, int64_t num_segments) {
  return RunOp(internal::UnsortedSegmentMaxOp(), {std::move(data), std::move(segment_ids)},
               {num_segments});
}

Tensor UnsortedSegmentProd(Operand data, Operand segment_ids, int64_t num_segments) {
  return RunOp(internal::UnsortedSegmentProdOp(), {std::move(data), std::move(segment_ids)},
               {num_segments});
}

}  // namespace backtape
