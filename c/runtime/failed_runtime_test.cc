// A process in which the default runtime cannot be made.

#include "absl/status/status.h"
#include "c/ops/formula_ops.h"
#include "c/runtime/runtime.h"
#include "c/testing/tensor_matchers.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace backtape {

absl::Status FailToRegister(GradientRegistry* registry) __asm__(
    "__wrap__ZN8backtape25RegisterStandardGradientsEPNS_16GradientRegistryE");

absl::Status FailToRegister(GradientRegistry* /*registry*/) {
  return absl::AlreadyExistsError("Exp has a gradient already");
}

namespace {

TEST(FailedRuntimeTest, EveryUseGivesTheReason) {
  const auto gives_the_reason =
      FailsWith(absl::StatusCode::kAlreadyExists,
                "the default runtime could not be made: Exp has a gradient already");
  EXPECT_THAT(Constant(1.0).status(), gives_the_reason);
  EXPECT_THAT(Exp(1.0).status(), gives_the_reason);
  EXPECT_THAT(RandomNormal({2}).status(), gives_the_reason);
  EXPECT_THAT(SetNumThreads(1), gives_the_reason);
  EXPECT_THAT(Runtime::Default().SetInstructionSet(InstructionSet::kBest), gives_the_reason);
  EXPECT_EQ(Runtime::Default().num_threads(), 0);
}

}  // namespace
}  // namespace backtape
