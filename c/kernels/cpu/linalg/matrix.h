// The working copy of a matrix that is being factorised.

#ifndef BACKTAPE_C_KERNELS_CPU_LINALG_MATRIX_H_
#define BACKTAPE_C_KERNELS_CPU_LINALG_MATRIX_H_

#include <cstdint>
#include <utility>

#include "c/core/host_allocator.h"
#include "c/kernels/cpu/linalg/factorizations.h"

namespace backtape::internal {

// Column-major, and not empty. T is double or std::complex<double>. Throws std::bad_alloc.
template <typename T>
class Matrix {
 public:
  // Of zeros.
  Matrix(int64_t rows, int64_t columns)
      : rows_(rows), columns_(columns), elements_(rows * columns) {}

  int64_t rows() const { return rows_; }
  int64_t columns() const { return columns_; }
  T* data() { return elements_.data(); }
  const PooledVector<T>& elements() const { return elements_; }
  T& operator()(int64_t i, int64_t j) { return elements_[j * rows_ + i]; }
  const T& operator()(int64_t i, int64_t j) const { return elements_[j * rows_ + i]; }

  // Calls `visit(i, j)` for each position.
  template <typename Visit>
  void ForEach(Visit visit) const {
    for (int64_t j = 0; j < columns_; ++j) {
      for (int64_t i = 0; i < rows_; ++i) visit(i, j);
    }
  }

  // Multiplies this from the left by the inverse of a triangle of `a`.
  void SolveWith(Triangle triangle, const Matrix& a) {
    FactorizationsOf<T>().solve_triangular(triangle, rows_, a.elements_.data(), columns_, data());
  }

  // The rest are for a square matrix.
  void Transpose() {
    ForEach([this](int64_t i, int64_t j) {
      if (i < j) std::swap((*this)(i, j), (*this)(j, i));
    });
  }

  bool HasZeroOnDiagonal() const {
    for (int64_t i = 0; i < rows_; ++i) {
      if ((*this)(i, i) == T{0}) return true;
    }
    return false;
  }

 private:
  int64_t rows_;
  int64_t columns_;
  PooledVector<T> elements_;
};

}  // namespace backtape::internal

#endif  // BACKTAPE_C_KERNELS_CPU_LINALG_MATRIX_H_
