// Full pivoting writes a permutation of A as L D V, with unit triangles whose elements are at most
// 1. Then det(A + X) is det(D + L^-1 X V^-1) but for its sign, and the derivatives of a determinant
// at a diagonal matrix are sums of products, with no division and no decision about the rank.

#include "c/kernels/cpu/linalg/determinant.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <complex>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <utility>

#include "c/core/host_allocator.h"
#include "c/kernels/cpu/linalg/factorizations.h"

namespace backtape::internal {
namespace {

using Complex = std::complex<double>;
using Integers = PooledVector<int64_t>;

// None for 0, infinity and NaN, which no scale changes.
std::optional<int64_t> ExponentOf(double x) {
  if (x == 0 || !std::isfinite(x)) return std::nullopt;
  return std::ilogb(x);
}

std::optional<int64_t> ExponentOf(Complex x) {
  return ExponentOf(std::max(std::abs(x.real()), std::abs(x.imag())));
}

double Shift(double x, int64_t exponent) { return std::scalbln(x, exponent); }
Complex Shift(Complex x, int64_t exponent) {
  return {Shift(x.real(), exponent), Shift(x.imag(), exponent)};
}

template <typename T>
ScaledNumber<T> Scaled(T x) {
  const int64_t exponent = ExponentOf(x).value_or(0);
  return {Shift(x, -exponent), exponent};
}

// The greatest of the exponents that it has seen, or 0.
class GreatestExponent {
 public:
  template <typename T>
  void See(T x, int64_t shift) {
    if (const std::optional<int64_t> exponent = ExponentOf(x)) {
      greatest_ = std::max(greatest_, *exponent + shift);
    }
  }
  int64_t value() const { return greatest_ == kNone ? 0 : greatest_; }

 private:
  static constexpr int64_t kNone = std::numeric_limits<int64_t>::min();
  int64_t greatest_ = kNone;
};

// Divides each row and each column by a power of two, so that its greatest element is near 1.
class Equilibration {
 public:
  template <typename T>
  explicit Equilibration(Matrix<T>& a) : rows_(a.rows()), columns_(a.rows()) {
    a.ForEach([&](int64_t i, int64_t j) { rows_[i].See(a(i, j), 0); });
    a.ForEach([&](int64_t i, int64_t j) { columns_[j].See(a(i, j), -rows_[i].value()); });
    a.ForEach([&](int64_t i, int64_t j) { a(i, j) = Shift(a(i, j), -At(i, j)); });
  }

  // The exponents that an element and the determinant have lost.
  int64_t At(int64_t i, int64_t j) const { return rows_[i].value() + columns_[j].value(); }
  int64_t Total() const {
    int64_t total = 0;
    for (int64_t i = 0; i < std::ssize(rows_); ++i) total += At(i, i);
    return total;
  }

 private:
  PooledVector<GreatestExponent> rows_;
  PooledVector<GreatestExponent> columns_;
};

// The cofactors of a diagonal matrix, differentiated along k directions. Each set of k + 1 indices
// adds the product of the other diagonal elements, times a sum over all ways to give each direction
// a row and a column of the set, to the one position that such a way leaves over.
template <typename T>
class DiagonalCofactors {
 public:
  DiagonalCofactors(const Matrix<T>& diagonal, absl::Span<const Matrix<T>> directions)
      : directions_(directions),
        order_(static_cast<int>(directions.size()) + 1),
        sums_(size_t{1} << (2 * order_)),
        products_from_(diagonal.rows() + 1),
        result_(diagonal.rows(), diagonal.rows()) {
    const int64_t n = diagonal.rows();
    for (int64_t i = 0; i < n; ++i) pivots_.push_back(Scaled(diagonal(i, i)));
    for (int64_t i = n; i-- > 0;) products_from_[i] = pivots_[i].Times(products_from_[i + 1]);
    // Pivots come in roughly falling order, so no product is much greater than the first ones'.
    ScaledNumber<T> leading;
    for (int64_t i = 0; i + order_ < n; ++i) leading = leading.Times(pivots_[i]);
    exponent_ = leading.exponent;
    Choose(0, {1, -exponent_});
  }

  // The cofactors are `result()` times 2^exponent().
  Matrix<T>& result() { return result_; }
  int64_t exponent() const { return exponent_; }

 private:
  // Completes the set with indices from `first` on. `passed` is the product of those left out.
  void Choose(int64_t first, ScaledNumber<T> passed) {
    if (std::ssize(set_) == order_) return AddSet(passed.Times(products_from_[first]).Value());
    for (int64_t i = first; i < std::ssize(pivots_); ++i) {
      set_.push_back(i);
      Choose(i + 1, passed);
      set_.pop_back();
      passed = passed.Times(pivots_[i]);
    }
  }

  // `sums_` is indexed by the masks of the rows and the columns that the first directions took.
  void AddSet(T weight) {
    std::ranges::fill(sums_, T{0});
    sums_[0] = weight;
    const uint32_t all = (1U << order_) - 1;
    for (uint32_t rows = 0; rows < all; ++rows) {
      for (uint32_t columns = 0; columns < all; ++columns) {
        if (std::popcount(rows) == std::popcount(columns)) Extend(rows, columns, all);
      }
    }
  }

