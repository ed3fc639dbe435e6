#include <backtape/backtape.h>
#include <backtape/gradient_matchers.h>

#include <cmath>
#include <functional>
#include <limits>
#include <string>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace backtape {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using Inputs = absl::Span<const Tensor>;

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

Tensor SquareOfFirst(Inputs x) { return Square(x[0]); }

class GradientCheckerTest : public testing::TestWithParam<DType> {
 protected:
  static Tensor Make(const std::vector<double>& values, const Shape& shape) {
    return Cast(Constant(values, shape), GetParam());
  }
  static Tensor Matrix() { return Make({0.5, -1.25, 2.1, 0.8}, {2, 2}); }

  // Gives a one-input op a rule that maps its input and the upstream gradient to its gradient.
  void Plant(const char* name, const std::function<Tensor(const Tensor&, const Tensor&)>& rule) {
    ASSERT_EQ(registry_.Replace(name,
                                [rule](const ForwardOperation& op) {
                                  return MakeGradient(
                                      op, [rule, x = SavedInput(op, 0)](const Tensor& g) {
                                        return rule(x, g);
                                      });
                                }),
              absl::OkStatus());
  }

  GradientCheckReport Report(Tensor (*function)(Inputs), const Tensor& x, int order = 1) const {
    const absl::StatusOr<GradientCheckReport> report =
        CheckGradients(function, {x}, {.order = order, .registry = &registry_});
    EXPECT_EQ(report.status(), absl::OkStatus());
    return report.value_or(GradientCheckReport());
  }

  bool SquarePasses(const std::function<Tensor(const Tensor&, const Tensor&)>& rule) {
    Plant("Square", rule);
    return Report(SquareOfFirst, Matrix()).passed;
  }

  GradientRegistry registry_ = Runtime::Default().gradients();
};

TEST_P(GradientCheckerTest, PassesASmallNetwork) {
  const auto network = [](Inputs x) {
    const Tensor logits = MatMul(Tanh(MatMul(x[0], x[1])), x[1]);
    return std::vector{Mean(SparseSoftmaxCrossEntropy(logits, x[2])), ArgMax(logits, 1), logits};
  };
  EXPECT_THAT(network,
              HasCorrectGradientsAt(
                  {Matrix(), Make({0.3, 0.7, -0.4, 1.1}, {2, 2}), Constant({1, 0})}, {.order = 2}));
}

TEST_P(GradientCheckerTest, ChecksAFunctionThatReadsAVariableAndRestoresIt) {
  const Variable w(Matrix());
  const auto loss = [&](Inputs x) { return Square(w) * x[1]; };
  const std::vector<Tensor> inputs = {w.resource(), Make({1.5}, {})};
  EXPECT_THAT(loss, HasCorrectGradientsAt(inputs, {.order = 2}));
  Plant("Square", [](const Tensor& x, const Tensor& g) { return g * x; });
  EXPECT_THAT(loss, testing::Not(HasCorrectGradientsAt(inputs, {.registry = &registry_})));

  const auto has_first_value = [&] { return All(w == Matrix()).Item<bool>().value(); };
  const auto fails_when_moved = [&](Inputs /*x*/) {
    return has_first_value() ? w.Read() : Tensor(absl::InternalError("moved"));
  };
  EXPECT_EQ(CheckGradients(fails_when_moved, inputs).status(), absl::InternalError("moved"));
  EXPECT_TRUE(has_first_value());
}

TEST_P(GradientCheckerTest, StepSuitsTinyHugeAndSaturatingValues) {
  const Tensor wide = Make({1e-9, 1e-3, 1, 1e3, 1e9}, {5});
  const auto log = [](Inputs x) { return Log(x[0]); };
  const auto tanh = [](Inputs x) { return Tanh(x[0]); };
  const auto softmax = [](Inputs x) { return Softmax(x[0]); };
  EXPECT_THAT(log, HasCorrectGradientsAt({wide}));
  EXPECT_THAT(tanh, HasCorrectGradientsAt({Make({0, 1e-9, 5, -8}, {4})}, {.order = 2}));
  EXPECT_THAT(softmax, HasCorrectGradientsAt({Make({100, 101, -HUGE_VAL}, {3})}, {.order = 2}));

  Plant("Log", [](const Tensor& x, const Tensor& g) { return g / x * 1.01; });
  Plant("Tanh", [](const Tensor& /*x*/, const Tensor& g) { return g * 1.01; });
  for (double x : {1e-9, 1e9}) EXPECT_FALSE(Report(log, Make({x}, {})).passed) << x;
  for (double x : {0.0, 1e-9}) EXPECT_FALSE(Report(tanh, Make({x}, {})).passed) << x;
}

