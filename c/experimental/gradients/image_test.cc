// What the op table cannot say about the image ops, and the functions that build transforms.

#include <backtape/backtape.h>

#include <cmath>
#include <cstdint>
#include <limits>
#include <numbers>
#include <string>
#include <tuple>
#include <vector>

#include "c/testing/gradient_matchers.h"
#include "c/testing/tensor_matchers.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace backtape {
namespace {

using Inputs = absl::Span<const Tensor>;
using Values = std::vector<double>;

constexpr Interpolation kBilinear = Interpolation::kBilinear;
constexpr FillMode kFillModes[] = {FillMode::kConstant, FillMode::kNearest, FillMode::kReflect,
                                   FillMode::kWrap};

Values ValuesOf(const Tensor& x) { return Cast(x, DType::kFloat64).ToVector<double>().value(); }

double Dot(const Tensor& x, const Tensor& y) {
  return Sum(Cast(x, DType::kFloat64) * Cast(y, DType::kFloat64)).Item<double>().value();
}

struct Warped {
  Tensor forward, adjoint;
};

// `g` has the shape of the output.
Warped Warp(const Tensor& x, const Tensor& transforms, const Tensor& g, Interpolation interpolation,
            FillMode mode) {
  GradientTape tape;
  tape.Watch(x);
  const Tensor y =
      ImageProjectiveTransformV3(x, transforms, {g.size(1), g.size(2)}, 0, interpolation, mode);
  return {y, tape.Gradient(y, {x}, {.output_gradients = {g}}).value()[0]};
}

struct Motion {
  std::string name;
  Values transform;
};

std::vector<Motion> Motions() {
  return {{"whole shift", {1, 0, 2, 0, 1, -1, 0, 0}},
          {"half shift", {1, 0, -0.5, 0, 1, 0.5, 0, 0}},
          {"fractional shift", {1, 0, -1.3, 0, 1, -0.4, 0, 0}},
          {"upscaling", {0.37, 0, -0.2, 0, 0.45, -0.3, 0, 0}},
          {"downscaling", {2.6, 0, -2.7, 0, 1.9, -1.6, 0, 0}},
          {"rotation", {0.8, -0.6, 0.3, 0.6, 0.8, -1.3, 0, 0}},
          {"shear", {1, 0.7, -1.6, -0.2, 1, 0.1, 0, 0}},
          {"perspective", {0.9, 0.2, -0.3, -0.1, 1.2, 0.2, 0.07, -0.05}},
          {"perspective with a horizon", {1, 0.1, 0.2, 0.2, 1, -0.3, -0.25, 0}}};
}

class AdjointTest : public testing::TestWithParam<std::tuple<DType, FillMode, Interpolation>> {};

TEST_P(AdjointTest, InnerProductsAgree) {
  const auto [dtype, mode, interpolation] = GetParam();
  const double tolerance = dtype == DType::kFloat32 ? 1e-6 : 1e-12;
  ASSERT_OK(SetSeed(1));
  for (const Motion& motion : Motions()) {
    const Tensor shared = Constant(motion.transform, {1, 8});
    const Tensor per_image = shared * Constant({1.0, 0.75, 1.5}, {3, 1});
    for (const Shape& shape : {Shape{3, 9, 11, 3}, {3, 1, 7, 2}, {3, 6, 1, 1}, {3, 1, 1, 5}}) {
      for (const Tensor& transforms : {shared, per_image}) {
        SCOPED_TRACE(motion.name + " of " + shape.ToString() + " by " + transforms.ToString());
        const Tensor x = RandomNormal(shape, dtype);
        const Tensor g = RandomNormal({3, 8, 19, shape[3]}, dtype);
        const auto [y, adjoint] = Warp(x, Cast(transforms, dtype), g, interpolation, mode);
        const double scale = std::sqrt(Dot(y, y) * Dot(g, g));
        // Only a shift can miss the images altogether.
        if (shape[1] > 1 && shape[2] > 1) {
          ASSERT_GT(scale, 0);
        }
        EXPECT_NEAR(Dot(y, g), Dot(x, adjoint), tolerance * scale);
      }
    }
  }
}

INSTANTIATE_TEST_SUITE_P(All, AdjointTest,
                         testing::Combine(testing::Values(DType::kFloat32, DType::kFloat64),
                                          testing::ValuesIn(kFillModes),
                                          testing::Values(Interpolation::kNearest, kBilinear)));

// Shifting left reads the last pixel twice and the first never. Resampling the gradient with the
// inverse shift would give the pixels 1, 1 and 5, and so 3 + 2 + 25.
TEST(ImageTransformTest, ClampedTapsAddUpSoTheDerivativeIs17Not30) {
  const Tensor t = Constant(-50.0F);
  GradientTape tape;
  tape.Watch(t);
  const Tensor image = Reshape(Pack({3 * t, 2 * t - 1, 5 * t - 4}), {1, 1, 3, 1});
  const Tensor shifted =
      ImageProjectiveTransformV3(image, ShiftTransforms(Constant({-1.0F, 0.0F})), {1, 3}, 0,
                                 Interpolation::kNearest, FillMode::kNearest);
  EXPECT_THAT(shifted, HasValues({-101, -254, -254}));
  const Tensor loss = Sum(shifted * Constant({1.0F, 5.0F, -2.0F}, {1, 1, 3, 1}));
  EXPECT_THAT(tape.Gradient(loss, {t}).value()[0], HasValues({17}));
}

// Multiples of 0.1 and 0.3 land within a rounding of halves, where a fused product would tip over.
TEST(ImageTransformTest, EveryBuildReadsTheSamePixelsAndScattersTheSameBits) {
  const auto results = [] {
    const Tensor x = Reshape(Range(0.0F, 2400.0F), {1, 40, 60, 1});
    const Tensor g = Reshape(1 / Range(1.0F, 24001.0F), {1, 120, 200, 1});
    const Tensor t = Constant({0.1F, 0.3F, -3.7F, -0.3F, 0.1F, 20.1F, 0.0F, 0.0F}, {1, 8});
    std::vector<Values> all;
    for (const FillMode mode : kFillModes) {
      all.push_back(ValuesOf(Warp(x, t, g, Interpolation::kNearest, mode).forward));
      all.push_back(ValuesOf(Warp(x, t, g, kBilinear, mode).adjoint));
    }
    return all;
  };
  const std::vector<Values> expected = results();
  for (const InstructionSet instruction_set : AvailableInstructionSets()) {
    const auto runtime = Runtime::Create({.instruction_set = instruction_set}).value();
    ASSERT_OK(runtime->SetNumThreads(3));
    const ContextScope scope(runtime->context());
    const DeviceScope on_cpu(CpuDevice());
    EXPECT_TRUE(results() == expected) << InstructionSetName(instruction_set);
  }
}

TEST(ImageTransformTest, AtomicsGiveTheSameSumsUpToRounding) {
  const Tensor x = RandomNormal({2, 5, 6, 3}, DType::kFloat64);
  const Tensor g = RandomNormal({2, 7, 9, 3}, DType::kFloat64);
  const auto adjoint = [&] {
    return Warp(x, RotationTransforms(0.4, 5, 6), g, kBilinear, FillMode::kReflect).adjoint;
  };
  const Values expected = ValuesOf(adjoint());
  const auto runtime = Runtime::Create().value();
  runtime->SetGpuOptions({.allow_atomics = true});
  const ContextScope scope(runtime->context());
  EXPECT_THAT(adjoint(), HasValues(expected));
}

TEST(ImageTransformTest, PixelsOfWeightZeroAreNotRead) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  const Tensor image = Constant({1.0, kInfinity, 3.0, 4.0}, {1, 2, 2, 1});
  const Tensor same = ImageProjectiveTransformV3(image, RotationTransforms(0.0, 2, 2), {2, 2},
                                                 std::nan(""), kBilinear);
  EXPECT_EQ(ValuesOf(same), ValuesOf(image));
}

