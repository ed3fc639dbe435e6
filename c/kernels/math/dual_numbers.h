// Dual numbers with several infinitesimals, for every device.
//
// Each direction i has an infinitesimal e_i whose square is 0. A number is an array with one term
// for each subset of the directions, and the bits of a term's index say which. With two directions,
// {a, b, c, d} is a + b e_0 + c e_1 + d e_0 e_1. If a function is computed at x + Sum(e_i v_i), the
// last term of the result is its derivative along all the v_i. Without directions, a number has one
// term and the arithmetic is the ordinary one.

#ifndef BACKTAPE_C_KERNELS_MATH_DUAL_NUMBERS_H_
#define BACKTAPE_C_KERNELS_MATH_DUAL_NUMBERS_H_

#include <cstdint>

#include "c/kernels/math/host_device.h"

namespace backtape::internal {

// The tensors v_i, which have the shape of x.
template <typename T, int kMaxCount>
struct DualDirections {
  static constexpr int kMaxTerms = 1 << kMaxCount;

  BACKTAPE_HOST_DEVICE int terms() const { return 1 << count; }

  // One term of exp(Sum(e_i v_i)) at an element. That is the factor by which exp(x) changes.
  BACKTAPE_HOST_DEVICE double ExpTerm(int term, int64_t element) const {
    double product = 1;
    for (int i = 0; i < count; ++i) {
      if ((term >> i & 1) != 0) product *= tensors[i][element];
    }
    return product;
  }

  // Multiplies `number` by that factor, which is the product of all 1 + e_i v_i.
  BACKTAPE_HOST_DEVICE void MultiplyByExp(double* number, int64_t element) const {
    for (int i = 0; i < count; ++i) {
      const double value = tensors[i][element];
      for (int term = 0; term < terms(); ++term) {
        if ((term >> i & 1) != 0) number[term] += value * number[term ^ (1 << i)];
      }
    }
  }

  const T* tensors[kMaxCount];
  int count;
};

BACKTAPE_HOST_DEVICE inline double LastTermOfProduct(const double* a, const double* b, int terms) {
  double sum = 0;
  for (int term = 0; term < terms; ++term) sum += a[term] * b[terms - 1 - term];
  return sum;
}

// Solves number * inverse = 1, one term after another.
BACKTAPE_HOST_DEVICE inline void InvertDual(const double* number, int terms, double* inverse) {
  for (int term = 0; term < terms; ++term) {
    double rest = term == 0 ? 1 : 0;
    for (int subset = term; subset != 0; subset = (subset - 1) & term) {
      rest -= number[subset] * inverse[term ^ subset];
    }
    inverse[term] = rest / number[0];
  }
}

}  // namespace backtape::internal

#endif  // BACKTAPE_C_KERNELS_MATH_DUAL_NUMBERS_H_
