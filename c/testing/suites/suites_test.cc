// Checks that the op table is complete, and that its suites find the faults they are there for.

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <utility>

#include "c/backtape.h"
#include "c/testing/rows/op_table.h"
#include "c/testing/suites/forward_suite.h"
#include "c/testing/suites/linearity_suite.h"
#include "c/testing/suites/op_suites.h"
#include "c/testing/suites/targets_test_fixture.h"
#include "c/testing/suites/traced_suite.h"
#include "c/testing/suites/traits_suite.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace backtape::internal::op_table {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

using CoverageTest = TargetsTest;

TEST_F(CoverageTest, EveryOpIsComplete) { ExpectNone(CheckCoverage(AllRows(), targets_)); }

TEST(SchemasTest, EveryArgumentHasALine) {
  for (const OpDef* op : Runtime::Default().ops().List()) {
    for (const InputDef& input : op->schema().inputs) {
      EXPECT_THAT(input.summary, testing::EndsWith(".")) << op->name() << ": " << input.name;
    }
    for (const AttributeDef& attribute : op->schema().attributes) {
      EXPECT_THAT(attribute.summary, testing::EndsWith("."))
          << op->name() << ": " << attribute.name;
    }
  }
}

// A helper that had no gradient would leave the op that it helps without a second derivative.
TEST(SchemasTest, EveryHelperHasAGradient) {
  int num_helpers = 0;
  for (const OpDef* op : Runtime::Default().ops().List()) {
    if (!op->schema().helper) continue;
    ++num_helpers;
    const GradientRegistry::Entry* gradient = Runtime::Default().gradients().Find(*op);
    EXPECT_TRUE(gradient != nullptr && !gradient->options.constant_outputs) << op->name();
  }
  EXPECT_GT(num_helpers, 0);
}

// The suites themselves, on an op with planted faults. Its row says that it is the identity.
class PlantedFaultTest : public TargetsTest {
 protected:
  void Plant(const Kernel& kernel, KernelOptions options = {}) {
    static const OpDef op({.name = "Planted",
                           .inputs = {{"x", {DType::kFloat64}}},
                           .outputs = {"y"},
                           .shape_rule = SameAsFirstInput});
    targets_.resize(1);
    ASSERT_EQ(runtime().RegisterOp(op, kernel, options), absl::OkStatus());
  }

  static absl::Status Copy(const KernelCall& call) {
    for (int64_t i = 0; i < call.input(0).num_elements(); ++i) {
      call.output_data<double>(0)[i] = call.input_data<double>(0)[i];
    }
    return absl::OkStatus();
  }

  Runtime& runtime() { return *targets_[0].runtime; }

  Row row_ = Unary("Planted", [](double x) { return x; });
};

TEST_F(PlantedFaultTest, LastBitOfALargeResultWithSevenThreads) {
  Plant([&](const KernelCall& call) {
    const int64_t count = call.input(0).num_elements();
    absl::Status status = Copy(call);
    if (count > 65536 && runtime().num_threads() == 7) {
      double& last = call.output_data<double>(0)[count - 1];
      last = std::nextafter(last, kInf);
    }
    return status;
  });
  EXPECT_THAT(CheckRepeatability(row_, targets_), ElementsAre(HasSubstr("with 7 threads")));
  EXPECT_THAT(CheckValues(row_, targets_), ElementsAre(HasSubstr("at offset 66562")));
}

TEST_F(PlantedFaultTest, KernelThatCannotWorkInPlace) {
  Plant(
      [](const KernelCall& call) {
        std::fill_n(call.output_data<double>(0), call.input(0).num_elements(), 0);
        return Copy(call);
      },
      {.may_overwrite = InputBit(0)});
  ExpectNone(CheckValues(row_, targets_));
  EXPECT_THAT(CheckRepeatability(row_, targets_), Contains(HasSubstr("input 0 donated")));
}

TEST_F(PlantedFaultTest, WrongGradientAndMissingError) {
  Plant(Copy);
  ASSERT_EQ(runtime().gradients().Register("Planted", NegRegisterer), absl::OkStatus());
  row_.pinned_gradients = {{Call({In({})}), {{1}}}};
  row_.bad_calls = {{Call({In({})}), "rank"}};
  EXPECT_THAT(CheckJacobians(row_, targets_), Contains(HasSubstr("the check failed")));
  EXPECT_THAT(CheckTraced(row_, targets_), Contains(HasSubstr("the check failed")));
  EXPECT_THAT(CheckPinnedGradients(row_, targets_), ElementsAre(HasSubstr("has -1")));
  EXPECT_THAT(CheckErrors(row_, targets_), ElementsAre(HasSubstr("gives OK")));
}

