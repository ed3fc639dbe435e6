// Rows for the ops that factorise matrices. References eliminate in long double.

#include <algorithm>
#include <cmath>
#include <complex>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <utility>
#include <vector>

#include "c/ops/array_ops.h"
#include "c/ops/complex_ops.h"
#include "c/ops/formula_ops.h"
#include "c/ops/transpose_ops.h"
#include "c/testing/rows/op_table.h"

namespace backtape::internal::op_table {
namespace {

using Number = std::complex<long double>;
using Matrix = std::vector<std::vector<Number>>;
using Matrices = std::vector<Matrix>;

constexpr double kEpsilons = 16;

Matrix MakeMatrix(size_t rows, size_t columns, const std::function<Number(size_t, size_t)>& at) {
  Matrix matrix(rows, std::vector<Number>(columns));
  for (size_t i = 0; i < rows; ++i) {
    for (size_t j = 0; j < columns; ++j) matrix[i][j] = at(i, j);
  }
  return matrix;
}

Matrix Identity(size_t n) {
  return MakeMatrix(n, n, [](size_t i, size_t j) { return Number(i == j ? 1 : 0); });
}

Matrix AdjointIf(const Attribute& adjoint, const Matrix& a) {
  if (!adjoint.AsBool()) return a;
  return MakeMatrix(a.size(), a.size(), [&](size_t i, size_t j) { return std::conj(a[j][i]); });
}

// Gauss-Jordan elimination, which leaves the solution in `b` and returns the determinant.
Number Eliminate(Matrix a, Matrix& b) {
  Number determinant = 1;
  for (size_t k = 0; k < a.size(); ++k) {
    size_t best = k;
    for (size_t i = k; i < a.size(); ++i) {
      if (std::norm(a[i][k]) > std::norm(a[best][k])) best = i;
    }
    std::swap(a[k], a[best]);
    std::swap(b[k], b[best]);
    const Number pivot = a[k][k];
    if (pivot == Number(0)) return 0;
    determinant *= best == k ? pivot : -pivot;
    for (Matrix* side : {&b, &a}) {
      for (Number& x : (*side)[k]) x /= pivot;
    }
    for (size_t i = 0; i < a.size(); ++i) {
      const Number factor = a[i][k];
      for (Matrix* side : {&b, &a}) {
        for (size_t j = 0; i != k && j < (*side)[i].size(); ++j) {
          (*side)[i][j] -= factor * (*side)[k][j];
        }
      }
    }
  }
  return determinant;
}

Number DeterminantOf(const Matrix& a) {
  Matrix none(a.size());
  return Eliminate(a, none);
}

Matrix Solution(const Matrix& a, Matrix b) {
  Eliminate(a, b);
  return b;
}

// A determinant is linear in each row, so its derivative along a direction is a sum over the rows.
Number Derivative(const Matrix& a, absl::Span<const Matrix> directions, uint64_t replaced_rows) {
  if (directions.empty()) return DeterminantOf(a);
  Number sum = 0;
  for (size_t i = 0; i < a.size(); ++i) {
    if ((replaced_rows >> i & 1) != 0) continue;
    Matrix changed = a;
    changed[i] = directions[0][i];
    sum += Derivative(changed, directions.subspan(1), replaced_rows | uint64_t{1} << i);
  }
  return sum;
}

// Applies `function` to each set of matrices. Its results have the last input's size, or else are
// 1 by 1 and stand for numbers. Errors follow the greatest element, or `least_magnitude`.
Array PerMatrix(const Arrays& in, bool gives_number,
                const std::function<Matrix(const Matrices&)>& function,
                double least_magnitude = 0) {
  Arrays batches;
  for (const Array& array : in) {
    batches.push_back({.shape = absl::MakeConstSpan(array.shape).first(array.shape.size() - 2)});
  }
  const Shape batch = BroadcastShape(batches);
  Array result = {in[0].dtype, batch};
  if (!gives_number) result.shape.append(absl::MakeConstSpan(in.back().shape).last(2));
  ForEachIndex(batch, [&](const IntList& index) {
    Matrices matrices;
    for (size_t k = 0; k < in.size(); ++k) {
      const size_t rows = *(in[k].shape.end() - 2);
      const size_t columns = in[k].shape.back();
      matrices.push_back(MakeMatrix(rows, columns, [&](size_t i, size_t j) {
        return Number(in[k].ComplexAtOffset((batches[k].Offset(index) * rows + i) * columns + j));
      }));
    }
    double magnitude = least_magnitude;
    for (const std::vector<Number>& row : function(matrices)) {
      for (const Number& x : row) {
        result.values.push_back(static_cast<double>(x.real()));
        if (IsComplex(result.dtype)) result.imag.push_back(static_cast<double>(x.imag()));
        magnitude = std::max(magnitude, static_cast<double>(std::abs(x)));
      }
    }
    result.magnitudes.resize(result.values.size(), magnitude);
  });
  return result;
}

Arrays DeterminantReference(const Arrays& in, Attributes /*attributes*/) {
  return {PerMatrix(in, true, [](const Matrices& m) { return Matrix{{DeterminantOf(m[0])}}; })};
}

Arrays LogDeterminantReference(const Arrays& in, Attributes /*attributes*/) {
  const auto sign = [](const Matrices& m) {
    const Number det = DeterminantOf(m[0]);
    return Matrix{{det == Number(0) ? det : det / std::abs(det)}};
  };
  const auto log = [](const Matrices& m) {
    return Matrix{{Number(std::log(std::abs(DeterminantOf(m[0]))))}};
  };
  return {PerMatrix(in, true, sign), PerMatrix(in, true, log, 1)};
}

Arrays CofactorsReference(const Arrays& in, Attributes /*attributes*/) {
  return {PerMatrix(in, false, [](const Matrices& m) {
    const Matrix unit = Identity(m[0].size());
    return MakeMatrix(unit.size(), unit.size(), [&](size_t i, size_t j) {
      Matrix a = m[0];
      a[i] = unit[j];
      return Derivative(a, absl::MakeConstSpan(m).subspan(1), uint64_t{1} << i);
    });
  })};
}

Arrays InverseReference(const Arrays& in, Attributes attributes) {
  return {PerMatrix(in, false, [&](const Matrices& m) {
    return Solution(AdjointIf(attributes[0], m[0]), Identity(m[0].size()));
  })};
}

Arrays SolveReference(const Arrays& in, Attributes attributes) {
  return {PerMatrix(in, false, [&](const Matrices& m) {
    return Solution(AdjointIf(attributes[0], m[0]), m[1]);
  })};
}

Arrays TriangularSolveReference(const Arrays& in, Attributes attributes) {
  return {PerMatrix(in, false, [&](const Matrices& m) {
    const Matrix triangle = MakeMatrix(m[0].size(), m[0].size(), [&](size_t i, size_t j) {
      return (attributes[0].AsBool() ? i >= j : i <= j) ? m[0][i][j] : Number(0);
    });
    return Solution(AdjointIf(attributes[1], triangle), m[1]);
  })};
}

Arrays CholeskyReference(const Arrays& in, Attributes /*attributes*/) {
  return {PerMatrix(in, false, [](const Matrices& m) {
    Matrix l = Identity(m[0].size());
    for (size_t i = 0; i < l.size(); ++i) {
      for (size_t j = 0; j <= i; ++j) {
        Number rest = m[0][i][j];
        for (size_t k = 0; k < j; ++k) rest -= l[i][k] * std::conj(l[j][k]);
        l[i][j] = i == j ? Number(std::sqrt(rest.real())) : rest / l[j][j];
      }
    }
    return l;
  })};
}

// Matrices whose diagonal dominates, so that they are well conditioned, and positive definite.
Input Regular(const Shape& shape) {
  const double size = 1 / static_cast<double>(shape.back() + 1);
  return {.shape = shape, .domain = {size / 8, size / 2}, .diagonal = 1};
}

Input NeedsPivoting() { return Given({3, 3}, {0, 2, 1, 1, 0.5, -3, -4, 1, 0.25}); }
Input SecondIsSingular() { return Given({2, 2, 2}, {1, 0, 0, 1, 1, 2, 2, 4}); }

Shape Rank16Matrices() {
  Shape shape;
  shape.resize(13, 1);
  shape.append({2, 2, 2});
  return shape;
}

// With cases that cross Eigen's blocks and the threads' chunks, for each list of attributes.
Row SquareRow(const char* op, const Reference& reference,
              const std::vector<std::vector<Attribute>>& settings = {{}}) {
  Row row = {
      .op = op, .reference = reference, .epsilons = kEpsilons, .complex_reference = reference};
  const Shape shapes[] = {{3, 3},    {1, 1},           {2, 2, 2}, {0, 0},     {2, 0, 0},
                          {0, 2, 2}, Rank16Matrices(), {37, 37},  {301, 3, 3}};
  for (const std::vector<Attribute>& attributes : settings) {
    for (const Shape& shape : shapes) row.cases.push_back({{Regular(shape)}, attributes});
  }
  row.bad_calls = {{{{In({2, 3})}, settings[0]}, "must be square"},
                   {{{In({3})}, settings[0]}, "must have rank 2 or more"}};
  return row;
}

Row DeterminantRow(const char* op, const Reference& reference) {
  Row row = SquareRow(op, reference);
  row.cases.push_back(Call({NeedsPivoting()}));
  row.cases.push_back(Call({SecondIsSingular()}));
  row.cases.push_back(For(kFloatTypes, Call({Given({2, 2}, {1, kNan, 0, 1})})));
  return row;
}

Row CofactorsRow() {
  Row row = SquareRow("MatrixCofactors", CofactorsReference);
  // The reference takes n^5 steps.
  std::erase_if(row.cases, [](const Case& call) { return call.inputs[0].shape.back() > 3; });
  const Input rank2 = Given({4, 4}, {1, 2, 0, 1, 2, 4, 0, 2, 0, 1, 1, 0, 1, 3, 1, 1});
  for (const Input& a :
       {Given({2, 2}, {1, 2, 3, 4}), NeedsPivoting(), Regular({5, 5}), rank2, Given({4, 4}, {0})}) {
    Case call = Call({a});
    while (call.inputs.size() < 4) {
      call.inputs.push_back(In(a.shape));
      row.cases.push_back(call);
    }
  }
  // For the checker. With one more direction the result would not depend on the matrix, and
  // differences would show only its rounding.
  row.cases.push_back(Call({In({3, 3}), In({3, 3})}));
  row.cases.push_back(Call({NeedsPivoting()}));
  row.cases.push_back(Call({Regular({11, 11})}));
  row.bad_calls.push_back({Call({In({2, 2}), In({3, 3})}), "must have the same shape"});
  row.bad_calls.push_back({{std::vector<Input>(14, In({1, 1}))}, "may have at most 13"});
  return row;
}

Row InverseRow() {
  Row row = SquareRow("MatrixInverse", InverseReference, {{false}, {true}});
  row.cases.push_back(Call({NeedsPivoting()}, {false}));
  row.bad_calls.push_back({Call({SecondIsSingular()}, {false}), "[2, 2, 2]) is singular at [1]"});
  return row;
}

Row SolveRow(const char* op, const Reference& reference,
             const std::vector<std::vector<Attribute>>& settings) {
  Row row = {
      .op = op, .reference = reference, .epsilons = kEpsilons, .complex_reference = reference};
  const std::pair<Shape, Shape> shapes[] = {
      {{3, 3}, {3, 2}},           {{2, 2, 2}, {2, 2, 1}}, {{2, 2}, {2, 2, 2}},
      {{2, 1, 2, 2}, {2, 2, 1}},  {{0, 0}, {0, 2}},       {{2, 2}, {2, 0}},
      {Rank16Matrices(), {2, 1}}, {{37, 37}, {37, 19}},   {{301, 3, 3}, {301, 3, 1}}};
  for (const std::vector<Attribute>& attributes : settings) {
    for (const auto& [a, b] : shapes) row.cases.push_back({{Regular(a), In(b)}, attributes});
  }
  const auto bad = [&](const Input& a, const Shape& b, const char* error) {
    row.bad_calls.push_back({{{a, In(b)}, settings[0]}, error});
  };
  bad(In({2, 3}), {2, 1}, "must be square");
  bad(In({2, 2}), {2}, "must have rank 2 or more");
  bad(In({2, 2}), {3, 1}, "must have the same number of rows");
  bad(In({2, 2, 2}), {3, 2, 1}, "do not broadcast");
  bad(Given({2, 1, 2, 2}, {1, 0, 0, 1, 1, 0, 0, 0}), {2, 1, 3, 2, 1}, "is singular at [1, 0]");
  return row;
}

Row GeneralSolveRow() {
  Row row = SolveRow("MatrixSolve", SolveReference, {{false}, {true}});
  row.cases.push_back(Call({NeedsPivoting(), In({3, 2})}, {true}));
  return row;
}

Row TriangularSolveRow() {
  Row row = SolveRow("MatrixTriangularSolve", TriangularSolveReference,
                     {{true, false}, {true, true}, {false, false}, {false, true}});
  row.cases.push_back(Call({Given({2, 2}, {2, kNan, 1, 4}), In({2, 1})}, {true, true}));
  return row;
}

Tensor HermitianPart(const Tensor& a) {
  IntList perm;
  for (int axis = 0; axis < a.rank(); ++axis) perm.push_back(axis);
  std::swap(perm[a.rank() - 1], perm[a.rank() - 2]);
  return (a + Transpose(IsComplex(a.dtype()) ? Conj(a) : a, perm)) / 2;
}

Row CholeskyRow() {
  Row row = SquareRow("Cholesky", CholeskyReference);
  row.checked_through = HermitianPart;
  row.cases.push_back(Call({Given({2, 2}, {4, kNan, 2, 10})}));
  row.bad_calls.push_back({Call({Given({2, 2}, {1, 2, 2, 1})}), "is not positive definite"});
  row.bad_calls.push_back({Call({SecondIsSingular()}), "is not positive definite at [1]"});
  return row;
}

}  // namespace

Rows FactorizationRows() {
  return {CholeskyRow(),       DeterminantRow("LogMatrixDeterminant", LogDeterminantReference),
          CofactorsRow(),      DeterminantRow("MatrixDeterminant", DeterminantReference),
          InverseRow(),        GeneralSolveRow(),
          TriangularSolveRow()};
}

}  // namespace backtape::internal::op_table
