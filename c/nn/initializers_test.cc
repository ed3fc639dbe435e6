#include <backtape/backtape.h>

#include <cmath>

#include "c/testing/tensor_matchers.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace backtape {
namespace {

TEST(Initializers, HaveTheirVarianceAndTheirRange) {
  // The fan-in is 20 * 6, and the fan-out 100 * 6.
  const Shape shape = {100, 20, 2, 3};
  const struct {
    nn::Initializer uniform, normal;
    double variance;
  } kinds[] = {{nn::GlorotUniform, nn::GlorotNormal, 2.0 / 720},
               {nn::HeUniform, nn::HeNormal, 2.0 / 120},
               {nn::LeCunUniform, nn::LeCunNormal, 1.0 / 120},
               {nn::Uniform(3), nn::Normal(std::sqrt(3)), 3}};
  for (const auto& kind : kinds) {
    const Tensor uniform = kind.uniform(shape, DType::kFloat64, Generator(1));
    const Tensor normal = kind.normal(shape, DType::kFloat32, Generator(2));
    for (const Tensor& draw : {uniform, normal}) {
      EXPECT_THAT(Mean(draw) / std::sqrt(kind.variance), HasValues({0}, 0.04));
      EXPECT_THAT(Variance(draw) / kind.variance, HasValues({1}, 0.05));
    }
    EXPECT_THAT(Max(Square(uniform)) / (3 * kind.variance), HasValues({1}, 0.01));
    EXPECT_THAT(Max(Square(normal)) > 9 * kind.variance, HasValues({1}));
  }
}

TEST(Initializers, FollowTheirGenerator) {
  const auto draw = [](const Generator& generator) {
    return nn::HeNormal({2, 2}, DType::kFloat32, generator).ToVector<float>().value();
  };
  EXPECT_EQ(draw(Generator(5)), draw(Generator(5)));
  EXPECT_NE(draw(Generator(5)), draw(Generator(6)));
  ASSERT_OK(SetSeed(5));
  EXPECT_EQ(nn::HeNormal({2, 2}).ToVector<float>().value(), draw(Generator(5)));
}

TEST(Initializers, TakeEmptyShapesAndRefuseBadArguments) {
  EXPECT_OK(nn::HeUniform({3, 0}).status());
  EXPECT_THAT(nn::GlorotNormal({3}).status(), IsInvalid("GlorotNormal: `shape` is [3]"));
  EXPECT_THAT(nn::Normal(-1)({3}, DType::kFloat32, Generator()).status(), IsInvalid("is -1"));
}

}  // namespace
}  // namespace backtape
