// Fails each allocation of a load in turn, into every kind of variable that a load treats apart.

#include <backtape/backtape.h>

#include <cstdint>
#include <string>
#include <vector>

#include "absl/base/config.h"
#include "c/testing/stress/failing_allocation.h"
#include "c/testing/tensor_matchers.h"
#include "gtest/gtest.h"

namespace backtape {
namespace {

// The smallest weights that are deferred.
constexpr int64_t kSide = 64;

NamedVariables NewModel() {
  const Generator generator(1);
  return {{"deferred", nn::Dense(kSide, kSide, {.generator = generator}).weight},
          {"drawn", Variable(generator.Normal({kSide, kSide}))},
          {"ones", Variable(Ones({kSide, kSide}))}};
}

std::vector<std::vector<float>> ValuesOf(const NamedVariables& model) {
  std::vector<std::vector<float>> values;
  for (const auto& [name, variable] : model) {
    values.push_back(variable.Read().ToVector<float>().value());
  }
  return values;
}

void ExpectAllOrNothing(const std::string& path, const Device& device) {
  const auto before = ValuesOf(NewModel());
  const NamedVariables loaded = NewModel();
  ASSERT_OK(LoadWeights(path, loaded));
  const auto after = ValuesOf(loaded);
  int failures = 0;
  bool has_happened = true;
  for (int64_t position = 0; has_happened; ++position) {
    for (const bool lasts : {false, true}) {
      const NamedVariables model = NewModel();
      absl::Status status;
      {
        const internal::FailingAllocation failing(device, position, lasts);
        status = LoadWeights(path, model);
        has_happened = failing.has_happened();
      }
      failures += status.ok() ? 0 : 1;
      EXPECT_TRUE(status.ok() || absl::IsResourceExhausted(status)) << position << status;
      EXPECT_TRUE(ValuesOf(model) == (status.ok() ? after : before)) << position << status;
    }
  }
  EXPECT_GT(failures, 0);
}

TEST(Loading, ChangesAllOrNothingWhereverMemoryRunsOut) {
#ifdef ABSL_HAVE_THREAD_SANITIZER
  GTEST_SKIP() << "it runs on one thread";
#endif
  TensorMap values;
  for (const auto& [name, variable] : NewModel()) {
    values[name] = Cast(RandomNormal(variable.shape()), DType::kFloat16);
  }
  const std::string path = testing::TempDir() + "/weights";
  ASSERT_OK(SaveSafetensors(path, values));
  ExpectAllOrNothing(path, *DefaultDevice().value());
  ASSERT_OK(SaveNpz(path, values));
  ExpectAllOrNothing(path, *DefaultDevice().value());
}

}  // namespace
}  // namespace backtape