TEST_P(GradientCheckerTest, CatchesWrongFormulas) {
  using T = const Tensor&;
  const double slightly = GetParam() == DType::kFloat32 ? 1.01 : 1.000001;
  EXPECT_TRUE(SquarePasses([](T x, T g) { return 2 * x * g; }));
  EXPECT_FALSE(SquarePasses([](T x, T g) { return -2 * x * g; })) << "flipped sign";
  EXPECT_FALSE(SquarePasses([](T x, T g) { return x * g; })) << "dropped term";
  EXPECT_FALSE(SquarePasses([=](T x, T g) { return 2 * slightly * x * g; })) << "slightly off";
  EXPECT_FALSE(SquarePasses([](T, T) { return Tensor(); })) << "no gradient";
}

TEST_P(GradientCheckerTest, CatchesRulesThatAreRightOnlyForAnUpstreamOfOnes) {
  using T = const Tensor&;
  EXPECT_FALSE(SquarePasses([](T x, T) { return 2 * x; }));
  EXPECT_FALSE(SquarePasses([](T x, T g) { return 2 * x * g * g; }));
  EXPECT_FALSE(SquarePasses([](T x, T g) { return 2 * x * Relu(g); }));
  EXPECT_FALSE(SquarePasses([](T x, T g) { return 2 * x * Transpose(g); }));
}

TEST_P(GradientCheckerTest, CatchesATransposedJacobian) {
  const auto rotate = [](Inputs x) { return Transpose(x[0], {1, 2, 0}); };
  const Tensor cube = Make({1, 2, 3, 4, 5, 6, 7, 8}, {2, 2, 2});
  EXPECT_TRUE(Report(rotate, cube).passed);
  Plant("Transpose", [](const Tensor& /*x*/, const Tensor& g) { return Transpose(g, {1, 2, 0}); });
  EXPECT_FALSE(Report(rotate, cube).passed);
}

TEST_P(GradientCheckerTest, CatchesAnErrorInAFunctionWithTinyValues) {
  Plant("Square", [](const Tensor& x, const Tensor& g) { return 2.02 * x * g; });
  EXPECT_FALSE(Report([](Inputs x) { return Square(x[0]) * 1e-12; }, Matrix()).passed);
}

TEST_P(GradientCheckerTest, CatchesRulesThatAreWrongOnlyAtSecondOrder) {
  EXPECT_TRUE(
      SquarePasses([](const Tensor& x, const Tensor& g) { return 2 * StopGradient(x) * g; }));
  GradientCheckReport report = Report(SquareOfFirst, Matrix(), 2);
  EXPECT_FALSE(report.passed);
  EXPECT_EQ(report.worst.order, 2);
  EXPECT_EQ(report.worst.input, 0);

  EXPECT_TRUE(
      SquarePasses([](const Tensor& x, const Tensor& g) { return 2 * x * StopGradient(g); }));
  report = Report(SquareOfFirst, Matrix(), 2);
  EXPECT_FALSE(report.passed);
  EXPECT_EQ(report.worst.input, 1) << "the upstream gradient";
}

TEST_P(GradientCheckerTest, NanNeverPasses) {
  EXPECT_FALSE(Report([](Inputs x) { return Log(x[0]); }, Matrix()).passed);
  EXPECT_FALSE(Report([](Inputs x) { return Identity(x[0]); }, Make({kNan, 1}, {2})).passed);
  Plant("Square",
        [](const Tensor& x, const Tensor& g) { return x * g * Make({2, kNan, 2, 2}, {2, 2}); });
  const GradientCheckReport report = Report(SquareOfFirst, Matrix());
  EXPECT_FALSE(report.passed);
  EXPECT_TRUE(std::isnan(report.worst.analytic)) << report;
}

