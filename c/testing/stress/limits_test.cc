// Goes far past the limits of docs/limits.md, in a process whose memory and CPU time are capped.
// The op table and the tests of the file formats have the limits of single ops and of files.

#include <sys/resource.h>

#include <cstdint>
#include <deque>
#include <filesystem>
#include <iterator>
#include <string>
#include <vector>

#include "absl/strings/str_join.h"
#include "c/backtape.h"
#include "c/testing/tensor_matchers.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace backtape {
namespace {

constexpr auto kExhausted = absl::StatusCode::kResourceExhausted;
constexpr auto kInvalid = absl::StatusCode::kInvalidArgument;

class LimitsTest : public testing::Test {
 protected:
  // A refusal that grows with the request would run into these.
  static void SetUpTestSuite() {
    const rlimit memory = {rlim_t{1} << 30, rlim_t{1} << 30};
    const rlimit seconds = {120, 120};
    ASSERT_EQ(setrlimit(RLIMIT_DATA, &memory), 0);
    ASSERT_EQ(setrlimit(RLIMIT_CPU, &seconds), 0);
    ASSERT_OK(SetNumThreads(1));
  }
};

TEST_F(LimitsTest, Rank) {
  EXPECT_OK(Ones(std::vector<int64_t>(16, 1)).status());
  for (const size_t rank : {17, 100'000}) {
    EXPECT_THAT(Ones(std::vector<int64_t>(rank, 1)).status(), FailsWith(kInvalid, "16"));
  }
}

TEST_F(LimitsTest, Elements) {
  EXPECT_THAT(Ones({1 << 29, 1 << 29}).status(), FailsWith(kExhausted, "Fill"));
  EXPECT_THAT(Ones({1 << 30, 1 << 30}).status(), FailsWith(kInvalid, "Fill"));
  EXPECT_THAT(Ones({INT64_MAX, INT64_MAX}).status(), FailsWith(kInvalid, "Fill"));
}

TEST_F(LimitsTest, OutputsOfAnOp) {
  EXPECT_THAT(Split(Ones({4}), 1 << 20).back().status(), FailsWith(kInvalid, "Split"));
  for (const int64_t count : {(int64_t{1} << 20) + 1, INT64_MAX}) {
    EXPECT_THAT(Split(Ones({0}), count)[0].status(), FailsWith(kInvalid, "limit is 1048576"));
  }
}

TEST_F(LimitsTest, InputsOfEinsum) {
  const auto product = [](size_t count) {
    return Einsum(absl::StrJoin(std::vector<std::string>(count, "a"), ","),
                  std::vector(count, Ones({3})));
  };
  EXPECT_THAT(product(1024), HasValues({3}));
  EXPECT_THAT(product(1'000'000).status(), FailsWith(kInvalid, "limit is 1024"));
}

TEST_F(LimitsTest, Nesting) {
  const Tensor x = Constant(0.0);
  std::deque<GradientTape> tapes(1000);
  EXPECT_THAT(Exp(x), HasValues({1}));
  while (tapes.size() < 100'000) tapes.emplace_back();
  EXPECT_THAT(Exp(x).status(), FailsWith(kExhausted, "Exp: tapes, scopes and blocks are nested"));
  while (tapes.size() > 2) tapes.pop_front();
  EXPECT_THAT(Exp(x), HasValues({1}));
}

TEST_F(LimitsTest, AJacobianThatCannotFit) {
  const Tensor x = Ones({1'000'000});
  GradientTape tape;
  tape.Watch(x);
  EXPECT_THAT(tape.Jacobian(x * x, {x}).status(), FailsWith(kExhausted, "Jacobian"));
}

TEST_F(LimitsTest, Subscripts) {
  const IntList many = std::vector<int64_t>(100'000, 1);
  EXPECT_THAT(StridedSlice(Ones({2}), many, many, many).status(), FailsWith(kInvalid, "33"));
}

TEST_F(LimitsTest, Windows) {
  EXPECT_THAT(MaxPool(Ones({1, 2, 2, 1}), {INT64_MAX, 1}).status(),
              FailsWith(kInvalid, "2147483647"));
}

TEST_F(LimitsTest, LbfgsHistory) {
  const Variable w(Ones({2}));
  Lbfgs lbfgs({w}, {.history_size = INT32_MAX});
  EXPECT_THAT(lbfgs.Step([&] { return Sum(w * w); }).status(), FailsWith(kInvalid, "10000"));
}

TEST_F(LimitsTest, Threads) {
  EXPECT_THAT(SetNumThreads(4097), FailsWith(kInvalid, "4096"));
  const auto threads = [] {
    return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {});
  };
  const int64_t before = threads();
  for (int count = 12; count > 0; --count) {
    ASSERT_OK(SetNumThreads(count));
    ASSERT_THAT(Mean(Ones({1 << 20}) + 1), HasValues({2}));
  }
  // The kernel may list a thread for a moment after it has been joined.
  EXPECT_LT(threads(), before + 12) << "a former count's threads live on";
}

}  // namespace
}  // namespace backtape
