#include <utility>

#include "c/experimental/gradients/gradient_rule.h"
#include "c/experimental/gradients/math_grad.h"
#include "c/experimental/gradients/rule_helpers.h"
#include "c/experimental/gradients/scan_runs.h"
#include "c/ops/cumulative_ops.h"
#include "c/ops/formula_ops.h"

namespace backtape {
namespace {

using internal::ScanRuns;

GradientFunction* LinearRecurrenceRegisterer(const ForwardOperation& op) {
  const ScanRuns runs = ScanRuns::AlongAxis(op.attrs[0].AsInt(), op.attrs[1].AsBool());
  return MakeGradient(op, CoefficientsRule(op, runs), TermsRule(op, runs));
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

absl::Status internal::RegisterCumulativeGradients(GradientRegistry* registry) {
  return RegisterRows(registry, {
                                    {"Cumprod", CumprodRegisterer},
                                    {"Cumsum", CumsumRegisterer, kAllInputs},
                                    {"LinearRecurrence", LinearRecurrenceRegisterer, InputBit(1)},
                                });
}

}  // namespace backtape
