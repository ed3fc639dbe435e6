// What Eigen does for the ops that factorise matrices. It is built once and sealed, so that its
// symbols cannot meet those of a program's own Eigen.

#ifndef BACKTAPE_C_KERNELS_CPU_LINALG_FACTORIZATIONS_H_
#define BACKTAPE_C_KERNELS_CPU_LINALG_FACTORIZATIONS_H_

#include <complex>
#include <cstdint>
#include <tuple>

namespace backtape::internal {

// A unit triangle has ones in place of the stored diagonal.
enum class Triangle : uint8_t { kLower, kUnitLower, kUpper, kUnitUpper };

// Matrices are dense and column-major, `a` is n by n, and n is positive. Each function works in
// place on one thread, and may throw std::bad_alloc.
template <typename T>
struct Factorizations {
  // Leaves a unit lower L and an upper U, such that row i of L U is row `rows[i]` of `a`. Returns
  // the sign of that permutation.
  int (*lu)(int64_t n, T* a, int64_t* rows);
  // Likewise, and column j is column `columns[j]`. No element of U exceeds its row's pivot.
  int (*fully_pivoted_lu)(int64_t n, T* a, int64_t* rows, int64_t* columns);
  // Reads and writes the lower triangle. False if `a` is not positive definite.
  bool (*cholesky)(int64_t n, T* a);
  // Multiplies `b`, which is n by `columns`, by the inverse of a triangle of `a`.
  void (*solve_triangular)(Triangle triangle, int64_t n, const T* a, int64_t columns, T* b);
};

using AllFactorizations = std::tuple<Factorizations<double>, Factorizations<std::complex<double>>>;

// NOLINTNEXTLINE(readability-identifier-naming): the sealed object's one global symbol.
extern "C" const AllFactorizations* backtape_factorizations();

template <typename T>
const Factorizations<T>& FactorizationsOf() {
  return std::get<Factorizations<T>>(*backtape_factorizations());
}

}  // namespace backtape::internal

#endif  // BACKTAPE_C_KERNELS_CPU_LINALG_FACTORIZATIONS_H_