  void Extend(uint32_t rows, uint32_t columns, uint32_t all) {
    const T sum = sums_[rows << order_ | columns];
    const auto step = static_cast<size_t>(std::popcount(rows));
    for (uint32_t free_rows = all & ~rows; free_rows != 0; free_rows &= free_rows - 1) {
      const int i = std::countr_zero(free_rows);
      for (uint32_t free = all & ~columns; free != 0; free &= free - 1) {
        const int j = std::countr_zero(free);
        const bool is_odd = (std::popcount(rows >> i) + std::popcount(columns >> j)) % 2 != 0;
        const T term = is_odd ? -sum : sum;
        if (step == directions_.size()) {
          result_(set_[i], set_[j]) += term;
        } else {
          sums_[(rows | 1U << i) << order_ | columns | 1U << j] +=
              term * directions_[step](set_[i], set_[j]);
        }
      }
    }
  }

  absl::Span<const Matrix<T>> directions_;
  int order_;
  PooledVector<T> sums_;
  PooledVector<ScaledNumber<T>> pivots_;
  PooledVector<ScaledNumber<T>> products_from_;
  Integers set_;
  Matrix<T> result_;
  int64_t exponent_ = 0;
};

// With T(m) for the given triangle of m, sets x to T(left)^-1 x T(right_transposed)^-T.
template <typename T>
void SolveOnBothSides(Triangle triangle, const Matrix<T>& left, const Matrix<T>& right_transposed,
                      Matrix<T>& x) {
  for (const Matrix<T>* factor : {&left, &right_transposed}) {
    x.SolveWith(triangle, *factor);
    x.Transpose();
  }
}

template <typename T>
bool IsFinite(const Matrix<T>& a) {
  return std::ranges::all_of(
      a.elements(), [](T x) { return std::isfinite(std::real(x)) && std::isfinite(std::imag(x)); });
}

}  // namespace

template <typename T>
ScaledNumber<T> ScaledNumber<T>::Times(ScaledNumber other) const {
  ScaledNumber product = Scaled(mantissa * other.mantissa);
  product.exponent += exponent + other.exponent;
  return product;
}

template <typename T>
T ScaledNumber<T>::Value() const {
  return Shift(mantissa, exponent);
}

template <typename T>
ScaledNumber<T> Determinant(Matrix<T> a) {
  const int64_t n = a.rows();
  const Equilibration scales(a);
  Integers rows(n);
  const int sign = FactorizationsOf<T>().lu(n, a.data(), rows.data());
  ScaledNumber<T> product = {static_cast<double>(sign), scales.Total()};
  for (int64_t i = 0; i < n; ++i) product = product.Times(Scaled(a(i, i)));
  return product;
}

template <typename T>
Matrix<T> Cofactors(Matrix<T> a, absl::Span<const Matrix<T>> directions) {
  const int64_t n = a.rows();
  Matrix<T> result(n, n);
  if (!IsFinite(a)) {
    std::fill_n(result.data(), n * n, T{1} * std::numeric_limits<double>::quiet_NaN());
    return result;
  }
  // A determinant is a polynomial of degree n.
  if (std::ssize(directions) >= n) return result;

  const Equilibration scales(a);
  Integers rows(n);
  Integers columns(n);
  const double sign =
      FactorizationsOf<T>().fully_pivoted_lu(n, a.data(), rows.data(), columns.data());
  // U becomes V. A pivot of 0 has a row of zeros.
  a.ForEach([&](int64_t i, int64_t j) {
    if (i < j && a(i, i) != T{0}) a(i, j) /= a(i, i);
  });
  Matrix<T> transposed = a;
  transposed.Transpose();

  int64_t exponent = scales.Total();
  PooledVector<Matrix<T>> transformed;
  for (const Matrix<T>& direction : directions) {
    GreatestExponent size;
    a.ForEach([&](int64_t i, int64_t j) { size.See(direction(i, j), -scales.At(i, j)); });
    exponent += size.value();
    Matrix<T>& x = transformed.emplace_back(n, n);
    x.ForEach([&](int64_t i, int64_t j) {
      x(i, j) =
          Shift(direction(rows[i], columns[j]), -scales.At(rows[i], columns[j]) - size.value());
    });
    SolveOnBothSides(Triangle::kUnitLower, a, transposed, x);
  }

  DiagonalCofactors<T> inner(a, transformed);
  exponent += inner.exponent();
  SolveOnBothSides(Triangle::kUnitUpper, transposed, a, inner.result());
  result.ForEach([&](int64_t i, int64_t j) {
    result(rows[i], columns[j]) =
        Shift(inner.result()(i, j) * sign, exponent - scales.At(rows[i], columns[j]));
  });
  return result;
}

template struct ScaledNumber<double>;
template struct ScaledNumber<Complex>;
template ScaledNumber<double> Determinant(Matrix<double>);
template ScaledNumber<Complex> Determinant(Matrix<Complex>);
template Matrix<double> Cofactors(Matrix<double>, absl::Span<const Matrix<double>>);
template Matrix<Complex> Cofactors(Matrix<Complex>, absl::Span<const Matrix<Complex>>);

}  // namespace backtape::internal