TEST_P(GradientCheckerTest, ReportsTheWorstElement) {
  Plant("Square",
        [](const Tensor& x, const Tensor& g) { return x * g * Make({2.1, 3, 2, 2}, {2, 2}); });
  const auto f = [](Inputs x) { return std::vector{x[0], Reshape(Square(x[1]), {4})}; };
  const std::vector<Tensor> inputs = {Make({1}, {}), Matrix()};
  const absl::StatusOr<GradientCheckReport> report =
      CheckGradients(f, inputs, {.registry = &registry_});
  ASSERT_EQ(report.status(), absl::OkStatus());
  EXPECT_EQ(report->num_compared, 25);
  EXPECT_EQ(report->worst.input, 1);
  EXPECT_EQ(report->worst.output, 1);
  EXPECT_THAT(report->worst.input_index, ElementsAre(0, 1));
  EXPECT_THAT(report->worst.output_index, ElementsAre(1));
  EXPECT_EQ(report->worst.analytic, -3.75);
  EXPECT_NEAR(report->worst.numeric, -2.5, report->worst.allowed_error);

  testing::StringMatchResultListener listener;
  EXPECT_FALSE(testing::ExplainMatchResult(HasCorrectGradientsAt(inputs, {.registry = &registry_}),
                                           f, &listener));
  EXPECT_THAT(listener.str(), AllOf(HasSubstr("failed"), HasSubstr("-3.75"),
                                    HasSubstr("output 1 at [1] by input 1 at [0, 1]")));
  EXPECT_THAT(f, HasCorrectGradientsAt(inputs, {.watched_inputs = {0}, .registry = &registry_}));
  EXPECT_THAT(f, HasCorrectGradientsAt(inputs, {.tolerance = 0.6, .registry = &registry_}));
}

TEST_P(GradientCheckerTest, TakesOneTensorAsTwoInputs) {
  const Tensor x = Matrix();
  const auto f = [](Inputs in) { return in[0] * Exp(in[1]); };
  EXPECT_THAT(f, HasCorrectGradientsAt({x, x}, {.order = 2}));
  EXPECT_THAT(f, HasCorrectGradientsAt({x, x}, {.order = 2, .watched_inputs = {1}}));
}

INSTANTIATE_TEST_SUITE_P(Floating, GradientCheckerTest,
                         testing::Values(DType::kFloat32, DType::kFloat64),
                         testing::PrintToStringParamName());

TEST(GradientCheckerErrorTest, SaysWhyThereIsNoCheck) {
  const auto error = [](Tensor (*function)(Inputs), Inputs inputs,
                        const GradientCheckOptions& options = {}) {
    return std::string(CheckGradients(function, inputs, options).status().message());
  };
  const Tensor x = Constant({1.0, 2.0});
  const Tensor n = Constant({1, 2});
  const GradientRegistry empty;
  const auto f = SquareOfFirst;
  EXPECT_THAT(error(f, {n}), HasSubstr("no input is floating"));
  EXPECT_THAT(error([](Inputs in) { return ArgMax(in[0], 0); }, {x}), HasSubstr("no output is"));
  EXPECT_THAT(error(nullptr, {x}), HasSubstr("`function` is empty"));
  EXPECT_THAT(error(f, {x}, {.order = 3}), HasSubstr("`order` is 3"));
  EXPECT_THAT(error(f, {x}, {.tolerance = kNan}), HasSubstr("`tolerance` is nan"));
  EXPECT_THAT(error(f, {x}, {.watched_inputs = {1}}), HasSubstr("there are 1 inputs"));
  EXPECT_THAT(error(f, {x, n}, {.watched_inputs = {1}}), HasSubstr("that input is int32"));
  EXPECT_THAT(error(f, {x}, {.watched_inputs = {0, 0}}), HasSubstr("more than once"));
  EXPECT_THAT(error(f, {x}, {.registry = &empty}), HasSubstr("Square"));
  EXPECT_THAT(error(f, {x + n}), HasSubstr("Add: "));
  EXPECT_THAT(error([](Inputs in) { return MatMul(in[0], in[0]); }, {x}), HasSubstr("MatMul: "));
  const auto changing = [](Inputs in) {
    return BroadcastTo(in[0], {in[0].Item<double>().value_or(0) > 1 ? 2 : 1});
  };
  EXPECT_THAT(error(changing, {Constant(1.0)}), HasSubstr("vary between calls"));
  EXPECT_THAT(f, testing::Not(HasCorrectGradientsAt({n})));
}

}  // namespace
}  // namespace backtape
