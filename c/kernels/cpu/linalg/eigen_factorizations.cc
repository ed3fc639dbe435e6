// One file with one layout of matrices, so that Eigen's product kernel is compiled once per type.

#include <Eigen/Cholesky>
#include <Eigen/Core>
#include <Eigen/LU>
#include <complex>
#include <cstdint>

#include "c/kernels/cpu/linalg/factorizations.h"

namespace backtape::internal {
namespace {

template <typename T>
using View = Eigen::Ref<Eigen::MatrixX<T>>;

template <typename T>
View<T> ViewOf(T* data, int64_t rows, int64_t columns) {
  return Eigen::Map<Eigen::MatrixX<T>>(data, rows, columns);
}

// Returns the permutation's sign.
template <typename Permutation>
int ListRows(const Permutation& permutation, int64_t* rows) {
  for (int64_t i = 0; i < permutation.size(); ++i) rows[permutation.indices()[i]] = i;
  return static_cast<int>(permutation.determinant());
}

template <typename T>
int Lu(int64_t n, T* a, int64_t* rows) {
  View<T> matrix = ViewOf(a, n, n);
  const Eigen::PartialPivLU<View<T>> lu(matrix);
  return ListRows(lu.permutationP(), rows);
}

template <typename T>
int FullyPivotedLu(int64_t n, T* a, int64_t* rows, int64_t* columns) {
  View<T> matrix = ViewOf(a, n, n);
  const Eigen::FullPivLU<View<T>> lu(matrix);
  for (int64_t j = 0; j < n; ++j) columns[j] = lu.permutationQ().indices()[j];
  return ListRows(lu.permutationP(), rows) * static_cast<int>(lu.permutationQ().determinant());
}

template <typename T>
bool Cholesky(int64_t n, T* a) {
  View<T> matrix = ViewOf(a, n, n);
  return Eigen::LLT<View<T>>(matrix).info() == Eigen::Success;
}

template <typename T>
void SolveTriangular(Triangle triangle, int64_t n, const T* a, int64_t columns, T* b) {
  const Eigen::Map<const Eigen::MatrixX<T>> matrix(a, n, n);
  View<T> rhs = ViewOf(b, n, columns);
  switch (triangle) {
    case Triangle::kLower:
      return matrix.template triangularView<Eigen::Lower>().solveInPlace(rhs);
    case Triangle::kUnitLower:
      return matrix.template triangularView<Eigen::UnitLower>().solveInPlace(rhs);
    case Triangle::kUpper:
      return matrix.template triangularView<Eigen::Upper>().solveInPlace(rhs);
    case Triangle::kUnitUpper:
      return matrix.template triangularView<Eigen::UnitUpper>().solveInPlace(rhs);
  }
}

template <typename T>
constexpr Factorizations<T> kTable = {Lu<T>, FullyPivotedLu<T>, Cholesky<T>, SolveTriangular<T>};

constexpr AllFactorizations kTables = {kTable<double>, kTable<std::complex<double>>};

}  // namespace

const AllFactorizations* backtape_factorizations() { return &kTables; }

}  // namespace backtape::internal
