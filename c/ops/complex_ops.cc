#include "c/ops/complex_ops.h"

#include <utility>

#include "c/core/status_macros.h"
#include "c/ops/plans/complex_attributes.h"
#include "c/ops/plans/shape_rules.h"
#include "c/ops/standard_ops.h"
#include "c/tensor/run_op.h"

namespace backtape {
namespace internal {
namespace {

constexpr DType kInferred = ComplexAttributes::kInferred;

absl::Status CheckOutputDType(const ShapeCall& call, DType expected) {
  const DType given = ComplexAttributes(call.attributes()).output_type;
  if (given == kInferred || given == expected) return absl::OkStatus();
  return InvalidArgument("`Tout` is ", DTypeName(given), ", but ", call.Describe(0), " gives ",
                         DTypeName(expected));
}

absl::Status ComplexShape(const ShapeCall& call) {
  BACKTAPE_RETURN_IF_ERROR(RequireSameDType(call, 0, 1));
  const DType dtype = ComplexDType(call.input(0).dtype());
  BACKTAPE_RETURN_IF_ERROR(CheckOutputDType(call, dtype));
  return BroadcastInputs(call, dtype);
}

const OpDef& ComplexOp() {
  static const OpDef& op = DefineOp({
      .name = "Complex",
      .summary = "real + i * imag.",
      .inputs = {{.name = "real", .dtypes = kFloatTypes, .summary = "The real parts."},
                 {.name = "imag",
                  .dtypes = kFloatTypes,
                  .summary =
                      "The imaginary parts; they broadcast with `real` and have its dtype."}},
      .attributes = ComplexAttributes::Schema(),
      .outputs = {"out"},
      .shape_rule = ComplexShape,
      .broadcasts = true,
      .linearity = LinearIn({"real", "imag"}),
  });
  return op;
}

absl::Status RealValuedShape(const ShapeCall& call) {
  const DType dtype = PartDType(call.input(0).dtype());
  BACKTAPE_RETURN_IF_ERROR(CheckOutputDType(call, dtype));
  call.SetOutput(0, dtype, call.input(0).shape());
  return absl::OkStatus();
}

const OpDef& DefineRealValued(const char* name, const char* input, const char* summary,
                              const char* kinks = "", Linearity linearity = {}) {
  return DefineOp({.name = name,
                   .summary = summary,
                   .inputs = {{.name = input,
                               .dtypes = kComplexTypes,
                               .summary = "Complex numbers, of any shape."}},
                   .attributes = ComplexAttributes::Schema(),
                   .outputs = {"output"},
                   .shape_rule = RealValuedShape,
                   .kinks = kinks,
                   .linearity = std::move(linearity)});
}

const OpDef& DefineComplexValued(const char* name, const char* input, const char* summary,
                                 const char* kinks = "", Linearity linearity = {}) {
  return DefineOp({.name = name,
                   .summary = summary,
                   .inputs = {{.name = input,
                               .dtypes = kComplexTypes,
                               .summary = "Complex numbers, of any shape."}},
                   .outputs = {"output"},
                   .shape_rule = SameAsFirstInput,
                   .keeps_type = true,
                   .kinks = kinks,
                   .linearity = std::move(linearity)});
}

const OpDef& RealOp() {
  static const OpDef& op =
      DefineRealValued("Real", "input", "The real part of `input`.", "", LinearIn({"input"}));
  return op;
}

const OpDef& ImagOp() {
  static const OpDef& op =
      DefineRealValued("Imag", "input", "The imaginary part of `input`.", "", LinearIn({"input"}));
  return op;
}

const OpDef& AngleOp() {
  static const OpDef& op =
      DefineRealValued("Angle", "input", "The argument of `input`, from -pi to pi.",
                       "0 at 0. The jump on the negative real axis is ignored.");
  return op;
}

const OpDef& ComplexAbsOp() {
  static const OpDef& op = DefineRealValued("ComplexAbs", "x", "The modulus of `x`.", "0 at 0.");
  return op;
}

const OpDef& ConjOp() {
  static const OpDef& op =
      DefineComplexValued("Conj", "input", "The conjugate of `input`.", "", LinearIn({"input"}));
  return op;
}

const OpDef& ComplexSignOp() {
  static const OpDef& op = DefineComplexValued(
      "ComplexSign", "x", "x / |x|, or 0 at 0: the gradient of ComplexAbs.", "0 at 0.");
  return op;
}

}  // namespace

OpList ComplexOps() {
  return {&ComplexOp(),    &RealOp(), &ImagOp(),       &AngleOp(),
          &ComplexAbsOp(), &ConjOp(), &ComplexSignOp()};
}

Tensor ComplexSign(Operand x) { return RunOp(ComplexSignOp(), {&x, 1}); }

}  // namespace internal

Tensor Complex(Operand real, Operand imag) {
  return RunOp(internal::ComplexOp(), {std::move(real), std::move(imag)}, {internal::kInferred});
}

Tensor Real(Operand input) { return RunOp(internal::RealOp(), {&input, 1}, {internal::kInferred}); }

Tensor Imag(Operand input) { return RunOp(internal::ImagOp(), {&input, 1}, {internal::kInferred}); }

Tensor Conj(Operand input) { return RunOp(internal::ConjOp(), {&input, 1}); }

Tensor Angle(Operand input) {
  return RunOp(internal::AngleOp(), {&input, 1}, {internal::kInferred});
}

Tensor ComplexAbs(Operand x) {
  return RunOp(internal::ComplexAbsOp(), {&x, 1}, {internal::kInferred});
}

}  // namespace backtape
