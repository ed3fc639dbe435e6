#include <cmath>
#include <cstdint>
#include <vector>

#include "c/backtape.h"
#include "c/testing/gradient_matchers.h"
#include "c/testing/tensor_matchers.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace backtape {
namespace {

using Inputs = absl::Span<const Tensor>;
using Values = std::vector<double>;

// Irregular values between -1 and 1.
Tensor Irregular(const Shape& shape, double phase = 0) {
  Values values(internal::NumElements(shape));
  double count = 0;
  for (double& value : values) {
    ++count;
    value = std::sin(count * count * count + phase);
  }
  return Constant(values, shape);
}

Values ValuesOf(const Tensor& tensor) { return tensor.ToVector<double>().value_or(Values{NAN}); }

// The gradient of det(a), differentiated along each direction by a tape of its own.
Tensor DeterminantDerivative(const Tensor& a, Inputs directions = {}) {
  GradientTape tape;
  tape.Watch(a);
  const Tensor target = directions.empty()
                            ? MatrixDeterminant(a)
                            : DeterminantDerivative(a, directions.subspan(1)) * directions[0];
  const absl::StatusOr<std::vector<Tensor>> gradients = tape.Gradient(target, a);
  return gradients.ok() ? gradients->front() : Tensor(gradients.status());
}

// For 3 by 3 matrices: row i is the cross product of row i + 1 of `a` and row i + 2 of `b`.
Tensor CrossedRows(const Tensor& a, const Tensor& b) {
  const Values x = ValuesOf(a);
  const Values y = ValuesOf(b);
  const auto at = [](const Values& m, int i, int j) { return m[i % 3 * 3 + j % 3]; };
  Values result;
  for (int i = 0; i < 3; ++i) {
    for (int j = 0; j < 3; ++j) {
      result.push_back(at(x, i + 1, j + 1) * at(y, i + 2, j + 2) -
                       at(x, i + 1, j + 2) * at(y, i + 2, j + 1));
    }
  }
  return Constant(result, {3, 3});
}

// Of ranks 2, 2 but for rounding, 1 and 0.
std::vector<Tensor> SingularMatrices() {
  return {Constant<double>({1, 2, 3, 2, 4, 6, 1, 0, -1}, {3, 3}),
          Constant<double>({0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9}, {3, 3}),
          Constant<double>({1, -2, 3, 2, -4, 6, 0, 0, 0}, {3, 3}), Zeros({3, 3}, DType::kFloat64)};
}

TEST(BatchMatMulV2, AllFourAdjointSettings) {
  const Tensor x = Constant<double>({1, 2, 3, 4, 0, 1, 0, 0}, {2, 2, 2});
  const Tensor y = Constant<double>({5, 6, 7, 8}, {2, 2});
  EXPECT_THAT(BatchMatMulV2(x, y, false, false), HasValues({19, 22, 43, 50, 7, 8, 0, 0}));
  EXPECT_THAT(BatchMatMulV2(x, y, false, true), HasValues({17, 23, 39, 53, 6, 8, 0, 0}));
  EXPECT_THAT(BatchMatMulV2(x, y, true, false), HasValues({26, 30, 38, 44, 0, 0, 5, 6}));
  EXPECT_THAT(BatchMatMulV2(x, y, true, true), HasValues({23, 31, 34, 46, 0, 0, 5, 7}));
  for (bool adj_x : {false, true}) {
    for (bool adj_y : {false, true}) {
      const auto f = [=](Inputs in) { return BatchMatMulV2(in[0], in[1], adj_x, adj_y); };
      EXPECT_THAT(f, HasCorrectGradientsAt({Irregular(adj_x ? Shape{2, 3, 2} : Shape{2, 2, 3}),
                                            Irregular(adj_y ? Shape{2, 4, 3} : Shape{2, 3, 4})},
                                           {.order = 2}));
    }
  }
}

TEST(Einsum, ImplicitOutputAndSpaces) {
  const Tensor a = Constant<double>({1, 2, 3, 4}, {2, 2});
  EXPECT_THAT(Einsum("ii", {a}), HasValues({5}));
  EXPECT_THAT(Einsum("aB", {a}), HasValues({1, 3, 2, 4}));
  EXPECT_THAT(Einsum("i...", {a}), HasValues({1, 3, 2, 4}));
  EXPECT_THAT(Einsum(" kj , j i ", {a, a}), HasValues({7, 15, 10, 22}));
}

TEST(Einsum, ManyInputs) {
  const std::vector<Tensor> in = {Irregular({2, 1, 2, 3}), Irregular({3, 3, 2}), Irregular({2, 2})};
  const auto f = [](Inputs x) { return Einsum("...ij,...jk,kl->...il", x); };
  EXPECT_THAT(f(in), HasValues(ValuesOf(BatchMatMulV2(BatchMatMulV2(in[0], in[1]), in[2]))));
  EXPECT_THAT(f, HasCorrectGradientsAt(in));
  EXPECT_THAT(
      Einsum("i,i,i", in).status(),
      IsInvalid("Einsum: `equation` \"i,i,i\": `inputs[0]` (shape [2, 1, 2, 3]) must have"));
  EXPECT_THAT(Einsum("", {}).status(), IsInvalid("Einsum"));
}

TEST(MatrixDeterminant, SingleAndBatched) {
  EXPECT_THAT(MatrixDeterminant(Constant<double>({1, 2, 3, 4}, {2, 2})), HasValues({-2}));
  EXPECT_THAT(MatrixDeterminant(Constant<double>({1, 2, 3, 4, 2, 0, 0, 3}, {2, 2, 2})),
              HasValues({-2, 6}));
  const auto f = [](Inputs in) { return MatrixDeterminant(in[0]); };
  EXPECT_THAT(f, HasCorrectGradientsAt({Irregular({5, 5})}, {.order = 2}));
  EXPECT_THAT(f, HasCorrectGradientsAt({Irregular({2, 2, 3, 3})}, {.order = 2}));
}

TEST(MatrixDeterminant, FirstDerivativeAtSingularMatrices) {
  for (const Tensor& a : SingularMatrices()) {
    EXPECT_THAT(DeterminantDerivative(a), HasValues(ValuesOf(CrossedRows(a, a)), 1e-14)) << a;
  }
}

TEST(MatrixDeterminant, SecondDerivativeAtSingularMatrices) {
  const Tensor e = Irregular({3, 3});
  for (const Tensor& a : SingularMatrices()) {
    EXPECT_THAT(DeterminantDerivative(a, {e}),
                HasValues(ValuesOf(CrossedRows(a, e) + CrossedRows(e, a)), 1e-14))
        << a;
  }
}

TEST(MatrixDeterminant, HigherDerivativesAtSingularMatrices) {
  const Tensor e = Irregular({3, 3});
  const Tensor f = Irregular({3, 3}, 1);
  for (const Tensor& a : SingularMatrices()) {
    EXPECT_THAT(DeterminantDerivative(a, {e, f}),
                HasValues(ValuesOf(CrossedRows(e, f) + CrossedRows(f, e)), 1e-14))
        << a;
    EXPECT_THAT(DeterminantDerivative(a, {e, f, e}), HasValues(Values(9, 0), 0));
  }
}

TEST(MatrixDeterminant, LargerRealAndComplexMatricesOfLowRank) {
  for (int64_t rank : {3, 4}) {
    // At rank 3 the first derivative is 0, which leaves the checker no scale, so it starts there.
    const auto f = [rank](Inputs in) {
      return rank == 3 ? DeterminantDerivative(in[0]) : MatrixDeterminant(in[0]);
    };
    const Tensor left = Irregular({5, rank});
    const Tensor right = Irregular({rank, 5}, 1);
    EXPECT_THAT(f, HasCorrectGradientsAt({MatMul(left, right)}, {.order = 2}));
    const Tensor z = MatMul(Complex(left, Square(left)), Complex(right, Square(right)));
    EXPECT_THAT(f, HasCorrectGradientsAt({z}, {.order = 2}));
  }
  const Tensor rank3 = MatMul(Irregular({5, 3}), Irregular({3, 5}, 1));
  EXPECT_THAT(DeterminantDerivative(rank3), HasValues(Values(25, 0), 1e-14));
}

TEST(MatrixDeterminant, NothingOverflowsOnTheWay) {
  const Tensor diagonal = MatrixDiag(Constant({1e200, 1e200, 1e-200, 1e-200}));
  EXPECT_THAT(MatrixDeterminant(diagonal), HasValues({1}));
  EXPECT_THAT(MatrixDiagPart(DeterminantDerivative(diagonal) * diagonal), HasValues({1, 1, 1, 1}));
  EXPECT_THAT(MatrixDeterminant(Constant({1e308, 1e308, -1e-308, 1e-308}, {2, 2})), HasValues({2}));
  EXPECT_THAT(MatrixDeterminant(Constant({1e308, 1e-308, -1e308, 1e-308}, {2, 2})), HasValues({2}));
  const LogDeterminantResult huge =
      LogMatrixDeterminant(MatrixDiag(Constant({1e300, -1e300, 1e300})));
  EXPECT_THAT(huge.sign, HasValues({-1}));
  EXPECT_THAT(huge.log_abs_determinant, HasValues({900 * std::log(10.0)}));
}

TEST(MatrixInverse, SingleAndBatched) {
  EXPECT_THAT(MatrixInverse(Constant<double>({1, 2, 3, 4}, {2, 2})), HasValues({-2, 1, 1.5, -0.5}));
  EXPECT_THAT(MatrixInverse(Constant<double>({1, 2, 3, 4, 0, 2, 4, 0}, {2, 2, 2}), true),
              HasValues({-2, 1.5, 1, -0.5, 0, 0.5, 0.25, 0}));
  const auto f = [](Inputs in) { return MatrixInverse(in[0]); };
  EXPECT_THAT(f, HasCorrectGradientsAt({Irregular({4, 4})}, {.order = 2}));
  EXPECT_THAT(f, HasCorrectGradientsAt({Irregular({2, 3, 3})}, {.order = 2}));
}

TEST(Factorizations, LargeMatricesLeaveSmallResiduals) {
  constexpr int64_t kSize = 301;
  const Tensor a = Irregular({kSize, kSize});
  const Tensor b = Irregular({kSize, 5});
  const Tensor identity = MatrixDiag(Ones({kSize}, DType::kFloat64));
  const auto greatest_square = [](const Tensor& x) { return ValuesOf(Max(Square(x)))[0]; };
  EXPECT_LT(greatest_square(MatMul(a, MatrixSolve(a, b)) - b), 1e-20);
  EXPECT_LT(greatest_square(MatMul(a, MatrixInverse(a)) - identity), 1e-20);
  const Tensor positive = MatMul(a, a, true) + identity;
  const Tensor l = Cholesky(positive);
  EXPECT_LT(greatest_square(MatMul(l, l, false, true) - positive), 1e-22);
  const Tensor scaled = a / 8;
  const Tensor cofactors = DeterminantDerivative(scaled) / MatrixDeterminant(scaled);
  EXPECT_LT(greatest_square(MatMul(scaled, cofactors, false, true) - identity), 1e-20);
}

}  // namespace
}  // namespace backtape
