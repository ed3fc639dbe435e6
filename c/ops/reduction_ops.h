// Ops that combine elements along axes.
//
//   Sum(x)                              // A scalar.
//   Sum(x, -1)                          // Along the last axis.
//   Sum(x, {0, 2}, /*keep_dims=*/true)  // Axes 0 and 2 stay, with size 1.

#ifndef BACKTAPE_C_OPS_REDUCTION_OPS_H_
#define BACKTAPE_C_OPS_REDUCTION_OPS_H_

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <utility>
#include <vector>

#include "c/core/dtype.h"
#include "c/core/shape.h"
#include "c/tensor/operand.h"
#include "c/tensor/tensor.h"

namespace backtape {

// One axis, a list of distinct axes (`{}` is none), or all. Negative axes count from the end.
class Axes {
 public:
  // NOLINTBEGIN(google-explicit-constructor): axes are written as plain numbers.
  // Not bool, which would be a `keep_dims` in the wrong place.
  template <std::integral Integer>
    requires(!std::same_as<Integer, bool>)
  Axes(Integer axis) : axes_({static_cast<int64_t>(axis)}) {}
  Axes(std::initializer_list<int64_t> axes) : axes_(axes) {}
  Axes(const std::vector<int64_t>& axes) : axes_(axes) {}
  Axes(IntList axes) : axes_(std::move(axes)) {}
  // NOLINTEND(google-explicit-constructor)

  static Axes All() {
    Axes all = {};
    all.all_ = true;
    return all;
  }

  // The list for a tensor of this rank.
  IntList ForRank(int rank) const;

 private:
  IntList axes_;
  bool all_ = false;
};

// Over nothing, Sum is 0 and Mean is NaN.
Tensor Sum(Operand input, const Axes& axes = Axes::All(), bool keep_dims = false);
Tensor Mean(Operand input, const Axes& axes = Axes::All(), bool keep_dims = false);

// Over nothing it is 1. Its derivatives are exact at zeros.
Tensor Prod(Operand input, const Axes& axes = Axes::All(), bool keep_dims = false);

// NaN propagates. Ties share the gradient evenly. Over nothing, Max is the lowest value and Min the
// highest, which for floating point are infinite.
Tensor Max(Operand input, const Axes& axes = Axes::All(), bool keep_dims = false);
Tensor Min(Operand input, const Axes& axes = Axes::All(), bool keep_dims = false);

// sqrt(Sum(|x|^2)) in the input's dtype, without overflow or underflow. Its gradient at 0 is 0.
Tensor EuclideanNorm(Operand input, const Axes& axes = Axes::All(), bool keep_dims = false);

// Sum(|x|^order)^(1 / order) along `axes`, which is real for complex input too. An order of
// infinity gives the greatest modulus, minus infinity the least, and 0 the number of elements that
// are not 0. It overflows or underflows only if the result does. An element that is 0 has a
// gradient of 0.
Tensor VectorNorm(Operand input, double order = 2, const Axes& axes = Axes::All(),
                  bool keep_dims = false);

// For order 1, the greatest sum of moduli in a column of each matrix; for infinity, in a row. Their
// negatives give the least. Orders 2 and -2 need singular values, and are Unimplemented. The
// Frobenius norm is `VectorNorm(input, 2, {-2, -1})`.
Tensor MatrixNorm(Operand input, double order, int64_t row_axis = -2, int64_t column_axis = -1,
                  bool keep_dims = false);

// log(Sum(exp(x))), without overflow. If all x are -inf, so is the result, and the gradient is 0.
Tensor LogSumExp(Operand input, const Axes& axes = Axes::All(), bool keep_dims = false);

// Mean(|x - Mean(x)|^2), which is real for complex input too.
Tensor Variance(Operand input, const Axes& axes = Axes::All(), bool keep_dims = false);

// Whether all, or any, of a bool tensor's elements are true. Over nothing, only All is true.
Tensor All(Operand input, const Axes& axes = Axes::All(), bool keep_dims = false);
Tensor Any(Operand input, const Axes& axes = Axes::All(), bool keep_dims = false);

// The position of the first maximum or minimum along `axis`, which must not be empty. NaN is both.
Tensor ArgMax(Operand input, int64_t axis, DType output_type = DType::kInt64);
Tensor ArgMin(Operand input, int64_t axis, DType output_type = DType::kInt64);

namespace internal {

// Undoes broadcasting by summing. `shape` must broadcast to that of `x`.
Tensor SumToShape(Tensor x, const Shape& shape);

}  // namespace internal
}  // namespace backtape

#endif  // BACKTAPE_C_OPS_REDUCTION_OPS_H_
