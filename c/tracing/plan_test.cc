// What a replay leaves out, and that its reuse of memory never shows.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <random>
#include <vector>

#include "c/backtape.h"
#include "c/testing/tensor_matchers.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace backtape {
namespace {

using ::testing::ElementsAre;
using Arguments = absl::Span<const Tensor>;
using Tensors = std::vector<Tensor>;

// An identity that counts its runs, in a runtime of its own.
class CountedTest : public testing::Test {
 protected:
  CountedTest() {
    EXPECT_OK(runtime_->RegisterOp(Op(), [this](const KernelCall& call) {
      ++runs_;
      *call.output_data<double>(0) = *call.input_data<double>(0);
      return absl::OkStatus();
    }));
  }

  static const OpDef& Op() {
    static const OpDef op({.name = "Counted",
                           .inputs = {{"x", {DType::kFloat64}}},
                           .attributes = {{"tag", 0.0}},
                           .outputs = {"y"},
                           .shape_rule = SameAsFirstInput});
    return op;
  }
  static Tensor Counted(const Tensor& x, double tag = 0) { return RunOp(Op(), {x}, {tag}); }

  // How often the kernel runs in a call after the first.
  int RunsOf(Tensor (*function)(Arguments)) {
    const TracedFunction traced(function);
    EXPECT_OK(traced({Constant(1.0)}).status());
    runs_ = 0;
    const Tensor result = traced({Constant(2.0)}).value()[0];
    const int runs = runs_;
    EXPECT_EQ(result.Item<double>().value(), function({Constant(2.0)}).Item<double>().value());
    return runs;
  }

  int runs_ = 0;
  std::unique_ptr<Runtime> runtime_ = Runtime::Create().value();
  ContextScope scope_{runtime_->context()};
};

TEST_F(CountedTest, DeadWorkGoes) {
  EXPECT_EQ(RunsOf([](Arguments x) { return Tensors{Counted(x[0]), -x[0]}[1]; }), 0);
}

TEST_F(CountedTest, ConstantsAreFolded) {
  EXPECT_EQ(RunsOf([](Arguments x) { return x[0] * Counted(Exp(Constant(1.0))); }), 0);
}

TEST_F(CountedTest, RepeatedWorkRunsOnce) {
  EXPECT_EQ(RunsOf([](Arguments x) { return Counted(x[0] * 2) + Counted(Identity(x[0]) * 2); }), 1);
}

TEST_F(CountedTest, WorkThatDiffersInOneBitIsNotRepeated) {
  EXPECT_EQ(RunsOf([](Arguments x) { return Counted(x[0] * 0.0) + Counted(x[0] * -0.0); }), 2);
  EXPECT_EQ(RunsOf([](Arguments x) { return Counted(x[0], 0.0) + Counted(x[0], -0.0); }), 2);
}

TEST(TracePlan, FollowsTheRuntimeOfEachCall) {
  const TracedFunction f([](Arguments x) { return x[0] * 2 + 1; });
  for (int i = 0; i < 2; ++i) {
    const std::unique_ptr<Runtime> runtime = Runtime::Create().value();
    const ContextScope scope(runtime->context());
    EXPECT_THAT(f({Constant({1.0 + i})}).value()[0], HasValues({3.0 + 2 * i}));
  }
}

TEST(TracePlan, LaterCallsChangeNothingThatEarlierOnesGave) {
  const Variable kept(Zeros({2}, DType::kFloat64));
  const TracedFunction f([&](Arguments x) {
    const Tensor old = kept.Read();
    EXPECT_OK(kept.Assign(Reshape(Reshape(x[0], {2, 1}) + 1, {2})));
    return Tensors{Reshape(-x[0], {1, 2}), old};
  });
  const Tensor x = Constant({1.0, 2.0});
  const Tensors first = f({x}).value();
  const Tensors second = f({x * 10}).value();
  ASSERT_OK(f({x * 100}).status());
  EXPECT_THAT(x, HasValues({1, 2}));
  EXPECT_THAT(first, ElementsAre(HasValues({-1, -2}), HasValues({0, 0})));
  EXPECT_THAT(second, ElementsAre(HasValues({-10, -20}), HasValues({2, 3})));
}

TEST(TracePlan, ALongChainNeedsFewBuffers) {
  const TracedFunction f([](Arguments x) {
    Tensor y = x[0];
    for (int i = 0; i < 20; ++i) y = Softmax(Tanh(y) + y);
    return y;
  });
  // One size whose buffers are planned, and one whose buffers come from the pool.
  for (const int64_t size : {1 << 14, 1 << 17}) {
    const Tensor x = Ones({size});
    ResetPeakMemory(x.device());
    const int64_t before = GetMemoryInfo(x.device()).current;
    ASSERT_OK(f({x}).status());
    EXPECT_LE(GetMemoryInfo(x.device()).peak - before, 4 * size * 4);
  }
}

// Ops chosen by `seed`, each on earlier values: fused ones, views, repeats and updates.
Tensors RandomProgram(uint32_t seed, const Variable& state, const Tensor& x) {
  std::mt19937 random(seed);
  Tensors values = {x, Ones(x.shape(), x.dtype())};
  const auto any = [&] {
    return values[values.size() - 1 - random() % std::min<size_t>(values.size(), 5)];
  };
  for (int i = 0; i < 30; ++i) {
    const Tensor a = any(), b = any();
    switch (random() % 12) {
      case 0:
      case 7:
        values.push_back(Tanh(a));
        break;
      case 8:
      case 9:
        values.push_back(a * b * 0.25);
        break;
      case 1:
      case 10:
        values.push_back(a - b);
        break;
      case 2:
        values.push_back(Reshape(Sin(Reshape(a, {-1})), x.shape()));
        break;
      case 3:
        values.push_back(Reshape(ExpandDims(a, 0), x.shape()));
        break;
      case 4:
        values.push_back(Reshape(Transpose(a, {1, 0}), x.shape()) * Mean(b));
        break;
      case 5:
        EXPECT_OK(random() % 2 == 0 ? state.Assign(a) : state.AssignAdd(a));
        break;
      case 6:
        values.push_back(state.Read());
        break;
      default:
        values.push_back(AddN({a, b, StopGradient(x)}) * 0.5);
    }
  }
  return {any(), any(), values[random() % values.size()], state.Read()};
}

TEST(TracePlan, RandomProgramsGiveTheEagerBits) {
  for (uint32_t seed = 0; seed < 44; ++seed) {
    const Shape shape = {2, seed < 30 ? 3 : seed < 42 ? 601 : 33'001};
    const Variable eager_state(Ones(shape)), traced_state(Ones(shape));
    const TracedFunction f([&](Arguments x) { return RandomProgram(seed, traced_state, x[0]); });
    Tensors expected, actual;
    for (int call = 0; call < 2; ++call) {
      const Tensor x = RandomNormal(shape);
      for (const Tensor& y : RandomProgram(seed, eager_state, x)) expected.push_back(y);
      const Tensors results = f({x}).value();
      actual.insert(actual.end(), results.begin(), results.end());
    }
    EXPECT_TRUE(ConcatV2(actual, 0).ToVector<float>().value() ==
                ConcatV2(expected, 0).ToVector<float>().value())
        << "seed " << seed;
  }
}

}  // namespace
}  // namespace backtape
