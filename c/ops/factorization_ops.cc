#include "c/ops/factorization_ops.h"

#include <cstddef>
#include <utility>

#include "c/core/host_allocator.h"
#include "c/core/status_macros.h"
#include "c/ops/plans/factorization_attributes.h"
#include "c/ops/plans/matrix_shapes.h"
#include "c/ops/plans/shape_rules.h"
#include "c/ops/standard_ops.h"
#include "c/tensor/run_op.h"

namespace backtape {
namespace internal {
namespace {

// The kernel's table has 4^inputs entries.
constexpr size_t kMaxCofactorInputs = 13;

absl::Status RequireSquare(const ShapeCall& call) {
  BACKTAPE_RETURN_IF_ERROR(RequireRankAtLeast(call, 0, 2));
  const Shape& shape = call.input(0).shape();
  if (RowsOf(shape) == ColumnsOf(shape)) return absl::OkStatus();
  return InvalidArgument(call.Describe(0), " must be square in its last two axes");
}

absl::Status NumberPerMatrix(const ShapeCall& call) {
  BACKTAPE_RETURN_IF_ERROR(RequireSquare(call));
  for (size_t i = 0; i < call.num_outputs(); ++i) {
    call.SetOutput(i, call.input(0).dtype(), BatchOf(call.input(0).shape()));
  }
  return absl::OkStatus();
}

absl::Status MatrixPerMatrix(const ShapeCall& call) {
  BACKTAPE_RETURN_IF_ERROR(RequireSquare(call));
  return SameAsFirstInput(call);
}

absl::Status CofactorsShape(const ShapeCall& call) {
  if (call.num_inputs() > kMaxCofactorInputs) {
    return InvalidArgument("`inputs` has ", call.num_inputs(), " tensors, but may have at most ",
                           kMaxCofactorInputs);
  }
  for (size_t i = 1; i < call.num_inputs(); ++i) {
    BACKTAPE_RETURN_IF_ERROR(RequireSameType(call, 0, i));
  }
  return MatrixPerMatrix(call);
}

absl::Status SolveShape(const ShapeCall& call) {
  BACKTAPE_RETURN_IF_ERROR(RequireSameDType(call, 0, 1));
  BACKTAPE_RETURN_IF_ERROR(RequireSquare(call));
  BACKTAPE_ASSIGN_OR_RETURN(Shape shape, BroadcastBatches(call));
  const Shape& rhs = call.input(1).shape();
  if (RowsOf(rhs) != RowsOf(call.input(0).shape())) {
    return InvalidArgument(call.Describe(0), " and ", call.Describe(1),
                           " must have the same number of rows");
  }
  shape.append({RowsOf(rhs), ColumnsOf(rhs)});
  call.SetOutput(0, call.input(0).dtype(), shape);
  return absl::OkStatus();
}

InputDef SquareMatrices(const char* name) {
  return {.name = name, .dtypes = kInexactTypes, .summary = "Square matrices, as [..., n, n]."};
}

InputDef RightHandSides() {
  return {.name = "rhs",
          .dtypes = kInexactTypes,
          .summary = "The right-hand sides, as the columns of [..., n, k]."};
}

const OpDef& MatrixDeterminantOp() {
  static const OpDef& op = DefineOp({
      .name = "MatrixDeterminant",
      .summary = "The determinant of each square matrix.",
      .inputs = {SquareMatrices("input")},
      .outputs = {"output"},
      .shape_rule = NumberPerMatrix,
      .kinks = "Its derivatives, up to the 13th, are right at singular matrices of any rank.",
  });
  return op;
}

const OpDef& LogMatrixDeterminantOp() {
  static const OpDef& op = DefineOp({
      .name = "LogMatrixDeterminant",
      .summary = "The sign of each square matrix's determinant, and the logarithm of its modulus.",
      .inputs = {SquareMatrices("input")},
      .outputs = {"sign", "log_abs_determinant"},
      .shape_rule = NumberPerMatrix,
      .kinks = "A singular matrix gives 0 and -inf, and its gradient is an error.",
  });
  return op;
}

const OpDef& MatrixCofactorsOp() {
  static const OpDef& op = DefineOp({
      .name = "MatrixCofactors",
      .summary = "The cofactors of the first input, differentiated along each of the others.",
      .inputs = {{.name = "inputs",
                  .dtypes = kInexactTypes,
                  .is_list = true,
                  .summary =
                      "Square matrices, then up to 12 directions of their dtype and shape."}},
      .outputs = {"output"},
      .shape_rule = CofactorsShape,
      .linearity = {.inputs = {"inputs"}, .in_each_alone = true, .first_position = 1},
      .helper = true,
  });
  return op;
}

const OpDef& MatrixInverseOp() {
  static const OpDef& op = DefineOp({
      .name = "MatrixInverse",
      .summary = "The inverse of each square matrix, or of its adjoint; none may be singular.",
      .inputs = {SquareMatrices("input")},
      .attributes = SolveAttributes::Schema(),
      .outputs = {"output"},
      .shape_rule = MatrixPerMatrix,
  });
  return op;
}

const OpDef& MatrixSolveOp() {
  static const OpDef& op = DefineOp({
      .name = "MatrixSolve",
      .summary = "The x for which `matrix`, or its adjoint, times x is `rhs`; batches broadcast.",
      .inputs = {SquareMatrices("matrix"), RightHandSides()},
      .attributes = SolveAttributes::Schema(),
      .outputs = {"output"},
      .shape_rule = SolveShape,
      .linearity = LinearIn({"rhs"}),
  });
  return op;
}

const OpDef& MatrixTriangularSolveOp() {
  static const OpDef& op = DefineOp({
      .name = "MatrixTriangularSolve",
      .summary = "As MatrixSolve, with the lower or the upper triangle of `matrix`.",
      .inputs = {SquareMatrices("matrix"), RightHandSides()},
      .attributes = TriangularSolveAttributes::Schema(),
      .outputs = {"output"},
      .shape_rule = SolveShape,
      .linearity = LinearIn({"rhs"}),
  });
  return op;
}

const OpDef& CholeskyOp() {
  static const OpDef& op = DefineOp({
      .name = "Cholesky",
      .summary = "The lower triangular factor of each positive definite matrix.",
      .inputs = {SquareMatrices("input")},
      .outputs = {"output"},
      .shape_rule = MatrixPerMatrix,
      .kinks = "Only the lower triangle is read, yet the gradient is symmetric (Hermitian).",
  });
  return op;
}

}  // namespace

OpList FactorizationOps() {
  return {&CholeskyOp(),
          &LogMatrixDeterminantOp(),
          &MatrixCofactorsOp(),
          &MatrixDeterminantOp(),
          &MatrixInverseOp(),
          &MatrixSolveOp(),
          &MatrixTriangularSolveOp()};
}

Tensor MatrixCofactors(absl::Span<const Tensor> inputs) {
  return CatchOutOfMemory([&] {
    return RunOp(MatrixCofactorsOp(), PooledVector<Operand>(inputs.begin(), inputs.end()));
  });
}

}  // namespace internal

Tensor MatrixDeterminant(Operand input) {
  return RunOp(internal::MatrixDeterminantOp(), {&input, 1});
}

LogDeterminantResult LogMatrixDeterminant(Operand input) {
  Tensor outputs[2];
  // The outputs hold any error.
  RunOp(internal::LogMatrixDeterminantOp(), {&input, 1}, {}, absl::MakeSpan(outputs)).IgnoreError();
  return {std::move(outputs[0]), std::move(outputs[1])};
}

Tensor MatrixInverse(Operand input, bool adjoint) {
  return RunOp(internal::MatrixInverseOp(), {&input, 1}, {adjoint});
}

Tensor MatrixSolve(Operand matrix, Operand rhs, bool adjoint) {
  return RunOp(internal::MatrixSolveOp(), {std::move(matrix), std::move(rhs)}, {adjoint});
}

Tensor MatrixTriangularSolve(Operand matrix, Operand rhs, bool lower, bool adjoint) {
  return RunOp(internal::MatrixTriangularSolveOp(), {std::move(matrix), std::move(rhs)},
               {lower, adjoint});
}

Tensor Cholesky(Operand input) { return RunOp(internal::CholeskyOp(), {&input, 1}); }

}  // namespace backtape
