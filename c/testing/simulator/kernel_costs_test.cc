// What single ops ask of a GPU at real sizes, and that the arrangements for such sizes are right.

#include <cstdint>
#include <vector>

#include "absl/functional/function_ref.h"
#include "c/backtape.h"
#include "c/testing/simulator/simulated_gpu.h"
#include "gtest/gtest.h"

namespace backtape {
namespace {

using internal::SimulatedGpu;

class KernelCosts : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_EQ(Synchronize(*DefaultDevice().value()), absl::OkStatus());
    gpu_.set_computes(false);
    gpu_.set_capacity(size_t{80} << 30);
  }

  void TearDown() override {
    ReleasePooledMemory(*DefaultDevice().value());
    gpu_.set_computes(true);
    gpu_.set_capacity(SimulatedGpu::kDefaultCapacity);
  }

  SimulatedGpu::Counts CostOf(absl::FunctionRef<absl::Status()> work) const {
    const SimulatedGpu::Counts before = gpu_.counts();
    EXPECT_EQ(work(), absl::OkStatus());
    return gpu_.counts() - before;
  }

  const SimulatedGpu gpu_{0};
};

TEST_F(KernelCosts, AttentionOfOneGpt2LayerTakesAtMost30Products) {
  for (const bool positions_first : {true, false}) {
    const Tensor x = positions_first ? Ones({8, 1024, 12, 64}) : Ones({8, 12, 1024, 64});
    const SimulatedGpu::Counts cost = CostOf([&] {
      GradientTape tape;
      tape.Watch(x);
      const Tensor y =
          ScaledDotProductAttention(x, x, x, {.causal = true, .positions_first = positions_first});
      return tape.Gradient(y, x).status();
    });
    EXPECT_GE(cost.products, 7);
    EXPECT_LE(cost.products, 30);
  }
}

// A thread's six divisions serve 32 floats, or 8 where the channels are not a multiple of four.
TEST_F(KernelCosts, AThreadFormsManyElementsOfThePatches) {
  for (const auto& [channels, floats] : {std::pair(64, 32), std::pair(3, 8)}) {
    const Tensor x = Ones({32, 56, 56, channels});
    const Tensor filter = Ones({3, 3, channels, 64});
    const auto cost =
        CostOf([&] { return Conv2D(x, filter, {.padding = Padding::kSame}).status(); });
    EXPECT_NEAR(9.0 * x.num_elements() / cost.threads, floats, 0.1);
  }
}

// A map has six doubles, which are loaded once for 64 floats.
TEST_F(KernelCosts, AThreadNormalisesManyRowsWithOneMap) {
  const Tensor x = Ones({32, 56, 56, 256});
  const Tensor row = Ones({256});
  const auto cost = CostOf([&] { return BatchNormInference(x, row, row, row, row).status(); });
  EXPECT_NEAR(1.0 * x.num_elements() / cost.threads, 64, 0.1);
}

TEST_F(KernelCosts, TopKSortsOnlyForALargeK) {
  const auto cost_of = [&](const Tensor& x, int64_t k) {
    return CostOf([&] { return TopKV2(x, k).values.status(); });
  };
  const Tensor logits = Ones({64, 50'257});
  const SimulatedGpu::Counts selection = cost_of(logits, 50);
  EXPECT_EQ(selection.sorts, 0);
  EXPECT_EQ(selection.launches, 3);
  EXPECT_LT(selection.bytes_allocated, logits.num_elements());
  EXPECT_EQ(cost_of(logits, 1000).sorts, 1);
  EXPECT_EQ(cost_of(Ones({50'257}, DType::kFloat64), 1000).sorts, 1);
}

TEST_F(KernelCosts, ProductsAreCutAt2To30) {
  constexpr int64_t kLimit = int64_t{1} << 30;
  const Tensor one = Ones({1, 1});
  for (const int64_t size : {kLimit, kLimit + 1}) {
    const Tensor column = Ones({size, 1});
    const Tensor row = Reshape(column, {1, size});
    const int64_t expected = size == kLimit ? 1 : 2;
    EXPECT_EQ(CostOf([&] { return MatMul(column, one).status(); }).products, expected);
    EXPECT_EQ(CostOf([&] { return MatMul(one, row).status(); }).products, expected);
    EXPECT_EQ(CostOf([&] { return MatMul(row, column).status(); }).products, expected);
  }
}

// Only at such a size does a thread take several batches of rows. The last band is short.
TEST(LargeBatchNorm, AgreesWithTheCpu) {
  const auto results_on = [](const Device& device) {
    const DeviceScope scope(device);
    const Tensor x = Generator(1).Uniform({16'395, 257});
    const Tensor scale = Generator(2).Uniform({257});
    GradientTape tape;
    tape.Watch(x);
    const Tensor y = BatchNorm(x, scale, scale).y;
    const Tensor gradient = tape.Gradient(y, x, {.output_gradients = {Square(x)}}).value()[0];
    return CopyToDevice(Pack({y, gradient}), CpuDevice());
  };
  const Tensor errors = Abs(results_on(*DefaultDevice().value()) - results_on(CpuDevice()));
  EXPECT_LE(Max(errors).Item<float>().value(), 5e-7);
}

}  // namespace
}  // namespace backtape
