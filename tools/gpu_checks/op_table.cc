// Runs a share of the op table on GPU:0, without a test framework, and prints its totals as it
// goes.
//
// Usage: op_table SUITE SHARD SHARDS
//
//   device    only finds the GPU
//   table     every suite of op_suites.h
//   enlarged  values and repeatability at large sizes
//   quick     values and errors, which is as much as compute-sanitizer has time for

#include "c/testing/rows/op_table.h"

#include <cstddef>
#include <iostream>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/numbers.h"
#include "c/core/status_macros.h"
#include "c/runtime/devices.h"
#include "c/testing/suites/op_suites.h"
#include "tools/gpu_checks/enlarged_rows.h"

namespace backtape::internal::op_table {
namespace {

struct Totals {
  void Add(const Failures& failures) {
    constexpr size_t kMostPrinted = 5;
    for (size_t i = 0; i < failures.size() && i < kMostPrinted; ++i) {
      std::cout << "FAIL " << failures[i] << '\n' << std::flush;
    }
    ++(failures.empty() ? passed : failed);
    // After each check, so that a run which is cut short still has its totals.
    std::cout << passed << " passed, " << failed << " failed\n" << std::flush;
  }

  int passed = 0;
  int failed = 0;
};

void CheckRow(const std::string& suite, const Row& row, const Targets& gpu, const Targets& cpu,
              Totals& totals) {
  if (suite == "enlarged") {
    const Row enlarged = Enlarged(row, *cpu[0].runtime);
    if (enlarged.cases.empty()) return;
    totals.Add(CheckValues(enlarged, gpu));
    return totals.Add(CheckRepeatability(enlarged, gpu));
  }
  totals.Add(CheckValues(row, gpu));
  totals.Add(CheckErrors(row, gpu));
  if (suite == "quick") return;
  totals.Add(CheckRepeatability(row, gpu));
  totals.Add(CheckJacobians(row, gpu));
  totals.Add(CheckPinnedGradients(row, gpu));
}

absl::Status Run(const std::vector<std::string>& arguments, Totals& totals) {
  size_t shard = 0;
  size_t shards = 0;
  const std::string suite = arguments.size() == 3 ? arguments[0] : "";
  if ((suite != "device" && suite != "table" && suite != "enlarged" && suite != "quick") ||
      !absl::SimpleAtoi(arguments[1], &shard) || !absl::SimpleAtoi(arguments[2], &shards) ||
      shard >= shards) {
    return InvalidArgument("usage: op_table device|table|enlarged|quick SHARD SHARDS");
  }
  BACKTAPE_ASSIGN_OR_RETURN(const Device* device, FindDevice("GPU:0"));
  if (suite == "device") {
    BACKTAPE_ASSIGN_OR_RETURN(const auto devices, ListDevices());
    std::cout << devices[1].name << " is " << devices[1].description << '\n';
    totals.Add({});
    return absl::OkStatus();
  }
  BACKTAPE_ASSIGN_OR_RETURN(const Targets cpu, CpuTargets({InstructionSet::kBest}));
  Targets gpu(1);
  BACKTAPE_ASSIGN_OR_RETURN(gpu[0], GpuTarget(*device));
  if (suite == "table" && shard == 0) totals.Add(CheckCoverage(AllRows(), gpu));
  for (size_t i = shard; i < AllRows().size(); i += shards) {
    CheckRow(suite, AllRows()[i], gpu, cpu, totals);
  }
  return absl::OkStatus();
}

}  // namespace
}  // namespace backtape::internal::op_table

int main(int argc, char** argv) {
  backtape::internal::op_table::Totals totals;
  const absl::Status status = backtape::internal::op_table::Run({argv + 1, argv + argc}, totals);
  if (!status.ok()) totals.Add({std::string(status.message())});
  return totals.failed == 0 ? 0 : 1;
}
