#include "c/experimental/gradients/scan_grad.h"

#include <utility>

#include "c/experimental/gradients/gradient_rule.h"
#include "c/experimental/gradients/rule_helpers.h"
#include "c/experimental/gradients/scan_runs.h"
#include "c/ops/cumulative_ops.h"
#include "c/ops/elementwise_ops.h"

namespace backtape {
namespace {

using internal::ScanRuns;

// The runs of an op that scans within segments, whose last input is the ids.
ScanRuns SegmentsOf(const ForwardOperation& op) {
  return ScanRuns::InSegments(SavedInput(op, op.inputs.size() - 1), op.attrs[0].AsInt(),
                              op.attrs[1].AsBool());
}

auto CoefficientsRule(const ForwardOperation& op, ScanRuns runs) {
  return [runs = std::move(runs), coefficients = SavedInput(op, 0), y = SavedOutput(op)](Tensor g) {
    return runs.ThroughRecurrence(coefficients, std::move(g)) * internal::ConjIfComplex(y);
  };
}

auto TermsRule(const ForwardOperation& op, ScanRuns runs) {
  return [runs = std::move(runs), coefficients = SavedInput(op, 0)](Tensor g) {
    return runs.ThroughRecurrence(coefficients, std::move(g));
  };
}

auto FactorsRule(const ForwardOperation& op, ScanRuns runs, bool exclusive) {
  return [runs = std::move(runs), x = SavedInput(op, 0), exclusive](Tensor g) {
    return runs.ThroughRunningProduct(x, std::move(g), exclusive);
  };
}

GradientFunction* LinearRecurrenceRegisterer(const ForwardOperation& op) {
  const ScanRuns runs = ScanRuns::AlongAxis(op.attrs[0].AsInt(), op.attrs[1].AsBool());
  return MakeGradient(op, CoefficientsRule(op, runs), TermsRule(op, runs));
}

GradientFunction* SegmentRecurrenceRegisterer(const ForwardOperation& op) {
  const ScanRuns runs = SegmentsOf(op);
  return MakeGradient(op, CoefficientsRule(op, runs), TermsRule(op, runs), kNoGradient);
}

GradientFunction* SegmentPrefixProdRegisterer(const ForwardOperation& op) {
  return MakeGradient(op, FactorsRule(op, SegmentsOf(op), /*exclusive=*/true), kNoGradient);
}

}  // namespace

GradientFunction* CumsumRegisterer(const ForwardOperation& op) {
  return MakeGradient(op, [axis = op.attrs[0].AsInt(), exclusive = op.attrs[1].AsBool(),
                           reverse = op.attrs[2].AsBool()](Tensor g) {
    return Cumsum(std::move(g), axis, exclusive, !reverse);
  });
}

GradientFunction* CumprodRegisterer(const ForwardOperation& op) {
  const ScanRuns runs = ScanRuns::AlongAxis(op.attrs[0].AsInt(), op.attrs[2].AsBool());
  return MakeGradient(op, FactorsRule(op, runs, /*exclusive=*/op.attrs[1].AsBool()));
}

absl::Status internal::RegisterScanGradients(GradientRegistry* registry) {
  return RegisterRows(registry, {
                                    {"Cumprod", CumprodRegisterer},
                                    {"Cumsum", CumsumRegisterer, kAllInputs},
                                    {"LinearRecurrence", LinearRecurrenceRegisterer, InputBit(1)},
                                    {"SegmentPrefixProd", SegmentPrefixProdRegisterer},
                                    {"SegmentRecurrence", SegmentRecurrenceRegisterer, InputBit(1)},
                                });
}

}  // namespace backtape
