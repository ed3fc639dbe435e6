// The fixture of tests that run the op table's suites on each instruction set.

#ifndef BACKTAPE_C_TESTING_SUITES_TARGETS_TEST_FIXTURE_H_
#define BACKTAPE_C_TESTING_SUITES_TARGETS_TEST_FIXTURE_H_

#include <cstdlib>
#include <string>
#include <utility>
#include <vector>

#include "c/runtime/runtime.h"
#include "c/testing/suites/op_suites.h"
#include "gtest/gtest.h"

namespace backtape::internal::op_table {

class TargetsTest : public testing::Test {
 protected:
  void SetUp() override {
    std::vector<InstructionSet> instruction_sets = AvailableInstructionSets();
    if (const char* best = std::getenv("BACKTAPE_BEST_INSTRUCTION_SET")) {
      instruction_sets = {Runtime::Default().instruction_set()};
      ASSERT_EQ(InstructionSetName(instruction_sets[0]), best);
    }
    absl::StatusOr<Targets> targets = CpuTargets(instruction_sets);
    ASSERT_EQ(targets.status(), absl::OkStatus());
    targets_ = *std::move(targets);
  }

  static void ExpectNone(const Failures& failures) {
    for (const std::string& failure : failures) ADD_FAILURE() << failure;
  }

  Targets targets_;
};

}  // namespace backtape::internal::op_table

#endif  // BACKTAPE_C_TESTING_SUITES_TARGETS_TEST_FIXTURE_H_
