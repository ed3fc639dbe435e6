#include <backtape/backtape.h>

#include <cmath>
#include <complex>
#include <limits>

#include "c/testing/tensor_matchers.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace backtape {
namespace {

TEST(Clipping, ScalesGradientsOfAnyDTypeTogether) {
  const auto clipped = ClipByGlobalNorm(
      {Constant({2.0F, -4.0F}), Tensor(), Zeros({0, 2}), Constant(std::complex<double>(0, 4))}, 3);
  ASSERT_OK(clipped.status());
  EXPECT_THAT(clipped->norm, HasValues({6}, 1e-7));
  EXPECT_THAT(clipped->gradients[0], HasValues({1, -2}, 1e-7));
  EXPECT_TRUE(clipped->gradients[1].is_null());
  EXPECT_THAT(Imag(clipped->gradients[3]), HasValues({2}, 1e-7));
}

TEST(Clipping, LeavesSmallGradientsExactlyAsTheyAre) {
  for (const double max_norm : {0.7, std::numeric_limits<double>::infinity()}) {
    const auto clipped = ClipByGlobalNorm({Constant({0.3, 0.4})}, max_norm);
    ASSERT_OK(clipped.status());
    EXPECT_THAT(clipped->gradients[0], HasValues({0.3, 0.4}, 0));
    EXPECT_THAT(clipped->norm, HasValues({0.5}));
  }
  EXPECT_THAT(ClipByGlobalNorm({Zeros({2})}, 1)->gradients[0], HasValues({0, 0}));
  EXPECT_THAT(ClipByGlobalNorm({}, 1)->norm, HasValues({0}));
}

TEST(Clipping, NeitherOverflowsNorUnderflows) {
  EXPECT_THAT(ClipByGlobalNorm({Constant({3e37F}), Constant({4e37F})}, 5)->gradients[1],
              HasValues({4}, 1e-6));
  EXPECT_THAT(ClipByGlobalNorm({Constant({3e300, 4e300})}, 5)->gradients[0], HasValues({3, 4}));
  EXPECT_THAT(ClipByGlobalNorm({Constant(3e-300), Constant(4e-300)}, 1)->norm * 1e300,
              HasValues({5}));
}

TEST(Clipping, CountsTiedWeightsOnceButEqualGradientsTwice) {
  const Variable a(Constant(0.0)), b(Constant(0.0));
  const Tensor gradient = Constant(3.0);
  EXPECT_THAT(ClipByGlobalNorm({gradient, gradient}, 1, {a, a})->norm, HasValues({3}));
  EXPECT_THAT(ClipByGlobalNorm({gradient, gradient}, 1, {a, b})->norm, HasValues({std::sqrt(18)}));

  Sgd sgd({a, b, a}, {.learning_rate = 10, .max_gradient_norm = 1});
  ASSERT_OK(sgd.Step({gradient, Constant(4.0), gradient}));
  EXPECT_THAT(Pack({a, b}), HasValues({-6, -8}));
}

TEST(Clipping, RefusesBadArguments) {
  const Variable w(Ones({}));
  EXPECT_THAT(ClipByGlobalNorm({w}, std::nan("")).status(), IsInvalid("`max_norm` is nan"));
  EXPECT_THAT(ClipByGlobalNorm({w}, 1, {w, w}).status(), IsInvalid("2 variables, but 1"));
  EXPECT_THAT(ClipByGlobalNorm({w, Constant(1)}, 1).status(), IsInvalid("`gradients[1]` is int32"));
  EXPECT_THAT(ClipByGlobalNorm({MatMul(w, w)}, 1).status(), IsInvalid("MatMul"));
  EXPECT_THAT(Sgd({w}, {.max_gradient_norm = 0}).Step({Ones({})}), IsInvalid("must be positive"));
}

TEST(Clipping, ClipsFloat32GradientsWhoseNormOverflowsIt) {
  const Tensor huge = Constant({2.4e38F, -3.2e38F});
  const auto clipped = ClipByGlobalNorm({huge}, 5e-9);
  ASSERT_OK(clipped.status());
  EXPECT_THAT(clipped->norm * 1e-38, HasValues({4}, 1e-6));
  EXPECT_THAT(clipped->gradients[0] * 1e9, HasValues({3, -4}, 1e-6));
  const TracedFunction traced(
      [](absl::Span<const Tensor> x) { return ClipByGlobalNorm({x[0]}, 5).value().gradients[0]; });
  EXPECT_THAT(traced({huge}).value()[0], HasValues({3, -4}, 1e-6));
  EXPECT_THAT(traced({Constant({6.0F, 8.0F})}).value()[0], HasValues({3, 4}, 1e-6));
}

}  // namespace
}  // namespace backtape
