// What small cases do not reach in reductions, softmax, transposes, gathers and random draws:
// tiles, vector tails, threads, long sums and statistics.

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <numbers>
#include <numeric>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "c/core/shape.h"
#include "c/kernels/cpu/instruction_set.h"
#include "c/kernels/math/random.h"
#include "c/ops/array_ops.h"
#include "c/ops/gather_ops.h"
#include "c/ops/plans/shape_rules.h"
#include "c/ops/random_ops.h"
#include "c/ops/reduction_ops.h"
#include "c/ops/softmax_ops.h"
#include "c/ops/transpose_ops.h"
#include "c/runtime/runtime.h"
#include "c/tensor/current_context.h"
#include "c/tensor/device_scope.h"
#include "c/tensor/tensor.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace backtape::internal {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsNan;

constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr float kNan = std::numeric_limits<float>::quiet_NaN();

template <typename T>
std::vector<T> Values(const Tensor& tensor) {
  return tensor.ToVector<T>().value();
}

// Scattered integers in [0, limit).
template <typename T>
std::vector<T> Integers(const Shape& shape, uint64_t limit) {
  std::vector<T> values(NumElements(shape));
  for (size_t i = 0; i < values.size(); ++i) values[i] = static_cast<T>(MixBits(i + 1) % limit);
  return values;
}

// For each element of `shape` in order, its position times `strides`.
std::vector<int64_t> Offsets(const Shape& shape, const IntList& strides) {
  std::vector<int64_t> offsets = {0};
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    std::vector<int64_t> longer;
    for (int64_t offset : offsets) {
      for (int64_t i = 0; i < shape[axis]; ++i) longer.push_back(offset + i * strides[axis]);
    }
    offsets = std::move(longer);
  }
  return offsets;
}

class KernelTest : public testing::TestWithParam<InstructionSet> {
 protected:
  std::unique_ptr<Runtime> runtime_ =
      Runtime::Create({.num_threads = 2, .instruction_set = GetParam()}).value();
  ContextScope scope_{runtime_->context()};
};

// tools/check_release reads these names to see which instruction sets ran.
INSTANTIATE_TEST_SUITE_P(InstructionSets, KernelTest, testing::ValuesIn(AvailableInstructionSets()),
                         [](const auto& info) {
                           return std::string(InstructionSetName(info.param));
                         });

TEST_P(KernelTest, LongSumsAreAccurateAlongAnyAxis) {
  constexpr int64_t kCount = int64_t{1} << 25;
  const Tensor x = Fill({2 * kCount}, 0.1F);
  const auto right = testing::FloatNear(0.1F * kCount, 1e-5F * 0.1F * kCount);
  EXPECT_THAT(Values<float>(Sum(Reshape(x, {2, kCount}), 1)), ElementsAre(right, right));
  EXPECT_THAT(Values<float>(Sum(Reshape(x, {kCount, 2}), 0)), ElementsAre(right, right));
  EXPECT_THAT(Values<float>(Sum(Reshape(x, {8192, 2, 4096}), {0, 2})), ElementsAre(right, right));
  EXPECT_THAT(Values<float>(Mean(x)), ElementsAre(0.1F));
}

TEST_P(KernelTest, MeanFitsWhereTheSumDoesNot) {
  EXPECT_THAT(Values<float>(Mean(Constant({3e38F, 3e38F}))), ElementsAre(3e38F));
  EXPECT_THAT(Values<double>(Mean(Constant({1e308, 1e308, 1e-300, 1e-300}, {2, 2}), 1)),
              ElementsAre(1e308, 1e-300));
}