// The second-order check of a gradient reaches the third derivatives, the mixed ones too.
TEST(ImageTransformTest, ThirdDerivativesAreRight) {
  const Tensor images = Constant({0.3, -1.2, 0.8, 2.1, -0.6, 1.4}, {1, 2, 3, 1});
  const Tensor transforms = Constant({1.23, 0.31, -0.42, -0.37, 0.83, 0.21, 0.11, -0.07}, {1, 8});
  for (const FillMode mode : kFillModes) {
    const auto gradients = [&](Inputs x) {
      GradientTape tape;
      tape.Watch(x);
      const Tensor y = ImageProjectiveTransformV3(x[0], x[1], {2, 4}, x[2], kBilinear, mode);
      return tape.Gradient(Sin(y), x).value();
    };
    EXPECT_THAT(gradients,
                HasCorrectGradientsAt({images, transforms, Constant(0.7)}, {.order = 2}));
  }
}

TEST(ImageTransformTest, RefusesAValueThatIsNoMode) {
  const Tensor y = ImageProjectiveTransformV2(Ones({1, 1, 1, 1}), Ones({1, 8}), {1, 1}, kBilinear,
                                              static_cast<FillMode>(4));  // NOLINT(*EnumCast*)
  EXPECT_THAT(y.status(), IsInvalid("`fill_mode`"));
}

Tensor Moved(const Tensor& transforms) {
  const Tensor image = Reshape(Range(1.0, 10.0), {1, 3, 3, 1});
  return ImageProjectiveTransformV2(image, transforms, {3, 3}, kBilinear);
}

