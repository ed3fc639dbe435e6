// Checks the very computations that the benchmark times, so that a fast wrong step cannot count.

#include "benchmarks/workloads.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "gtest/gtest.h"

namespace backtape::benchmarks {
namespace {

double Total(const Tensor& x) { return Sum(Cast(x, DType::kFloat64)).Item<double>().value(); }

// The workload in `dtype`, with the same numbers whatever that is, up to rounding.
Workload Seeded(const NamedWorkload& named, DType dtype) {
  EXPECT_TRUE(SetSeed(0).ok());
  return named.make(dtype, /*scale=*/1);
}

std::vector<NamedWorkload> WithGradients() {
  std::vector<NamedWorkload> workloads = AllWorkloads();
  std::erase_if(workloads, [](const NamedWorkload& named) { return named.name == "matmul"; });
  const auto small_resnet = [](DType dtype, int64_t /*scale*/) {
    return ResNet({.batch = 4, .side = 24, .width = 4, .classes = 10, .stages = {2, 1}}, dtype);
  };
  workloads.push_back({"small_resnet", small_resnet});
  return workloads;
}

class WorkloadTest : public testing::TestWithParam<NamedWorkload> {};

// Per parameter, the gradient along a random direction against a central difference in float64.
TEST_P(WorkloadTest, GradientsMatchFiniteDifferences) {
  const Workload timed = Seeded(GetParam(), GetParam().dtype);
  const Workload exact = Seeded(GetParam(), DType::kFloat64);
  const std::vector<Tensor> gradients = Gradients(timed).value();
  const std::vector<Tensor> values(exact.parameters.begin(), exact.parameters.end());
  for (size_t i = 0; i < values.size(); ++i) {
    constexpr double kStep = 1e-8;
    const Tensor direction = RandomNormal(values[i].shape(), DType::kFloat64);
    const auto result_at = [&](double distance) {
      std::vector<Tensor> moved = values;
      moved[i] += direction * distance;
      const Tensor result = exact.forward(moved);
      return exact.upstream.is_null() ? result : result * exact.upstream;
    };
    const double numeric = Total(result_at(kStep) - result_at(-kStep)) / (2 * kStep);
    const Tensor gradient = Cast(gradients[i], DType::kFloat64);
    const double norm = std::sqrt(Total(Square(gradient)));
    EXPECT_GT(norm, 0) << "parameter " << i;
    EXPECT_NEAR(Total(gradient * direction), numeric, 1e-3 * norm) << "parameter " << i;
  }
}

TEST_P(WorkloadTest, StepRunsAndTrainingLowersTheLoss) {
  const Workload workload = Seeded(GetParam(), GetParam().dtype);
  const auto loss = [&] {
    return Total(workload.forward({workload.parameters.begin(), workload.parameters.end()}));
  };
  const double before = loss();
  ASSERT_EQ(MakeStep(workload)(), absl::OkStatus());
  if (workload.trains) {
    EXPECT_LT(loss(), before);
  } else {
    EXPECT_EQ(loss(), before);
  }
}

TEST_P(WorkloadTest, TracedStepGivesTheSameBits) {
  const Workload eager = Seeded(GetParam(), GetParam().dtype);
  ASSERT_EQ(MakeStep(eager)(), absl::OkStatus());
  const Workload traced = Seeded(GetParam(), GetParam().dtype);
  std::vector<Tensor> actual = MakeTracedStep(traced)().value();
  std::vector<Tensor> expected(eager.parameters.begin(), eager.parameters.end());
  if (eager.trains) {
    actual.assign(traced.parameters.begin(), traced.parameters.end());
  } else {
    expected = Gradients(eager).value();
  }
  ASSERT_EQ(actual.size(), expected.size());
  for (size_t i = 0; i < actual.size(); ++i) {
    EXPECT_EQ(Total(NotEqual(actual[i], expected[i])), 0) << "parameter " << i;
  }
}

INSTANTIATE_TEST_SUITE_P(All, WorkloadTest, testing::ValuesIn(WithGradients()),
                         [](const auto& info) { return info.param.name; });

// The workload draws a, then b. Comparing (ab)v with a(bv) tests every element of the product.
TEST(MatMulWorkload, GivesTheProduct) {
  const std::vector<NamedWorkload> all = AllWorkloads();
  const auto named = std::ranges::find(all, "matmul", &NamedWorkload::name);
  ASSERT_NE(named, all.end());
  const Tensor product = Seeded(*named, named->dtype).forward({});
  ASSERT_EQ(product.shape(), (Shape{1024, 1024}));
  ASSERT_TRUE(SetSeed(0).ok());
  const Tensor a = RandomNormal(product.shape());
  const Tensor b = RandomNormal(product.shape());
  const Tensor v = RandomNormal({1024});
  const Tensor expected = Sum(a * Sum(b * v, 1), 1);
  EXPECT_LT(Total(Square(Sum(product * v, 1) - expected)), 1e-10 * Total(Square(expected)));
}

}  // namespace
}  // namespace backtape::benchmarks
