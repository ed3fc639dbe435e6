// What the op table cannot say about norms, operators on bits and the typed functions that build,
// repeat and index tensors.

#include <backtape/backtape.h>
#include <backtape/gradient_matchers.h>

#include <cmath>
#include <complex>
#include <cstdint>
#include <limits>

#include "c/testing/tensor_matchers.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace backtape {
namespace {

TEST(ArrayFunctions, TakePlainNumbers) {
  EXPECT_THAT(Eye(2), HasValues({1, 0, 0, 1}));
  EXPECT_EQ(Eye(2, DType::kBFloat16).dtype(), DType::kBFloat16);
  EXPECT_EQ(Eye(2, 3, DType::kInt32, {4}).shape(), (Shape{4, 2, 3}));
  EXPECT_THAT(LinSpace(0, 1, 6), HasValues({0, 0.2, 0.4, 0.6, 0.8, 1}));
  const Tensor x = Constant({1.0, 2.0, 3.0});
  const Tensor at = Constant({-1, 2});
  EXPECT_THAT(Roll(x, {1}, {0}), HasValues({3, 1, 2}));
  EXPECT_THAT(Repeat(x, 2, 0), HasValues({1, 1, 2, 2, 3, 3}));
  EXPECT_THAT(TakeAlongAxis(x, at), HasValues({3, 3}));
  EXPECT_THAT(PutAlongAxis(x, at, 7), HasValues({1, 2, 7}));
  EXPECT_THAT(AddAlongAxis(x, at, 7), HasValues({1, 2, 17}));
  EXPECT_THAT(GatherNd(x, Where(x > 1)), HasValues({2, 3}));
}

TEST(ArrayFunctions, HaveOperatorsOnBits) {
  const Tensor x = Constant({12, -8});
  EXPECT_THAT(x & 10, HasValues({8, 8}));
  EXPECT_THAT(x | 10, HasValues({14, -6}));
  EXPECT_THAT(10 ^ x, HasValues({6, -14}));
  EXPECT_THAT(~x, HasValues({-13, 7}));
  EXPECT_THAT(x << 2, HasValues({48, -32}));
  EXPECT_THAT(x >> 2, HasValues({3, -2}));
  EXPECT_THAT(Cast(~(x > 0) & (x != 0), DType::kInt32), HasValues({0, 1}));
}

TEST(Norms, HaveEachOrder) {
  const double infinity = std::numeric_limits<double>::infinity();
  const Tensor x = Constant({3.0, -4.0, 0.0, 1.0}, {2, 2});
  EXPECT_THAT(VectorNorm(x), HasValues({std::sqrt(26)}));
  EXPECT_THAT(VectorNorm(x, 3, -1), HasValues({std::cbrt(91), 1}));
  EXPECT_THAT(VectorNorm(x, -1, -1), HasValues({12.0 / 7, 0}));
  EXPECT_THAT(VectorNorm(x, 0, 0), HasValues({1, 2}));
  EXPECT_THAT(VectorNorm(x, -infinity, 0), HasValues({0, 1}));
  EXPECT_THAT(VectorNorm(Constant(std::complex(3.0, 4.0)), 1.5), HasValues({5}));
  EXPECT_THAT(MatrixNorm(x, 1), HasValues({5}));
  EXPECT_THAT(MatrixNorm(x, infinity), HasValues({7}));
  EXPECT_THAT(MatrixNorm(x, -1, 1, 0), HasValues({1}));
}

TEST(Norms, AreTwiceDifferentiable) {
  const Tensor x = Constant({0.5, -2.0, 1.5, 0.7, 1.1, -0.9}, {2, 3});
  for (const double order : {0.5, 1.0, 2.0, 3.5, -2.0}) {
    const auto norm = [order](absl::Span<const Tensor> in) { return VectorNorm(in[0], order, 1); };
    EXPECT_THAT(norm, HasCorrectGradientsAt({x}, {.order = 2})) << order;
  }
}

TEST(Norms, RefuseWhatTheyLack) {
  const Tensor x = Eye(2);
  EXPECT_THAT(VectorNorm(Constant({1, 2})).status(), IsInvalid("VectorNorm: `input` is int32"));
  EXPECT_THAT(VectorNorm(x, std::nan("")).status(), IsInvalid("the order is NaN"));
  EXPECT_THAT(VectorNorm(x, 3, 2).status(), IsInvalid("`axis` 2 is out of range"));
  EXPECT_THAT(MatrixNorm(x, 3).status(), IsInvalid("the order is 3"));
  EXPECT_THAT(MatrixNorm(x, 1, 0, -2).status(), IsInvalid("two different axes"));
  EXPECT_THAT(MatrixNorm(x, 2).status(), FailsWith(absl::StatusCode::kUnimplemented, "singular"));
  EXPECT_THAT(MatrixNorm(Reshape(x, {3}), 1).status(), IsInvalid("Reshape"));
}

}  // namespace
}  // namespace backtape