TEST(TransformBuildersTest, MoveThePicture) {
  const Tensor turn = RotationTransforms(std::numbers::pi / 2, 3, 3);
  const Tensor shift = ShiftTransforms(Constant({1.0, 0.0}));
  EXPECT_THAT(Moved(turn), HasValues({3, 6, 9, 2, 5, 8, 1, 4, 7}));
  EXPECT_THAT(Moved(shift), HasValues({0, 1, 2, 0, 4, 5, 0, 7, 8}));
  EXPECT_THAT(Moved(ScalingTransforms(Constant({2.0, -1.0}), 3, 3)),
              HasValues({7.5, 8, 8.5, 4.5, 5, 5.5, 1.5, 2, 2.5}));
  EXPECT_THAT(Moved(ComposeTransforms(turn, shift)), HasValues({0, 3, 6, 0, 2, 5, 0, 1, 4}));
}

TEST(TransformBuildersTest, TakeBatches) {
  EXPECT_THAT(RotationTransforms(Constant({0.0, std::numbers::pi}), 3, 5),
              HasValues({1, 0, 0, 0, 1, 0, 0, 0, -1, 0, 4, 0, -1, 2, 0, 0}));
  const Tensor tilt = Constant({1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.5, 0.0});
  EXPECT_THAT(ComposeTransforms(tilt, ShiftTransforms(Constant({0.0, 1.0, -2.0, 0.0}, {2, 2}))),
              HasValues({1, 0, 0, 0, 1, -1, 0.5, 0, 0.5, 0, 1, 0, 0.5, 0, 0.25, 0}));
  EXPECT_EQ(ComposeTransforms(tilt, ShiftTransforms(Zeros({0, 2}, DType::kFloat64))).shape(),
            (Shape{0, 8}));
}

TEST(TransformBuildersTest, AreDifferentiable) {
  const Tensor images = Reshape(Sin(Range(0.0, 24.0)), {2, 3, 4, 1});
  const auto moved = [&](Inputs x) {
    const Tensor transforms =
        ComposeTransforms(ComposeTransforms(RotationTransforms(x[0], 3, 4), ShiftTransforms(x[1])),
                          ScalingTransforms(x[2], 3, 4));
    return ImageProjectiveTransformV2(images, transforms, {2, 3}, kBilinear);
  };
  EXPECT_THAT(moved, HasCorrectGradientsAt({Constant({0.3, -0.7}), Constant({0.23, -0.41}),
                                            Constant({1.3, 0.9, 0.8, 1.1}, {2, 2})},
                                           {.order = 2}));
}

TEST(TransformBuildersTest, NameWhatIsWrong) {
  EXPECT_THAT(RotationTransforms(1, 3, 3).status(),
              IsInvalid("RotationTransforms: `angles` (int32[]) must be floating"));
  EXPECT_THAT(RotationTransforms(1.0, 0, 3).status(), IsInvalid("`height` is 0"));
  EXPECT_THAT(ShiftTransforms(Ones({3})).status(), IsInvalid("`shifts` (float32[3])"));
  EXPECT_THAT(ScalingTransforms(2.0, 3, 3).status(), IsInvalid("`factors` (float64[])"));
  EXPECT_THAT(ComposeTransforms(Ones({2, 8}), Ones({3, 8})).status(), IsInvalid("as many rows"));
  EXPECT_THAT(ComposeTransforms(Ones({8}), Ones({2}) + Ones({3})).status(),
              IsInvalid("do not broadcast"));
}

TEST(ResizeBicubicTest, HasTensorFlowsConventions) {
  const Tensor image = Constant({0.0, 0.0, 32.0, 0.0, 0.0}, {1, 1, 5, 1});
  EXPECT_THAT(ResizeBicubic(image, {1, 9}, {.align_corners = true}),
              HasValues({0, -3, 0, 19, 32, 19, 0, -3, 0}));
  EXPECT_THAT(ResizeBicubic(image, {1, 10}), HasValues({0, -3, 0, 19, 32, 19, 0, -3, 0, 0}));
  // The weights are 9/16, 9/16 and -1/16, over their sum.
  EXPECT_THAT(ResizeBicubic(Constant({0.0, 0.0, 17.0, 0.0}, {1, 1, 4, 1}), {1, 2},
                            {.half_pixel_centers = true}),
              HasValues({-1, 9}));
  EXPECT_THAT(ResizeBicubic(image, {1, 9}, {true, true}).status(), IsInvalid("cannot both be"));
}

TEST(GridSampleTest, SumsManyGradientsOfOnePixelWithoutDrift) {
  const Tensor image = Zeros({1, 1, 1, 1});
  GradientTape tape;
  tape.Watch(image);
  const Tensor y = GridSample(image, Zeros({1, 20'000, 2}));
  EXPECT_FLOAT_EQ(tape.Gradient(y * 0.1F, {image}).value()[0].Item<float>().value(), 2'000);
}

}  // namespace
}  // namespace backtape
