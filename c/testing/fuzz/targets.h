// What the fuzzers try. `tools/check_release fuzz` runs each target under libFuzzer.

#ifndef BACKTAPE_C_TESTING_FUZZ_TARGETS_H_
#define BACKTAPE_C_TESTING_FUZZ_TARGETS_H_

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"

namespace backtape::internal {

struct FuzzTarget {
  const char* name;
  // Returns the error that refused the input. Internal stands for a broken promise.
  absl::Status (*run)(absl::string_view input);
  // Inputs that are accepted.
  std::vector<std::string> (*seeds)();
};

std::vector<FuzzTarget> ParserFuzzTargets();
FuzzTarget OpCallFuzzTarget();

inline std::vector<FuzzTarget> AllFuzzTargets() {
  std::vector<FuzzTarget> targets = ParserFuzzTargets();
  targets.push_back(OpCallFuzzTarget());
  return targets;
}

}  // namespace backtape::internal

#endif  // BACKTAPE_C_TESTING_FUZZ_TARGETS_H_
