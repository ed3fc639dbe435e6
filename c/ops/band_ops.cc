#include "c/ops/band_ops.h"

#include <algorithm>
#include <cstdint>

#include "c/core/status_macros.h"
#include "c/ops/plans/band_attributes.h"
#include "c/ops/plans/shape_rules.h"
#include "c/ops/standard_ops.h"
#include "c/tensor/run_op.h"

namespace backtape {
namespace internal {
namespace {

absl::Status BandPartShape(const ShapeCall& call) {
  BACKTAPE_RETURN_IF_ERROR(RequireRankAtLeast(call, 0, 2));
  return SameAsFirstInput(call);
}

const OpDef& MatrixBandPartOp() {
  static const OpDef& op = DefineOp({
      .name = "MatrixBandPart",
      .summary = "Zeroes each matrix outside a band; a negative count keeps the whole triangle.",
      .inputs = {{.name = "input",
                  .dtypes = kComputeTypes,
                  .summary = "Matrices in the last two axes, which need not be square."}},
      .attributes = BandAttributes::Schema(),
      .outputs = {"band"},
      .shape_rule = BandPartShape,
      .linearity = LinearIn({"input"}),
  });
  return op;
}

absl::Status DiagShape(const ShapeCall& call) {
  BACKTAPE_RETURN_IF_ERROR(RequireRankAtLeast(call, 0, 1));
  Shape shape = call.input(0).shape();
  shape.push_back(shape.back());
  call.SetOutput(0, call.input(0).dtype(), shape);
  return absl::OkStatus();
}

const OpDef& MatrixDiagOp() {
  static const OpDef& op = DefineOp({
      .name = "MatrixDiag",
      .summary = "Square matrices with the last axis of `diagonal` on their main diagonal.",
      .inputs = {{.name = "diagonal",
                  .dtypes = kComputeTypes,
                  .summary = "Of shape [..., n], for an output of shape [..., n, n]."}},
      .outputs = {"output"},
      .shape_rule = DiagShape,
      .linearity = LinearIn({"diagonal"}),
  });
  return op;
}

absl::Status DiagPartShape(const ShapeCall& call) {
  BACKTAPE_RETURN_IF_ERROR(RequireRankAtLeast(call, 0, 2));
  const Shape& input = call.input(0).shape();
  Shape shape = Sizes(input, 0, input.size() - 2);
  shape.push_back(std::min(input[input.size() - 2], input.back()));
  call.SetOutput(0, call.input(0).dtype(), shape);
  return absl::OkStatus();
}

const OpDef& MatrixDiagPartOp() {
  static const OpDef& op = DefineOp({
      .name = "MatrixDiagPart",
      .summary = "The main diagonal of each matrix.",
      .inputs = {{.name = "input",
                  .dtypes = kComputeTypes,
                  .summary = "Matrices in the last two axes, which need not be square."}},
      .outputs = {"diagonal"},
      .shape_rule = DiagPartShape,
      .linearity = LinearIn({"input"}),
  });
  return op;
}

absl::Status EyeShape(const ShapeCall& call) {
  const EyeAttributes attributes(call.attributes());
  BACKTAPE_RETURN_IF_ERROR(RequireRank(call, 0, 0));
  if (attributes.shape.size() < 2) {
    return InvalidArgument("`shape` ", attributes.shape.ToString(), " must have 2 or more sizes");
  }
  call.SetOutput(0, call.input(0).dtype(), attributes.shape);
  return absl::OkStatus();
}

const OpDef& EyeOp() {
  static const OpDef& op = DefineOp({
      .name = "Eye",
      .summary = "Matrices with the scalar `value` on their main diagonal, and zeros elsewhere.",
      .inputs = {{.name = "value",
                  .dtypes = kStoredTypes,
                  .summary = "A scalar, which also gives the dtype."}},
      .attributes = EyeAttributes::Schema(),
      .outputs = {"output"},
      .shape_rule = EyeShape,
      .creates = true,
      .linearity = LinearIn({"value"}),
  });
  return op;
}

}  // namespace

OpList BandOps() { return {&MatrixBandPartOp(), &MatrixDiagOp(), &MatrixDiagPartOp(), &EyeOp()}; }

}  // namespace internal

Tensor MatrixBandPart(Operand input, int64_t num_lower, int64_t num_upper) {
  return RunOp(internal::MatrixBandPartOp(), {&input, 1}, {num_lower, num_upper});
}

Tensor MatrixDiag(Operand diagonal) { return RunOp(internal::MatrixDiagOp(), {&diagonal, 1}); }

Tensor MatrixDiagPart(Operand input) { return RunOp(internal::MatrixDiagPartOp(), {&input, 1}); }

Tensor Eye(int64_t size, DType dtype) { return Eye(size, size, dtype); }

Tensor Eye(int64_t num_rows, int64_t num_columns, DType dtype, const Shape& batch_shape) {
  return internal::CatchOutOfMemory([&] {
    Shape shape = batch_shape;
    shape.append({num_rows, num_columns});
    return RunOp(internal::EyeOp(), {internal::Number::Of(1).ToScalar(dtype)}, {shape});
  });
}

}  // namespace backtape
