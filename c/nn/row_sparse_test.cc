// The gradient of an embedding: where it stays sparse, and that it is an ordinary tensor elsewhere.

#include <backtape/backtape.h>

#include <cmath>
#include <cstdint>
#include <functional>
#include <memory>
#include <thread>
#include <utility>
#include <vector>

#include "c/testing/tensor_matchers.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace backtape {
namespace {

bool IsSparse(const Tensor& x) {
  return x.ok() && x.handle()->kind() == internal::HandleKind::kRowSparse;
}

std::vector<float> Floats(const Tensor& x) {
  absl::StatusOr<std::vector<float>> values = x.ToVector<float>();
  EXPECT_OK(values.status());
  return std::move(values).value_or(std::vector<float>());
}

Tensor DenseCopy(const Tensor& x) { return Constant(Floats(x), x.shape()); }

Tensor Wavy(const Shape& shape) {
  return Reshape(Sin(Cast(Range(1, 1 + internal::NumElements(shape)), DType::kFloat32)), shape);
}

Tensor GradientOf(const Variable& table, const std::function<Tensor()>& loss) {
  GradientTape tape;
  const auto gradients = tape.Gradient(loss(), table);
  return gradients.ok() ? gradients->front() : Tensor(gradients.status());
}

// Each lookup of a row adds that row to its gradient.
Tensor LookUp(const Variable& table, const Tensor& ids) {
  return GradientOf(table, [&] { return Square(GatherV2(table, ids)) / 2; });
}

class RowSparse : public testing::Test {
 protected:
  const Variable table_{Constant({1.0F, 2.0F, 3.0F, 4.0F, 5.0F, 6.0F, 7.0F, 8.0F}, {4, 2})};
  const Tensor first_ = LookUp(table_, Constant({2, 0, 2}));
  const Tensor second_ = LookUp(table_, Constant({int64_t{3}, int64_t{2}}, {2, 1}));
};

TEST_F(RowSparse, IsTheGradientOfAnyNumberOfLookups) {
  EXPECT_TRUE(IsSparse(first_));
  EXPECT_THAT(first_, HasValues({1, 2, 0, 0, 10, 12, 0, 0}, 0));
  const Tensor several = GradientOf(table_, [&] {
    const Tensor snapshot = table_;
    return Sum(GatherV2(snapshot, Constant({3, 3}))) + Sum(GatherV2(snapshot, 0, -2)) +
           Sum(Index(table_, {Constant({int64_t{-1}})})) +
           Sum(GatherV2(table_, Zeros({0}, DType::kInt32)));
  });
  EXPECT_TRUE(IsSparse(several));
  EXPECT_THAT(several, HasValues({1, 1, 0, 0, 0, 0, 3, 3}, 0));
  const Tensor none = LookUp(table_, Zeros({0}, DType::kInt32));
  EXPECT_TRUE(IsSparse(none));
  EXPECT_THAT(none + 1, HasValues(std::vector<double>(8, 1), 0));

  const Tensor tied = GradientOf(table_, [&] {
    return Sum(GatherV2(table_, 1)) + Sum(table_) + Sum(GatherV2(table_, 1)) +
           Sum(GatherV2(table_, 0));
  });
  EXPECT_THAT(tied, HasValues({2, 2, 3, 3, 1, 1, 1, 1}, 0));
}

TEST_F(RowSparse, StaysSoThroughSumsScalingAndClipping) {
  const auto clipped = ClipByGlobalNorm({first_, Constant(std::sqrt(151.0F))}, 10);
  ASSERT_OK(clipped.status());
  EXPECT_THAT(clipped->norm, HasValues({20}, 1e-6));
  const std::pair<Tensor, std::vector<double>> results[] = {
      {first_ + second_, {1, 2, 0, 0, 15, 18, 7, 8}},
      {AddN({first_, second_, first_}), {2, 4, 0, 0, 25, 30, 7, 8}},
      {0 + StopGradient(2 * first_ * 3) / 12, {0.5, 1, 0, 0, 5, 6, 0, 0}},
      {clipped->gradients[0], {0.5, 1, 0, 0, 5, 6, 0, 0}}};
  for (const auto& [result, expected] : results) {
    EXPECT_TRUE(IsSparse(result));
    EXPECT_THAT(result, HasValues(expected, 1e-6));
  }
}

TEST_F(RowSparse, IsDenseToAllElse) {
  EXPECT_THAT(Sum(Cast(IsNan(first_ * HUGE_VAL), DType::kFloat32)), HasValues({4}, 0));
  EXPECT_THAT(Sum(Cast(IsNan(first_ / 0), DType::kFloat32)), HasValues({4}, 0));
  EXPECT_TRUE(std::signbit(Floats(first_ * -1)[2]));
  EXPECT_THAT(first_ + table_, HasValues({2, 4, 3, 4, 15, 18, 7, 8}, 0));
  EXPECT_THAT(EuclideanNorm(first_, 1), HasValues({std::sqrt(5), 0, std::sqrt(244), 0}, 1e-6));
  const Variable wide(Ones({1, 4, 2}));
  EXPECT_THAT(first_ + LookUp(wide, Constant({0})), HasValues({2, 3, 1, 1, 11, 13, 1, 1}, 0));

  const Variable made(second_);
  ASSERT_OK(made.AssignAdd(first_));
  EXPECT_THAT(made.Read(), HasValues({1, 2, 0, 0, 15, 18, 7, 8}, 0));
  // Neither the variable nor an op has written to the dense form that these two keep.
  EXPECT_THAT(Neg(Tensor(second_)), HasValues({0, 0, 0, 0, -5, -6, -7, -8}, 0));
  EXPECT_THAT(Abs(second_), HasValues({0, 0, 0, 0, 5, 6, 7, 8}, 0));

  const Tensor fresh = LookUp(table_, Constant({1}));
  std::thread other([&] { EXPECT_THAT(Sum(fresh), HasValues({7}, 0)); });
  EXPECT_THAT(Max(fresh), HasValues({4}, 0));
  other.join();
}

TEST_F(RowSparse, HasDerivatives) {
  const Variable table(Cast(table_, DType::kFloat64) / 8);
  const auto clipped_gradient = [&](absl::Span<const Tensor> /*x*/) {
    const Tensor gradient = GradientOf(table, [&] {
      return Sum(Sin(GatherV2(table, Constant({2, 0, 2})))) * Sum(GatherV2(table, 3));
    });
    EXPECT_TRUE(IsSparse(gradient));
    return ClipByGlobalNorm({gradient + gradient}, 1).value().gradients[0];
  };
  const auto report = CheckGradients(clipped_gradient, {table.resource()}, {.order = 2});
  ASSERT_OK(report.status());
  EXPECT_TRUE(report->passed) << *report;
}

TEST_F(RowSparse, IsSeenByTheCheckForNaN) {
  const CheckNumericsScope check;
  EXPECT_THAT((first_ * 1e38).status(), IsInvalid("infinity at [2, 0]"));
}

TEST_F(RowSparse, ReachesAUsersKernelAsADenseTensor) {
  const auto runtime = Runtime::Create().value();
  const ContextScope scope(runtime->context());
  const DeviceScope on_host(CpuDevice());
  float seen = 0;
  ASSERT_OK(runtime->AddKernel(
      "SgdUpdate", [](auto, auto) { return true; },
      [&](const KernelCall& call) {
        seen = call.input_data<float>(2)[2];
        return absl::OkStatus();
      }));
  const Variable table(Constant({1.0F, 2.0F, 3.0F}));
  ASSERT_OK(Sgd({table}).Step({LookUp(table, Constant({2}))}));
  EXPECT_EQ(seen, 3);
}

// Rows that are shorter and longer than a tile of the CPU's, with and without whole packs.
TEST(RowSparseStep, GivesTheBitsOfItsDenseForm) {
  using Make = std::function<std::unique_ptr<Optimizer>(const Variable&)>;
  const Make makers[] = {
      [](auto& w) { return std::make_unique<Sgd>(std::vector{w}); },
      [](auto& w) { return std::make_unique<Sgd>(std::vector{w}, SgdOptions{.weight_decay = 1}); },
      [](auto& w) { return std::make_unique<Sgd>(std::vector{w}, SgdOptions{.momentum = 0.9}); },
      [](auto& w) { return std::make_unique<AdamW>(std::vector{w}); },
      [](auto& w) { return std::make_unique<Adam>(std::vector{w}, AdamOptions{.lazy = true}); },
      [](auto& w) {
        return std::make_unique<RmsProp>(std::vector{w},
                                         RmsPropOptions{.momentum = 0.5, .centered = true});
      }};
  for (const Shape& shape : {Shape{6}, Shape{6, 2, 4}, Shape{6, 2100}, Shape{900, 3}}) {
    for (const Make& make : makers) {
      const Variable sparse(Wavy(shape)), dense(Wavy(shape));
      const auto of_sparse = make(sparse), of_dense = make(dense);
      const int last = static_cast<int>(shape[0]) - 1;
      for (const std::vector<int>& ids : {std::vector{last, 1, last, 682 % last}, {0, 1}, {}}) {
        const Tensor gradient = LookUp(sparse, Constant(ids));
        ASSERT_OK(of_sparse->Step({gradient}));
        ASSERT_OK(of_dense->Step({DenseCopy(gradient)}));
      }
      EXPECT_EQ(Floats(sparse), Floats(dense)) << shape.ToString() << ' ' << &make - makers;
      EXPECT_NE(Floats(sparse), Floats(Wavy(shape)));
    }
  }
}

// A row that is looked up takes a step even if its gradient is zero, as in PyTorch's SparseAdam.
TEST(RowSparseStep, OfLazyAdamIsTheSameInATrace) {
  const auto train = [](int traced_parts) {
    const Variable table(Ones({4}));
    Adam adam({table}, {.learning_rate = 0.25, .max_gradient_norm = 1, .lazy = true});
    const auto gradient = [&](absl::Span<const Tensor> x) {
      const Tensor once = GradientOf(table, [&] { return GatherV2(table, x[0]) * x[1]; });
      return (Identity(once) + once) / 2;
    };
    const auto apply = [&](absl::Span<const Tensor> g) {
      const absl::Status status = adam.Step({g[0]});
      return status.ok() ? Tensor() : Tensor(status);
    };
    const TracedFunction whole([&](absl::Span<const Tensor> x) { return apply({gradient(x)}); });
    const TracedFunction first_half(gradient), second_half(apply);
    const std::vector<Tensor> batches[] = {{Constant({0, 1}), Constant({3.0F, 4.0F})},
                                           {Constant({2, 1}), Constant({1.0F, 0.0F})},
                                           {Constant({2, 2}), Constant({1.0F, 2.0F})}};
    for (const std::vector<Tensor>& batch : batches) {
      if (traced_parts == 0) {
        EXPECT_TRUE(apply({gradient(batch)}).is_null());
      } else {
        EXPECT_OK(
            (traced_parts == 1 ? whole(batch) : second_half(first_half(batch).value())).status());
      }
    }
    return table.Read();
  };
  const Tensor eager = train(0);
  EXPECT_THAT(Slice(eager, {0}, {2}), HasValues({0.75, 0.75 - 0.25 * 0.670058}, 1e-5));
  EXPECT_EQ(Floats(eager)[3], 1);
  EXPECT_EQ(Floats(train(1)), Floats(eager));
  EXPECT_EQ(Floats(train(2)), Floats(eager));
}

TEST(RowSparseStep, MakesNothingOfTheTablesSize) {
  constexpr int64_t kRows = 1 << 16;
  const Variable table(Ones({kRows, 4}));
  Sgd sgd({table}, {.max_gradient_norm = 1});
  Adam adam({table}, {.lazy = true});
  const auto step = [&](absl::Span<const Tensor> ids) {
    GradientTape tape({.persistent = true});
    const Tensor loss = Sum(GatherV2(table, ids[0]) * GatherV2(table, ids[0] + 1));
    EXPECT_OK(sgd.Step(tape.Gradient(loss, table)));
    EXPECT_OK(adam.Step(tape.Gradient(loss, table)));
    return loss;
  };
  const TracedFunction traced(step);
  const Tensor ids = Constant({5, 60'000, 5});
  ResetPeakMemory(table.device());
  const int64_t before = GetMemoryInfo(table.device()).peak;
  ASSERT_OK(step({ids}).status());
  for (int i = 0; i < 2; ++i) ASSERT_OK(traced({ids}).status());
  EXPECT_LT(GetMemoryInfo(table.device()).peak - before, kRows * 4);
  EXPECT_THAT(Sum(Cast(NotEqual(table, 1), DType::kFloat32)), HasValues({4 * 4}, 0));
}

}  // namespace
}  // namespace backtape
