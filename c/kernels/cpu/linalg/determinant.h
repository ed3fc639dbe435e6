// A determinant and its derivatives, for matrices of any rank and any scale. T is double or
// std::complex<double>.

#ifndef BACKTAPE_C_KERNELS_CPU_LINALG_DETERMINANT_H_
#define BACKTAPE_C_KERNELS_CPU_LINALG_DETERMINANT_H_

#include <cstdint>

#include "absl/types/span.h"
#include "c/kernels/cpu/linalg/matrix.h"

namespace backtape::internal {

// mantissa * 2^exponent, in which products neither overflow nor underflow.
template <typename T>
struct ScaledNumber {
  ScaledNumber Times(ScaledNumber other) const;
  T Value() const;

  T mantissa = 1;
  int64_t exponent = 0;
};

template <typename T>
ScaledNumber<T> Determinant(Matrix<T> a);

// The matrix of the derivatives of det(a), differentiated once more along each of `directions`. It
// is all NaN unless `a` is finite.
template <typename T>
Matrix<T> Cofactors(Matrix<T> a, absl::Span<const Matrix<T>> directions);

}  // namespace backtape::internal

#endif  // BACKTAPE_C_KERNELS_CPU_LINALG_DETERMINANT_H_