template <typename T>
void CheckReductions(const Shape& shape) {
  const std::vector<T> values = Integers<T>(shape, 100);
  const Tensor x = Constant(values, shape);
  for (uint64_t bits = 0; bits < uint64_t{1} << shape.size(); ++bits) {
    const Shape kept = ReducedShape(shape, bits, /*keep_dims=*/true);
    IntList axes;
    IntList strides;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (AxisSet(bits)[axis]) axes.push_back(static_cast<int64_t>(axis));
      strides.push_back(AxisSet(bits)[axis] ? 0 : NumElements(Sizes(kept, axis + 1)));
    }
    SCOPED_TRACE(shape.ToString() + " along " + axes.ToString());
    const std::vector<int64_t> targets = Offsets(shape, strides);
    std::vector<int64_t> sums(NumElements(kept));
    std::vector<T> maxima(sums.size());
    std::vector<int64_t> seen(sums.size());
    std::vector<int64_t> positions(sums.size());
    for (size_t i = 0; i < values.size(); ++i) {
      const int64_t target = targets[i];
      sums[target] += static_cast<int64_t>(values[i]);
      if (values[i] > maxima[target]) {
        maxima[target] = values[i];
        positions[target] = seen[target];
      }
      ++seen[target];
    }
    EXPECT_EQ(Values<T>(Sum(x, axes)), std::vector<T>(sums.begin(), sums.end()));
    EXPECT_EQ(Values<T>(Max(x, axes)), maxima);
    if (axes.size() == 1) {
      EXPECT_EQ(Values<int64_t>(ArgMax(x, axes[0])), positions);
    }
  }
}

TEST_P(KernelTest, ReductionsMatchPlainLoops) {
  for (const Shape& shape : std::vector<Shape>{
           {2, 70001}, {40003, 3}, {2, 131, 1031}, {7, 33, 1, 37, 11}, {3, 70, 15}, {}}) {
    CheckReductions<float>(shape);
    CheckReductions<int64_t>(shape);
    CheckReductions<uint8_t>(shape);
  }
}

TEST_P(KernelTest, TheFirstNanOrMaximumWinsInAnyLaneOrTile) {
  constexpr int64_t kRows = 70003;
  for (int64_t columns : {1, 19}) {
    for (int64_t row : {0, 5, 37, 300, 65536, 70001}) {
      SCOPED_TRACE(testing::Message() << "row " << row << " of " << columns << " columns");
      const auto planted = [&](float first, float last) {
        std::vector<float> values(kRows * columns, -1);
        std::fill_n(values.begin() + row * columns, columns, first);
        std::fill_n(values.end() - columns, columns, last);
        return Constant(values, {kRows, columns});
      };
      EXPECT_THAT(Values<float>(Max(planted(kNan, kInfinity), 0)), Each(IsNan()));
      EXPECT_THAT(Values<int64_t>(ArgMax(planted(kNan, kNan), 0)), Each(row));
      EXPECT_THAT(Values<int64_t>(ArgMax(planted(2, 2), 0)), Each(row));
      EXPECT_THAT(Values<int64_t>(ArgMax(planted(kInfinity, kNan), 0)), Each(kRows - 1));
    }
  }
}

TEST_P(KernelTest, SoftmaxAndItsLossesMatchPlainLoops) {
  for (const Shape& shape : std::vector<Shape>{{70, 3}, {1700, 10}, {90, 37}, {3, 50001}}) {
    SCOPED_TRACE(shape.ToString());
    const int64_t classes = shape[1];
    std::vector<float> logits = Integers<float>(shape, 12);
    const std::vector<int32_t> labels = Integers<int32_t>({shape[0]}, classes - 1);
    std::vector<float> doubled_labels(logits.size());
    for (int64_t i = 0; i < shape[0]; ++i) {
      logits[(i + 1) * classes - 1] = -kInfinity;
      doubled_labels[i * classes + labels[i]] = 2;
    }
    const Tensor x = Constant(logits, shape);
    const auto softmax = Values<float>(Softmax(Constant(logits, shape)));
    const auto log_softmax = Values<float>(LogSoftmax(Constant(logits, shape)));
    const auto sparse = Values<float>(SparseSoftmaxCrossEntropy(x, Constant(labels)));
    const auto dense = Values<float>(SoftmaxCrossEntropy(x, Constant(doubled_labels, shape)));
    for (int64_t i = 0; i < shape[0]; ++i) {
      const int64_t first = i * classes;
      const int64_t masked = first + classes - 1;
      double total = 0;
      for (int64_t j = first; j < masked; ++j) total += std::exp(double{logits[j]});
      for (int64_t j = first; j < masked; ++j) {
        ASSERT_NEAR(softmax[j] * total / std::exp(double{logits[j]}), 1, 1e-6);
        ASSERT_NEAR(log_softmax[j], logits[j] - std::log(total), 2e-6);
      }
      ASSERT_EQ(softmax[masked], 0);
      ASSERT_EQ(log_softmax[masked], -kInfinity);
      ASSERT_EQ(sparse[i], -log_softmax[first + labels[i]]);
      ASSERT_EQ(dense[i], 2 * sparse[i]);
    }
  }
}

