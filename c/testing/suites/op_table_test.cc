// Runs the op table on each instruction set. If BACKTAPE_BEST_INSTRUCTION_SET names one, as it does
// under emulators, the table runs on that alone, and fails unless the library would choose it.
// Where the default device is a GPU, the table runs there too; on a simulated one, there alone.
// BACKTAPE_MOST_ELEMENTS leaves out the cases that have a larger input.
// BACKTAPE_FAMILY chooses the rows of one family.

#include "c/testing/rows/op_table.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <utility>

#include "c/backtape.h"
#include "c/testing/simulator/simulated_gpu.h"
#include "c/testing/suites/forward_suite.h"
#include "c/testing/suites/linearity_suite.h"
#include "c/testing/suites/op_suites.h"
#include "c/testing/suites/targets_test_fixture.h"
#include "c/testing/suites/traced_suite.h"
#include "c/testing/suites/traits_suite.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace backtape::internal::op_table {
namespace {

const Rows& ChosenRows() {
  static const Rows* const rows = [] {
    const char* family = std::getenv("BACKTAPE_FAMILY");
    return family != nullptr ? new Rows(RowsOfFamily(family)) : &AllRows();
  }();
  return *rows;
}

class OpTest : public TargetsTest, public testing::WithParamInterface<size_t> {
 protected:
  void SetUp() override {
    TargetsTest::SetUp();
    const absl::StatusOr<const Device*> device = DefaultDevice();
    ASSERT_EQ(device.status(), absl::OkStatus());
    if (*device == &CpuDevice()) return;
    if (SimulatedGpu::Of(**device)) targets_.clear();
    absl::StatusOr<Target> gpu = GpuTarget(**device);
    ASSERT_EQ(gpu.status(), absl::OkStatus());
    targets_.push_back(*std::move(gpu));
  }

  static Row row() {
    Row row = ChosenRows()[GetParam()];
    if (const char* most = std::getenv("BACKTAPE_MOST_ELEMENTS")) {
      std::erase_if(row.cases, [limit = std::strtoll(most, nullptr, 10)](const Case& call) {
        return std::ranges::any_of(call.inputs,
                                   [&](const Input& input) { return Count(input.shape) > limit; });
      });
    }
    return row;
  }
};

TEST_P(OpTest, Values) { ExpectNone(CheckValues(row(), targets_)); }
TEST_P(OpTest, Repeatability) { ExpectNone(CheckRepeatability(row(), targets_)); }
TEST_P(OpTest, Traced) { ExpectNone(CheckTraced(row(), targets_)); }
TEST_P(OpTest, Errors) { ExpectNone(CheckErrors(row(), targets_)); }
TEST_P(OpTest, Linearity) { ExpectNone(CheckLinearity(row(), targets_)); }
TEST_P(OpTest, Traits) { ExpectNone(CheckTraits(row(), targets_)); }

TEST_P(OpTest, ForwardMode) { ExpectNone(CheckForwardMode(row(), targets_)); }
TEST_P(OpTest, Gradients) {
  ExpectNone(CheckJacobians(row(), targets_));
  ExpectNone(CheckPinnedGradients(row(), targets_));
}

// GoogleTest fails a suite that has no parameters, as it would for a misspelt family.
INSTANTIATE_TEST_SUITE_P(Table, OpTest, testing::Range<size_t>(0, ChosenRows().size()),
                         [](const auto& test) { return ChosenRows()[test.param].op; });

}  // namespace
}  // namespace backtape::internal::op_table
