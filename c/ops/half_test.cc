// The storage dtypes, float16 and bfloat16.

#include <cmath>
#include <complex>
#include <cstdint>
#include <limits>
#include <numeric>
#include <vector>

#include "c/backtape.h"
#include "c/testing/tensor_matchers.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace backtape {
namespace {

using Bits = std::vector<uint16_t>;

Tensor FromBits(DType dtype, const Bits& bits) {
  return Tensor::FromBytes(dtype, {std::ssize(bits)}, bits.data(), 2 * bits.size());
}

Bits BitsOf(const Tensor& tensor) {
  EXPECT_OK(tensor.status());
  Bits bits(tensor.num_elements());
  if (tensor.ok()) {
    EXPECT_OK(tensor.handle()->CopyToHost(bits.data()));
  }
  return bits;
}

class Storage : public testing::TestWithParam<DType> {
 protected:
  // The value by IEEE 754's definition. Infinity's bits give the power of two that it stands for.
  double Magnitude(int bits) const {
    const int field = bits >> fraction_bits_;
    const int fraction = bits & ((1 << fraction_bits_) - 1);
    return std::ldexp(field == 0 ? 2 * fraction : fraction + (1 << fraction_bits_),
                      field - bias_ - fraction_bits_);
  }

  const DType dtype_ = GetParam();
  const int fraction_bits_ = dtype_ == DType::kFloat16 ? 10 : 7;
  const int bias_ = dtype_ == DType::kFloat16 ? 15 : 127;
  const uint16_t infinity_ = dtype_ == DType::kFloat16 ? 0x7C00 : 0x7F80;
};

INSTANTIATE_TEST_SUITE_P(, Storage, testing::Values(DType::kFloat16, DType::kBFloat16),
                         testing::PrintToStringParamName());

TEST_P(Storage, EveryValueWidensExactly) {
  Bits all(1 << 16);
  std::iota(all.begin(), all.end(), 0);
  const auto wide = Cast(FromBits(dtype_, all), DType::kFloat64).ToVector<double>();
  ASSERT_OK(wide.status());
  for (const int bits : all) {
    const int magnitude = bits & 0x7FFF;
    const double value = (*wide)[bits];
    if (magnitude > infinity_) {
      ASSERT_TRUE(std::isnan(value)) << bits;
    } else {
      ASSERT_EQ(std::abs(value), magnitude == infinity_ ? INFINITY : Magnitude(magnitude)) << bits;
      ASSERT_EQ(std::signbit(value), bits != magnitude) << bits;
    }
  }
}

TEST_P(Storage, RoundsOnceToNearestEvenAroundEveryTie) {
  const auto check = [&]<typename T>(T sign) {
    std::vector<T> values;
    Bits expected;
    for (int low = 0; low < infinity_; ++low) {
      const auto tie = static_cast<T>(sign * (Magnitude(low) + Magnitude(low + 1)) / 2);
      values.insert(values.end(), {static_cast<T>(sign * Magnitude(low)), std::nextafter(tie, T{0}),
                                   tie, std::nextafter(tie, sign * INFINITY)});
      for (const int bits : {low, low, low + low % 2, low + 1}) {
        expected.push_back(sign < 0 ? bits | 0x8000 : bits);
      }
    }
    EXPECT_TRUE(BitsOf(Cast(Constant(values), dtype_)) == expected) << sizeof(T) << " " << sign;
  };
  check(1.0F);
  check(-1.0F);
  check(1.0);
  check(-1.0);
}

TEST_P(Storage, KeepsNanAndOverflowsToInfinity) {
  EXPECT_THAT(BitsOf(Cast(Constant<double>({1e300, -INFINITY, 1e-300, -5e-324}), dtype_)),
              testing::ElementsAre(infinity_, infinity_ | 0x8000, 0, 0x8000));
  // Its payload lies wholly in the bits that are dropped.
  const uint32_t nan = 0x7F800001;
  EXPECT_GT(BitsOf(Cast(Tensor::FromBytes(DType::kFloat32, {1}, &nan, 4), dtype_))[0], infinity_);
  EXPECT_GT(BitsOf(Cast(Constant<double>({NAN}), dtype_))[0], infinity_);
}

TEST(BFloat16, RoundsLargeIntegersOnce) {
  constexpr int64_t kTie = (int64_t{1} << 60) + (int64_t{1} << 52);
  const Tensor x = Constant<int64_t>(
      {kTie, kTie + 1, -kTie - 1, -kTie + 1, std::numeric_limits<int64_t>::min()});
  EXPECT_THAT(Cast(Cast(x, DType::kBFloat16), DType::kFloat64),
              HasValues({0x1p60, 0x1.02p60, -0x1.02p60, -0x1p60, -0x1p63}, 0));
}

TEST_P(Storage, CastsToAndFromEveryDType) {
  for (int i = 1; i < internal::kNumDTypes; ++i) {
    const auto other = static_cast<DType>(i);
    const Tensor half = Cast(Cast(Constant({0.0, 1.0, 96.0}), other), dtype_);
    EXPECT_THAT(Cast(Cast(half, other), DType::kFloat64),
                HasValues({0, 1, other == DType::kBool ? 1.0 : 96.0}))
        << other;
  }
  EXPECT_THAT(Cast(Cast(Constant({-2.5, 512.0}), dtype_), DType::kUInt8), HasValues({0, 255}));
  EXPECT_EQ(Cast(Zeros({0, 3}), dtype_).shape(), Shape({0, 3}));
}

TEST_P(Storage, MovesAndPrints) {
  const Variable variable(Zeros({2, 3}, dtype_));
  EXPECT_FALSE(variable.trainable());
  ASSERT_OK(variable.Assign(0.25));
  EXPECT_THAT(Cast(variable, DType::kFloat32), HasValues(std::vector(6, 0.25)));
  ASSERT_OK(variable.Assign(Reshape(Cast(Constant<float>({1, 2, 3, 4, 5, 6.5}), dtype_), {2, 3})));
  const Tensor moved = CopyToDevice(Transpose(variable, {1, 0}), CpuDevice());
  EXPECT_EQ(Reshape(moved, {6}).ToString(),
            std::string(DTypeName(dtype_)) + "[6] [1, 4, 2, 5, 3, 6.5]");
  EXPECT_THAT(Add(moved, moved).status(), IsInvalid("float16"));
}

TEST_P(Storage, ATapeRefusesToLoseAGradient) {
  const Variable w(Constant({1.5F}));
  GradientTape tape;
  EXPECT_THAT(Cast(w, dtype_).status(), IsInvalid("StopGradient"));
  const Tensor rounded = Cast(Cast(StopGradient(w), dtype_), DType::kFloat32);
  const auto gradients = tape.Gradient(Sum(rounded * w), {w});
  ASSERT_OK(gradients.status());
  EXPECT_THAT((*gradients)[0], HasValues({1.5}));
}

}  // namespace
}  // namespace backtape
