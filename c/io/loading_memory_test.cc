// What a load into a model allocates, and that its savings change no value.

#include <cstdint>
#include <fstream>
#include <functional>
#include <string>

#include "absl/strings/str_cat.h"
#include "c/backtape.h"
#include "c/io/test_archives.h"
#include "c/io/test_files.h"
#include "gmock/gmock.h"

namespace backtape {
namespace {

class LoadingMemory : public FileTest {
 protected:
  static constexpr int kWeights = 8;
  // More than one piece of a file, and no multiple of a vector's width.
  static constexpr int64_t kRows = 301, kColumns = 251;

  LoadingMemory() {
    for (int i = 0; i < kWeights; ++i) {
      values_[absl::StrCat(i)] = Cast(RandomNormal({kRows, kColumns}), DType::kBFloat16);
    }
    EXPECT_OK(SaveSafetensors(Path(), values_));
  }

  // The peak of building a model and loading it, in units of the model's size.
  double PeakOfLoading(const Device& device, const std::function<Variable()>& make) const {
    const DeviceScope scope(device);
    ResetPeakMemory(device);
    const int64_t before = GetMemoryInfo(device).current;
    NamedVariables model;
    for (const auto& [name, value] : values_) model.push_back({name, make()});
    EXPECT_OK(LoadWeights(Path(), model));
    const MemoryInfo after = GetMemoryInfo(device);
    constexpr double kModelBytes = kWeights * kRows * kColumns * sizeof(float);
    EXPECT_NEAR(static_cast<double>(after.current - before) / kModelBytes, 1, 0.02);
    for (const auto& [name, variable] : model) {
      EXPECT_TRUE(Exactly(variable) == Exactly(Cast(values_.at(name), DType::kFloat32))) << name;
    }
    return static_cast<double>(after.peak - before) / kModelBytes;
  }

  TensorMap values_;
  const Device& device_ = *DefaultDevice().value();
};

TEST_F(LoadingMemory, NewLayersNeedOnlyTheirWeights) {
  EXPECT_LT(PeakOfLoading(device_, [] { return nn::Dense(kColumns, kRows).weight; }), 1.02);
}

TEST_F(LoadingMemory, SoDoVariablesOfEqualElementsOnTheHost) {
  EXPECT_LT(PeakOfLoading(CpuDevice(), [] { return Variable(Ones({kRows, kColumns})); }), 1.02);
}

TEST_F(LoadingMemory, OtherVariablesAlsoNeedTheFilesSize) {
  EXPECT_LT(PeakOfLoading(device_, [] { return Variable(RandomNormal({kRows, kColumns})); }), 1.52);
}

TEST_F(LoadingMemory, AFailureAtTheEndLeavesEveryKindOfVariableAsItWas) {
  const auto make = [] {
    const Generator generator(3);
    const Shape shape = {kRows, kColumns};
    return NamedVariables{
        {"0", nn::Dense(kColumns, kRows, {.generator = generator}).weight},
        {"1", Variable(Fill(shape, Constant(-0.0)))},
        {"2", Variable(generator.Normal(shape))},
        {"3", Variable(ConcatV2({Ones({kRows - 1, kColumns}), Zeros({1, kColumns})}, 0))},
        {"4", Variable(Fill(shape, Constant(2.5F)))}};
  };
  const NamedVariables model = make();
  NamedVariables contradicted = model;
  const Variable tied(Zeros({kRows, kColumns}));
  contradicted.insert(contradicted.end(), {{"5", tied}, {"6", tied}});
  EXPECT_THAT(LoadWeights(Path(), contradicted, {.allow_extra = true}), IsInvalid("values differ"));
  const NamedVariables untouched = make();
  for (size_t i = 0; i < model.size(); ++i) {
    EXPECT_TRUE(Exactly(model[i].variable) == Exactly(untouched[i].variable)) << i;
  }
}

TEST_F(LoadingMemory, EveryHalfWidensAsCastDoes) {
  std::string bits;
  for (int i = 0; i < 1 << 16; ++i) bits += LittleEndian(i, 2);
  for (const DType narrow : {DType::kFloat16, DType::kBFloat16}) {
    const DeviceScope scope(CpuDevice());
    const Tensor halves = Tensor::FromBytes(narrow, {1 << 16}, bits.data(), bits.size());
    ASSERT_OK(SaveSafetensors(Path(), {{"w", halves}}));
    for (const DType wide : {DType::kFloat32, DType::kFloat64}) {
      const Variable w(Zeros({1 << 16}, wide));
      ASSERT_OK(LoadWeights(Path(), {{"w", w}}));
      EXPECT_TRUE(Exactly(w) == Exactly(Cast(halves, wide)));
    }
  }
}

}  // namespace
}  // namespace backtape
