// The main function of every test: GoogleTest's, with a check that no test leaks a tensor.

#include <cstdint>

#include "c/eager/abstract_tensor_handle.h"
#include "c/runtime/runtime.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace {

class LeakCheck : public testing::EmptyTestEventListener {
 public:
  void OnTestStart(const testing::TestInfo& /*test*/) override {
    live_before_ = backtape::internal::LiveHandleCount();
  }

  void OnTestEnd(const testing::TestInfo& /*test*/) override {
    EXPECT_EQ(backtape::internal::LiveHandleCount(), live_before_) << "the test leaked handles";
  }

 private:
  int64_t live_before_ = 0;
};

}  // namespace

int main(int argc, char** argv) {
  backtape::internal::StartCountingHandles();
  // The default runtime keeps its generator's state for good, which is no test's leak.
  backtape::Runtime::Default();
  testing::InitGoogleMock(&argc, argv);
  testing::UnitTest::GetInstance()->listeners().Append(new LeakCheck);
  return RUN_ALL_TESTS();
}
