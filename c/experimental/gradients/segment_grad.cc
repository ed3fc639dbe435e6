// The rules call only the ops for unsorted ids, which never wait for the device.

#include <limits>
#include <utility>

#include "c/experimental/gradients/gradient_rule.h"
#include "c/experimental/gradients/math_grad.h"
#include "c/experimental/gradients/rule_helpers.h"
#include "c/experimental/gradients/scan_runs.h"
#include "c/ops/array_ops.h"
#include "c/ops/elementwise_ops.h"
#include "c/ops/formula_ops.h"
#include "c/ops/plans/segment_attributes.h"
#include "c/ops/segment_ops.h"

namespace backtape {
namespace {

using internal::ScanRuns;
using internal::SegmentSpread;

GradientFunction* SegmentSpreadRegisterer(const ForwardOperation& op) {
  return MakeGradient(
      op,
      [ids = SavedInput(op, 1), num_segments = op.inputs[0]->shape()[0]](Tensor g) {
        return UnsortedSegmentSum(std::move(g), ids, num_segments);
      },
      kNoGradient);
}

// The runs of an op that scans within segments, whose last input is the ids.
ScanRuns SegmentsOf(const ForwardOperation& op) {
  const internal::SegmentScanAttributes attributes(op.attrs);
  return ScanRuns::InSegments(SavedInput(op, op.inputs.size() - 1), attributes.num_segments,
                              attributes.reverse);
}

GradientFunction* SegmentRecurrenceRegisterer(const ForwardOperation& op) {
  const ScanRuns runs = SegmentsOf(op);
  return MakeGradient(op, CoefficientsRule(op, runs), TermsRule(op, runs), kNoGradient);
}

GradientFunction* SegmentPrefixProdRegisterer(const ForwardOperation& op) {
  return MakeGradient(op, FactorsRule(op, SegmentsOf(op), /*exclusive=*/true), kNoGradient);
}

}  // namespace

GradientFunction* SegmentSumRegisterer(const ForwardOperation& op) {
  return MakeGradient(
      op, [ids = SavedInput(op, 1)](Tensor g) { return SegmentSpread(std::move(g), ids); },
      kNoGradient);
}

GradientFunction* SegmentMeanRegisterer(const ForwardOperation& op) {
  return MakeGradient(
      op,
      [ids = SavedInput(op, 1)](Tensor g) {
        Shape column = {g.size(0)};
        column.resize(g.rank(), 1);
        Tensor counts =
            Cast(Reshape(UnsortedSegmentSum(OnesLike(ids), ids, g.size(0)), column), g.dtype());
        return SegmentSpread(DivNoNan(std::move(g), std::move(counts)), ids);
      },
      kNoGradient);
}

GradientFunction* SegmentMaxRegisterer(const ForwardOperation& op) {
  return MakeGradient(
      op,
      [x = SavedInput(op, 0), ids = SavedInput(op, 1), y = SavedOutput(op)](Tensor g) {
        Tensor ties = Cast(Equal(x, SegmentSpread(y, ids)), x.dtype());
        // Nothing ties with NaN, which must not pass for an empty segment.
        Tensor counts = SelectV2(Equal(y, y), UnsortedSegmentSum(ties, ids, y.size(0)),
                                 std::numeric_limits<double>::quiet_NaN());
        Tensor share = DivNoNan(std::move(g), std::move(counts));
        return std::move(ties) * SegmentSpread(std::move(share), ids);
      },
      kNoGradient);
}

GradientFunction* SegmentMinRegisterer(const ForwardOperation& op) {
  return SegmentMaxRegisterer(op);
}

GradientFunction* SegmentProdRegisterer(const ForwardOperation& op) {
  return MakeGradient(
      op,
      [x = SavedInput(op, 0), ids = SavedInput(op, 1)](Tensor g) {
        const auto runs = internal::ScanRuns::InSegments(ids, g.size(0));
        Tensor others = runs.ProductOfOthers(internal::Widen(internal::ConjIfComplex(x)));
        Tensor upstream = SegmentSpread(internal::Widen(std::move(g)), ids);
        return internal::AsDType(std::move(others) * std::move(upstream), x.dtype());
      },
      kNoGradient);
}

absl::Status internal::RegisterSegmentGradients(GradientRegistry* registry) {
  return RegisterRows(registry, {
                                    {"DistinctIndices", nullptr},
                                    {"SegmentMax", SegmentMaxRegisterer},
                                    {"SegmentMean", SegmentMeanRegisterer, InputBit(0)},
                                    {"SegmentMin", SegmentMinRegisterer},
                                    {"SegmentPrefixProd", SegmentPrefixProdRegisterer},
                                    {"SegmentProd", SegmentProdRegisterer},
                                    {"SegmentRecurrence", SegmentRecurrenceRegisterer, InputBit(1)},
                                    {"SegmentSpread", SegmentSpreadRegisterer, InputBit(0)},
                                    {"SegmentSum", SegmentSumRegisterer, InputBit(0)},
                                    {"UnsortedSegmentMax", SegmentMaxRegisterer},
                                    {"UnsortedSegmentMin", SegmentMinRegisterer},
                                    {"UnsortedSegmentProd", SegmentProdRegisterer},
                                    {"UnsortedSegmentSum", SegmentSumRegisterer, InputBit(0)},
                                });
}

}  // namespace backtape