template <typename T>
void CheckTransposes(const Shape& shape) {
  const std::vector<T> values = Integers<T>(shape, 1 << 20);
  const Tensor x = Constant(values, shape);
  IntList perm = shape;
  std::iota(perm.begin(), perm.end(), 0);
  do {
    Shape sizes;
    IntList strides;
    for (int64_t axis : perm) {
      sizes.push_back(shape[axis]);
      strides.push_back(NumElements(Sizes(shape, axis + 1)));
    }
    std::vector<T> expected;
    for (int64_t offset : Offsets(sizes, strides)) expected.push_back(values[offset]);
    EXPECT_EQ(Values<T>(Transpose(x, perm)), expected) << shape << " by " << perm;
  } while (std::next_permutation(perm.begin(), perm.end()));
}

TEST_P(KernelTest, TransposesMatchPlainLoops) {
  for (const Shape& shape : std::vector<Shape>{
           {517, 263}, {70, 1024}, {3, 5, 5003}, {67, 1, 18, 70}, {2, 3, 4, 5, 2}, {1, 1}, {}}) {
    CheckTransposes<float>(shape);
    CheckTransposes<int64_t>(shape);
    CheckTransposes<uint8_t>(shape);
  }
}

TEST_P(KernelTest, BatchedGatherAndScatterMatchPlainLoops) {
  constexpr int64_t kSize = 7;
  for (const Shape& gathered :
       std::vector<Shape>{{2, 3, 20001, 1}, {3, 50, 101, 5}, {2, 1, 600, 300}, {1, 1, 2, 70001}}) {
    SCOPED_TRACE(gathered.ToString());
    const int64_t count = gathered[2];
    const int64_t inner = gathered[3];
    const Shape shape = {gathered[0], gathered[1], kSize, inner};
    const std::vector<float> params = Integers<float>(shape, 1000);
    const std::vector<float> updates = Integers<float>(gathered, 10);
    const std::vector<int32_t> indices = Integers<int32_t>({gathered[0], count}, kSize);
    std::vector<float> read;
    std::vector<float> added = params;
    for (int64_t i = 0; i < NumElements(gathered); ++i) {
      const int64_t group = i / inner / count;
      const int64_t index = indices[group / gathered[1] * count + i / inner % count];
      const int64_t offset = (group * kSize + index) * inner + i % inner;
      read.push_back(params[offset]);
      added[offset] += updates[i];
    }
    const Tensor x = Constant(params, shape);
    const Tensor at = Constant(indices, {gathered[0], count});
    const Tensor y = Constant(updates, gathered);
    EXPECT_EQ(Values<float>(AxisScatterAdd(x, at, y, 2, 1)), added);
    EXPECT_EQ(Values<float>(AxisScatterAdd(Constant(params, shape), at, y, 2, 1)), added);
    EXPECT_EQ(Values<float>(GatherV2(x, at, 2, 1)), read);
  }
}

