// Runs the op table's own binary on emulated CPUs that lack the newer instruction sets.

#include <cstdio>
#include <string>

#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace backtape {
namespace {

#if defined(__x86_64__)
constexpr bool kIsX86 = true;
#else
constexpr bool kIsX86 = false;
#endif

struct Outcome {
  int status = -1;
  std::string output;
};

Outcome Shell(const std::string& command) {
  Outcome outcome;
  // NOLINTNEXTLINE(bugprone-command-processor): the commands are this file's own.
  FILE* pipe = popen((command + " 2>&1").c_str(), "r");
  if (pipe == nullptr) return outcome;
  for (int c = std::fgetc(pipe); c != EOF; c = std::fgetc(pipe)) {
    outcome.output += static_cast<char>(c);
  }
  outcome.status = pclose(pipe);
  return outcome;
}

// Emulation is some fifteen times slower, so this leaves out the large cases and most gradients.
constexpr char kLimit[] = "BACKTAPE_MOST_ELEMENTS=1000";
constexpr char kFilter[] = "*.Values/*:*.Gradients/Tanh:*.Gradients/MatMul:*.Gradients/Max";

void RunOpTable(const std::string& cpu, const std::string& best_instruction_set) {
  if (!kIsX86) GTEST_SKIP() << "the host is not x86-64";
  if (Shell("command -v qemu-x86_64").status != 0) GTEST_SKIP() << "qemu-x86_64 is not installed";
  // A clean environment keeps the inner GoogleTest away from this one's filter and result files.
  const Outcome outcome =
      Shell("env -i PATH=\"$PATH\" BACKTAPE_BEST_INSTRUCTION_SET=" + best_instruction_set + " " +
            kLimit + " qemu-x86_64 -cpu " + cpu +
            " c/testing/suites/op_table_test --gtest_filter='" + kFilter + "'");
  ASSERT_EQ(outcome.status, 0) << outcome.output;
  EXPECT_THAT(outcome.output, testing::HasSubstr("OK ] Table/OpTest.Values/Exp "));
  EXPECT_THAT(outcome.output, testing::HasSubstr("OK ] Table/OpTest.Gradients/MatMul "));
}

TEST(OlderCpusTest, NehalemRunsTheBaseline) { RunOpTable("Nehalem", "baseline"); }

TEST(OlderCpusTest, HaswellRunsAvx2) { RunOpTable("Haswell", "avx2"); }

}  // namespace
}  // namespace backtape
