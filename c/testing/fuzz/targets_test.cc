#include "c/testing/fuzz/targets.h"

#include <cstddef>
#include <string>
#include <vector>

#include "absl/strings/escaping.h"
#include "gtest/gtest.h"

namespace backtape::internal {
namespace {

class FuzzTargetTest : public testing::TestWithParam<size_t> {};

TEST_P(FuzzTargetTest, AcceptsItsSeedsAndSurvivesTheirHalves) {
  const FuzzTarget target = AllFuzzTargets()[GetParam()];
  const std::vector<std::string> seeds = target.seeds();
  ASSERT_FALSE(seeds.empty());
  for (const std::string& seed : seeds) {
    EXPECT_EQ(target.run(seed), absl::OkStatus()) << absl::CEscape(seed);
    const absl::Status status = target.run(seed.substr(0, seed.size() / 2));
    EXPECT_FALSE(absl::IsInternal(status)) << status << absl::CEscape(seed);
  }
}

INSTANTIATE_TEST_SUITE_P(All, FuzzTargetTest, testing::Range<size_t>(0, AllFuzzTargets().size()),
                         [](const auto& test) { return AllFuzzTargets()[test.param].name; });

}  // namespace
}  // namespace backtape::internal
