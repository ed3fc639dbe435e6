#include "c/ops/cumulative_ops.h"

#include <cstdint>
#include <utility>

#include "c/core/status_macros.h"
#include "c/ops/formula_ops.h"
#include "c/ops/plans/cumulative_attributes.h"
#include "c/ops/plans/shape_rules.h"
#include "c/ops/standard_ops.h"
#include "c/tensor/run_op.h"

namespace backtape {
namespace internal {
namespace {

absl::Status ScanShape(const ShapeCall& call) {
  const CumulativeAttributes attributes(call.attributes());
  BACKTAPE_RETURN_IF_ERROR(CheckAxis(call, 0, "axis", attributes.axis).status());
  return SameAsFirstInput(call);
}

const OpDef& DefineScan(const char* name, const char* summary, const char* kinks = "",
                        Linearity linearity = {}) {
  return DefineOp({.name = name,
                   .summary = summary,
                   .inputs = {{.name = "x",
                               .dtypes = kNumberTypes,
                               .summary = "Has rank 1 or more; the output has its shape."}},
                   .attributes = CumulativeAttributes::Schema(),
                   .outputs = {"out"},
                   .shape_rule = ScanShape,
                   .kinks = kinks,
                   .linearity = std::move(linearity)});
}

const OpDef& CumsumOp() {
  static const OpDef& op =
      DefineScan("Cumsum", "The running sum along `axis`.", "", LinearIn({"x"}));
  return op;
}

const OpDef& CumprodOp() {
  static const OpDef& op =
      DefineScan("Cumprod", "The running product along `axis`.", "Exact at any number of zeros.");
  return op;
}

absl::Status RecurrenceShape(const ShapeCall& call) {
  const LinearRecurrenceAttributes attributes(call.attributes());
  BACKTAPE_RETURN_IF_ERROR(RequireSameType(call, 0, 1));
  BACKTAPE_RETURN_IF_ERROR(CheckAxis(call, 0, "axis", attributes.axis).status());
  return SameAsFirstInput(call);
}

const OpDef& LinearRecurrenceOp() {
  static const OpDef& op = DefineOp({
      .name = "LinearRecurrence",
      .summary = "y[0] = 0 and y[i + 1] = coefficients[i] * y[i] + terms[i] along `axis`.",
      .inputs = {{.name = "coefficients",
                  .dtypes = kInexactTypes,
                  .summary = "The factor of each step."},
                 {.name = "terms",
                  .dtypes = kInexactTypes,
                  .summary = "What each step adds, with the dtype and shape of `coefficients`."}},
      .attributes = LinearRecurrenceAttributes::Schema(),
      .outputs = {"y"},
      .shape_rule = RecurrenceShape,
      .linearity = LinearIn({"terms"}),
      .helper = true,
  });
  return op;
}

}  // namespace

OpList CumulativeOps() { return {&CumsumOp(), &CumprodOp(), &LinearRecurrenceOp()}; }

Tensor LinearRecurrence(Operand coefficients, Operand terms, int64_t axis, bool reverse) {
  return RunOp(LinearRecurrenceOp(), {std::move(coefficients), std::move(terms)}, {axis, reverse});
}

}  // namespace internal

Tensor Cumsum(Operand x, int64_t axis, bool exclusive, bool reverse) {
  return RunOp(internal::CumsumOp(), {&x, 1}, {axis, exclusive, reverse});
}

Tensor Cumprod(Operand x, int64_t axis, bool exclusive, bool reverse) {
  return RunOp(internal::CumprodOp(), {&x, 1}, {axis, exclusive, reverse});
}

}  // namespace backtape
