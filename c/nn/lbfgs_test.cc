#include <backtape/backtape.h>

#include <cmath>
#include <cstddef>
#include <vector>

#include "c/testing/tensor_matchers.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace backtape {
namespace {

struct Rosenbrock {
  Variable x{Constant(-1.2)}, y{Constant(1.0)};

  Tensor operator()() const { return Square(1 - x) + 100 * Square(y - Square(x)); }
  std::vector<double> Position() const { return Pack({x, y}).ToVector<double>().value(); }
};

TEST(Lbfgs, FindsTheMinimumOfRosenbrocksFunction) {
  const Rosenbrock f;
  const auto result = Lbfgs({f.x, f.y}, {.max_iterations = 100}).Step(f);
  ASSERT_OK(result.status());
  EXPECT_TRUE(result->converged);
  EXPECT_LT(result->evaluations, 60);
  EXPECT_EQ(result->loss, f().Item<double>().value());
  EXPECT_THAT(Pack({f.x, f.y}), HasValues({1, 1}, 1e-6));
}

TEST(Lbfgs, SolvesLeastSquaresAsTheNormalEquationsDo) {
  const Generator generator(1);
  const Tensor a = generator.Normal({30, 4}, DType::kFloat64) * Constant({1.0, 10.0, 0.1, 3.0});
  const Tensor b = generator.Normal({30, 1}, DType::kFloat64);
  const Tensor exact = MatrixSolve(MatMul(a, a, true), MatMul(a, b, true));
  for (const DType dtype : {DType::kFloat64, DType::kFloat32}) {
    const Variable w(Zeros({4, 1}, dtype)), unused(Constant({5.0F})), empty(Zeros({0}));
    Lbfgs lbfgs({w, unused, w, empty}, {.max_iterations = 200, .gradient_tolerance = 1e-10});
    const auto result =
        lbfgs.Step([&] { return Sum(Square(MatMul(Cast(a, dtype), w) - Cast(b, dtype))); });
    ASSERT_OK(result.status());
    // Float32 is too coarse for the tolerance.
    EXPECT_EQ(result->converged, dtype == DType::kFloat64);
    EXPECT_EQ(result->stuck, dtype == DType::kFloat32);
    EXPECT_THAT(w.Read(), HasValues(exact.ToVector<double>().value(),
                                    dtype == DType::kFloat64 ? 1e-9 : 1e-3));
    EXPECT_THAT(unused.Read(), HasValues({5}, 0));
  }
}

TEST(Lbfgs, EachIterationMeetsTheStrongWolfeConditions) {
  const Rosenbrock f;
  const auto slope_along = [&](const std::vector<double>& at, const std::vector<double>& step) {
    const double bend = 200 * (at[1] - at[0] * at[0]);
    return (2 * (at[0] - 1) - 2 * at[0] * bend) * step[0] + bend * step[1];
  };
  Lbfgs lbfgs({f.x, f.y}, {.max_iterations = 1});
  for (int i = 0; i < 25; ++i) {
    const std::vector<double> from = f.Position();
    const double loss = f().Item<double>().value();
    const auto result = lbfgs.Step(f);
    ASSERT_OK(result.status());
    const std::vector<double> to = f.Position(), step = {to[0] - from[0], to[1] - from[1]};
    EXPECT_LE(result->loss, loss + 1e-4 * slope_along(from, step));
    EXPECT_LE(std::abs(slope_along(to, step)), -0.9 * slope_along(from, step));
  }
}

TEST(Lbfgs, BacksAwayFromNaNAndReachesDistantMinima) {
  const Variable x(Constant(0.5));
  ASSERT_OK(Lbfgs({x}).Step([&] { return 100 * x - Log(x); }).status());
  EXPECT_THAT(x.Read(), HasValues({0.01}, 1e-8));
  ASSERT_OK(Lbfgs({x}).Step([&] { return Square(x - 1e9); }).status());
  EXPECT_THAT(x.Read(), HasValues({1e9}));
}

TEST(Lbfgs, LengthensAFirstStepThatRoundingHides) {
  const auto check = [](const Tensor& start, double minimum, double offset) {
    const Variable x(start);
    const auto result =
        Lbfgs({x}, {.max_iterations = 100}).Step([&] { return Sum(Square(x - minimum)) + offset; });
    ASSERT_OK(result.status());
    EXPECT_TRUE(result->converged) << minimum;
    EXPECT_THAT(x.Read(), HasValues({minimum}, 1e-6));
  };
  // The variable hides it, then the loss does, and at last the loss hides every step.
  check(Constant(1e9F), 3e9, 0);
  check(Constant(1e100), -2e100, 0);
  check(Constant(0.0F), 5e8, 0);
  check(Constant(0.0F), 3, 1e12);
}

TEST(Lbfgs, IsStuckWhereTheGradientLeadsNowhere) {
  const Variable x(Constant(1.0));
  const auto uphill = Lbfgs({x}).Step([&] { return 2 * StopGradient(Square(x)) - Square(x); });
  ASSERT_OK(uphill.status());
  EXPECT_TRUE(uphill->stuck && !uphill->converged);
  EXPECT_THAT(x.Read(), HasValues({1}, 0));

  const auto walled = Lbfgs({x}).Step([&] { return x + SelectV2(x < 1, std::nan(""), 0 * x); });
  ASSERT_OK(walled.status());
  EXPECT_TRUE(walled->stuck && !walled->converged);
  EXPECT_THAT(x.Read(), HasValues({1}, 0));
}

TEST(Lbfgs, BacksAwayFromAFailedFactorization) {
  // Each first trial is a step of 1 down, to a matrix that is negative or zero.
  const Variable a(Constant({0.25}, {1, 1}));
  const auto likelihood = [&] { return Sum(40 * a - 2 * Log(Cholesky(a))); };
  ASSERT_OK(Lbfgs({a}).Step(likelihood).status());
  EXPECT_THAT(a.Read(), HasValues({0.025}, 1e-8));

  ASSERT_OK(a.Assign(1));
  ASSERT_OK(
      Lbfgs({a}).Step([&] { return Sum(Square(16 * a) + Square(MatrixInverse(a))); }).status());
  EXPECT_THAT(Abs(a), HasValues({0.25}, 1e-8));

  ASSERT_OK(a.Assign(-1));
  EXPECT_THAT(Lbfgs({a}).Step(likelihood).status(), IsInvalid("not positive definite"));
}

TEST(Lbfgs, NeedsALossThatDependsOnAVariable) {
  const Variable x(Constant(1.0));
  const Tensor computed_before = Square(x);
  EXPECT_FALSE(Lbfgs({x}).Step([&] { return computed_before * 2; }).ok());
}

TEST(Lbfgs, ResumesFromItsStateBitForBit) {
  const Rosenbrock whole, first, second;
  ASSERT_OK(
      Lbfgs({whole.x, whole.y}, {.history_size = 3, .max_iterations = 14}).Step(whole).status());
  Lbfgs stopped({first.x, first.y}, {.history_size = 3, .max_iterations = 7});
  Lbfgs resumed({second.x, second.y}, {.history_size = 3, .max_iterations = 7});
  ASSERT_OK(stopped.Step(first).status());
  const NamedVariables from = stopped.State(), to = resumed.State();
  ASSERT_EQ(from.size(), 9);
  for (size_t i = 0; i < from.size(); ++i) ASSERT_OK(to[i].variable.Assign(from[i].variable));
  const auto result = resumed.Step(second);
  ASSERT_OK(result.status());
  EXPECT_FALSE(result->converged || result->stuck);
  EXPECT_EQ(result->iterations, 7);
  EXPECT_EQ(second.Position(), whole.Position());
}

TEST(Lbfgs, AFailedStepRestoresTheVariablesAndTheHistory) {
  const Rosenbrock f, undisturbed;
  Lbfgs lbfgs({f.x, f.y}, {.max_iterations = 8});
  ASSERT_OK(lbfgs.Step(f).status());
  const std::vector<double> before = f.Position();
  // On a GPU the bad index is found late, and must not block the restoring.
  for (const bool has_loss : {true, false}) {
    int calls = 0;
    const auto result = lbfgs.Step([&] {
      if (++calls < 6) return f();
      const Tensor bad = GatherV2(Pack({f()}), Constant(3));
      return has_loss || !bad.ok() ? bad : Tensor();
    });
    EXPECT_THAT(result.status(), IsInvalid("GatherV2"));
    EXPECT_EQ(f.Position(), before);
  }
  ASSERT_OK(lbfgs.Step(f).status());
  ASSERT_OK(
      Lbfgs({undisturbed.x, undisturbed.y}, {.max_iterations = 16}).Step(undisturbed).status());
  EXPECT_EQ(f.Position(), undisturbed.Position());
}

TEST(Lbfgs, RefusesBadArguments) {
  const Variable x(Constant({-1.0, 2.0}));
  EXPECT_THAT(Lbfgs({}).status(), IsInvalid("no variables"));
  EXPECT_THAT(Lbfgs({x, Variable(Constant(1))}).status(), IsInvalid("`variables[1]` is int32"));
  EXPECT_THAT(Lbfgs({x}, {.history_size = 0}).status(), IsInvalid("`history_size` is 0"));
  EXPECT_THAT(Lbfgs({x}, {.max_iterations = -1}).Step(nullptr).status(), IsInvalid("is -1"));
  EXPECT_THAT(Lbfgs({x}, {.gradient_tolerance = -2}).status(), IsInvalid("tolerance` is -2"));
  Lbfgs lbfgs({x});
  EXPECT_THAT(lbfgs.Step(nullptr).status(), IsInvalid("`loss` is null"));
  EXPECT_THAT(lbfgs.Step([&] { return Square(x); }).status(), IsInvalid("loss is float64[2]"));
  EXPECT_THAT(lbfgs.Step([&] { return Sum(Log(x)); }).status(), IsInvalid("must be finite"));
  ASSERT_OK(lbfgs.State()[0].variable.Assign(-1));
  EXPECT_THAT(lbfgs.Step([&] { return Sum(x); }).status(), IsInvalid("\"count\" is -1"));
}

}  // namespace
}  // namespace backtape