TEST_P(KernelTest, ErrorsSayWhereTheValueIs) {
  const DeviceScope scope(CpuDevice());
  const Tensor indices = Constant({0, 1, -1, 3}, {2, 2});
  EXPECT_THAT(GatherV2(Zeros({3, 0}), indices).status().ToString(),
              HasSubstr("`indices` holds -1 at [1, 0], which is outside [0, 3)"));
  EXPECT_THAT(SparseSoftmaxCrossEntropy(Zeros({2, 3}), Constant({2, 3})).status().ToString(),
              HasSubstr("`labels` holds 3 at [1]"));
  std::vector<float> values(300000);
  values[200001] = -kInfinity;
  values[299999] = kNan;
  EXPECT_THAT(CheckNumerics(Constant(values, {3, 100000}), "loss").status().ToString(),
              HasSubstr("loss: `tensor` holds NaN at [2, 99999] and infinity at [2, 1]"));
}

TEST_P(KernelTest, EmptyTensorsWithHugeSizesTakeNoWork) {
  constexpr int64_t kHuge = int64_t{1} << 28;
  const Tensor x = Zeros({kHuge, 0, kHuge});
  for (const Tensor& y : {Sum(x, 0), Mean(x, 2), ArgMax(x, 0), Softmax(x), Transpose(x),
                          GatherV2(x, Constant({1, 2}), 2)}) {
    EXPECT_TRUE(y.ok()) << y.status();
  }
  EXPECT_THAT(Values<float>(Max(x)), ElementsAre(-kInfinity));
}

TEST_P(KernelTest, ResultsDoNotDependOnTheThreads) {
  const auto results = [&](int threads) {
    EXPECT_TRUE(runtime_->SetNumThreads(threads).ok());
    const Tensor x = KeyedRandomNormal(Constant<int64_t>(1), {601, 701}, DType::kFloat64);
    const Tensor indices = Constant(Integers<int32_t>({601}, 20));
    std::vector<std::vector<double>> values;
    for (const Tensor& y : {x, Sum(x), Sum(x, 0), Mean(x, 1), Softmax(x),
                            SparseSoftmaxCrossEntropy(x, indices), AxisScatterAdd(x, indices, x)}) {
      values.push_back(Values<double>(y));
    }
    return values;
  };
  const auto serial = results(1);
  EXPECT_TRUE(results(2) == serial);
  EXPECT_TRUE(results(7) == serial);
}

// `x` has been mapped so that it should be independent and uniform in [0, 1).
void ExpectIndependentUniform(const std::vector<double>& x) {
  constexpr size_t kBins = 32;
  for (size_t lag : {1, 2, 4, 128, 16384}) {
    std::vector<double> counts(kBins * kBins);
    const auto bin = [&](size_t i) { return static_cast<size_t>(x[i] * kBins); };
    double pairs = 0;
    for (size_t i = 0; i + lag < x.size(); ++i) {
      if (i / lag % 2 != 0) continue;
      ++counts.at(bin(i) * kBins + bin(i + lag));
      ++pairs;
    }
    const double expected = pairs / (kBins * kBins);
    double chi_squared = 0;
    for (double count : counts) chi_squared += (count - expected) * (count - expected) / expected;
    constexpr double kFreedom = kBins * kBins - 1;
    EXPECT_NEAR(chi_squared, kFreedom, 5 * std::sqrt(2 * kFreedom)) << "lag " << lag;
  }
}