TEST_F(PlantedFaultTest, GradientThatIsNotLinear) {
  Plant(Copy);
  const auto registerer = [](const ForwardOperation& op) {
    return MakeGradient(op, [](const Tensor& g) { return Sum(Pack({g, OnesLike(g)}), 0); });
  };
  ASSERT_EQ(runtime().gradients().Register("Planted", registerer), absl::OkStatus());
  EXPECT_THAT(CheckForwardMode(row_, targets_), Contains(HasSubstr("goes through Pack")));
}

TEST_F(PlantedFaultTest, FalseClaimOfLinearity) {
  static const OpDef op({.name = "Planted",
                         .inputs = {{"x", {DType::kFloat64}}},
                         .outputs = {"y"},
                         .shape_rule = SameAsFirstInput,
                         .linearity = LinearIn({"x"})});
  targets_.resize(1);
  double (*function)(double) = nullptr;
  const auto kernel = [&](const KernelCall& call) {
    std::transform(call.input_data<double>(0),
                   call.input_data<double>(0) + call.input(0).num_elements(),
                   call.output_data<double>(0), function);
    return absl::OkStatus();
  };
  ASSERT_EQ(runtime().RegisterOp(op, kernel), absl::OkStatus());
  function = [](double x) { return -3 * x; };
  ExpectNone(CheckLinearity(row_, targets_));

  double (*const not_linear[])(double) = {[](double x) { return std::abs(x) < 1e-3 ? 0 : x; },
                                          [](double x) { return std::clamp(x, -100.0, 100.0); },
                                          [](double x) { return std::abs(x); },
                                          [](double x) { return x + 1e-6; }};
  for (const auto planted : not_linear) {
    function = planted;
    EXPECT_THAT(CheckLinearity(row_, targets_), Contains(HasSubstr("is not linear in inputs 0")));
  }
  // Forward mode takes the schema's word, and so disagrees with reverse mode.
  const auto registerer = [](const ForwardOperation& call) {
    return MakeGradient(call, [](const Tensor& g) { return RunOp(op, {g}); });
  };
  ASSERT_EQ(runtime().gradients().Register("Planted", registerer), absl::OkStatus());
  EXPECT_THAT(CheckForwardMode(row_, targets_), Contains(HasSubstr("<Jv, u> is")));
}

TEST_F(PlantedFaultTest, FalseTraits) {
  static const OpDef op({.name = "Planted",
                         .inputs = {{"x", {DType::kFloat64}}},
                         .attributes = {AttributeDef("axis", 0).As(AttributeRole::kAxis)},
                         .outputs = {"y"},
                         .shape_rule = SameAsFirstInput,
                         .elementwise = true,
                         .identity = true,
                         .stops_gradients = true});
  targets_.resize(1);
  bool is_faulty = false;
  const auto kernel = [&](const KernelCall& call) {
    absl::Status status = Copy(call);
    double* y = call.output_data<double>(0);
    if (is_faulty && call.attribute(0).AsInt() == 0)
      std::reverse(y, y + call.input(0).num_elements());
    return status;
  };
  ASSERT_EQ(runtime().RegisterOp(op, kernel), absl::OkStatus());
  row_.cases = {Call({In({3})}, {0})};
  ExpectNone(CheckTraits(row_, targets_));

  is_faulty = true;
  ASSERT_EQ(runtime().gradients().Register("Planted", NegRegisterer), absl::OkStatus());
  EXPECT_THAT(CheckTraits(row_, targets_),
              ElementsAre(HasSubstr("has a gradient"), HasSubstr("is elementwise"),
                          HasSubstr("keeps its inputs' elements"), HasSubstr("takes an axis")));
  row_.cases = {Call({In({0})}, {0})};
  EXPECT_THAT(CheckTraits(row_, targets_), Contains(HasSubstr("no case tests")));
}

TEST_F(PlantedFaultTest, IncompleteOp) {
  Plant(Copy);
  const auto gaps = [&](const Rows& rows) { return CheckCoverage(rows, targets_); };
  EXPECT_THAT(gaps(AllRows()), ElementsAre(HasSubstr("has 0 rows")));
  EXPECT_THAT(gaps({row_}), Contains(HasSubstr("neither a gradient nor an opt-out")));
  ASSERT_EQ(RegisterNotDifferentiable(&runtime().gradients(), "Planted"), absl::OkStatus());
  EXPECT_THAT(gaps({row_}), Contains(HasSubstr("without a reason")));
  EXPECT_THAT(gaps({{.op = "Unknown"}}), Contains(HasSubstr("is not registered")));
}

}  // namespace
}  // namespace backtape::internal::op_table
