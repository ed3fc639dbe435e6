#include <utility>

#include "c/experimental/gradients/gradient_rule.h"
#include "c/experimental/gradients/math_grad.h"
#include "c/experimental/gradients/rule_helpers.h"
#include "c/experimental/gradients/scan_runs.h"
#include "c/ops/cumulative_ops.h"
#include "c/ops/formula_ops.h"
#include "c/ops/plans/cumulative_attributes.h"

namespace backtape {
namespace {

using internal::ScanRuns;

GradientFunction* LinearRecurrenceRegisterer(const ForwardOperation& op) {
  const internal::LinearRecurrenceAttributes attributes(op.attrs);
  const ScanRuns runs = ScanRuns::AlongAxis(attributes.axis, attributes.reverse);
  return MakeGradient(op, CoefficientsRule(op, runs), TermsRule(op, runs));
}

}  // namespace

GradientFunction* CumsumRegisterer(const ForwardOperation& op) {
  return MakeGradient(op, [scan = internal::CumulativeAttributes(op.attrs)](Tensor g) {
    return Cumsum(std::move(g), scan.axis, scan.exclusive, !scan.reverse);
  });
}

GradientFunction* CumprodRegisterer(const ForwardOperation& op) {
  const internal::CumulativeAttributes attributes(op.attrs);
  const ScanRuns runs = ScanRuns::AlongAxis(attributes.axis, attributes.reverse);
  return MakeGradient(op, FactorsRule(op, runs, attributes.exclusive));
}

absl::Status internal::RegisterCumulativeGradients(GradientRegistry* registry) {
  return RegisterRows(registry, {
                                    {"Cumprod", CumprodRegisterer},
                                    {"Cumsum", CumsumRegisterer, kAllInputs},
                                    {"LinearRecurrence", LinearRecurrenceRegisterer, InputBit(1)},
                                });
}

}  // namespace backtape