template <typename T>
void CheckDraws(double tolerance) {
  constexpr int64_t kCount = (1 << 18) + 6;
  const Tensor key = Constant<int64_t>(-42);
  const auto uniform = Values<T>(KeyedRandomUniform(key, {kCount}, DTypeOf<T>()));
  const auto normal = Values<T>(KeyedRandomNormal(key, {kCount}, DTypeOf<T>()));
  ExpectIndependentUniform({uniform.begin(), uniform.end()});
  std::vector<double> quantiles;
  quantiles.reserve(kCount);
  for (double z : normal) quantiles.push_back(std::erfc(-z / std::numbers::sqrt2) / 2);
  ExpectIndependentUniform(quantiles);

  for (int64_t i = 0; i < kCount; i += 2) {
    const double radius = std::sqrt(-2 * std::log1p(-double{uniform[i]}));
    const double angle = 2 * std::numbers::pi * (uniform[i + 1] - 0.5);
    ASSERT_NEAR(normal[i], radius * std::cos(angle), tolerance * radius);
    ASSERT_NEAR(normal[i + 1], radius * std::sin(angle), tolerance * radius);
  }
  EXPECT_EQ(Values<T>(KeyedRandomNormal(key, {7}, DTypeOf<T>())),
            std::vector<T>(normal.begin(), normal.begin() + 7));
}

TEST_P(KernelTest, DrawsHaveTheirDistributions) {
  CheckDraws<float>(1e-6);
  CheckDraws<double>(2e-15);
}

std::vector<uint32_t> PhiloxWords(PhiloxBlock<uint64_t> counter, uint64_t key) {
  const PhiloxBlock<uint64_t> x = Philox(counter, key);
  const uint64_t words[] = {x.w0, x.w1, x.w2, x.w3};
  return {words, words + 4};
}

TEST_P(KernelTest, UniformDrawsArePhiloxOfTheirPosition) {
  constexpr int64_t kKey = 0x123456789abcdef;
  constexpr int64_t kBlocks = 9001;
  const Tensor key = Constant(kKey);
  const auto floats = Values<float>(KeyedRandomUniform(key, {kBlocks, 4}, DType::kFloat32));
  const auto doubles = Values<double>(KeyedRandomUniform(key, {kBlocks, 2}, DType::kFloat64));
  for (uint64_t block = 0; block < kBlocks; ++block) {
    const std::vector<uint32_t> words = PhiloxWords({block, 0, 0, 0}, kKey);
    for (size_t i = 0; i < 4; ++i) ASSERT_EQ(floats[4 * block + i], UniformFloat(words[i]));
    ASSERT_EQ(doubles[2 * block], UniformDouble(words[0], words[1]));
    ASSERT_EQ(doubles[2 * block + 1], UniformDouble(words[2], words[3]));
  }
}

// The vectors are those that the authors publish with Random123.
TEST(RandomTest, PhiloxGivesItsKnownAnswers) {
  EXPECT_THAT(PhiloxWords({0, 0, 0, 0}, 0),
              ElementsAre(0x6627e8d5U, 0xe169c58dU, 0xbc57ac4cU, 0x9b00dbd8U));
  EXPECT_THAT(PhiloxWords({~0U, ~0U, ~0U, ~0U}, ~uint64_t{0}),
              ElementsAre(0x408f276dU, 0x41c83b0eU, 0xa20bc7c6U, 0x6d5451fdU));
  EXPECT_THAT(PhiloxWords({0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344}, 0x299f31d0a4093822),
              ElementsAre(0xd16cfe09U, 0x94fdccebU, 0x5001e420U, 0x24126ea1U));
}

TEST(RandomTest, ExtremeBitsKeepTheRadiusFinite) {
  EXPECT_EQ(RadiusArgument(UniformFloat(0)), 1);
  EXPECT_EQ(RadiusArgument(UniformFloat(~0U)), 0x1p-24F);
  EXPECT_EQ(RadiusArgument(UniformDouble(~0U, ~0U)), 0x1p-53);
}

TEST(RandomTest, NeighbouringSeedsShareNoKeys) {
  std::set<int64_t> keys;
  for (int64_t seed = 0; seed < 100; ++seed) {
    int64_t state[] = {seed, 0};
    for (int i = 0; i < 100; ++i) keys.insert(TakeRandomKey(state));
    EXPECT_THAT(state, ElementsAre(seed, 100));
  }
  EXPECT_EQ(keys.size(), 10000U);
}

}  // namespace
}  // namespace backtape::internal
