// libFuzzer's entry points. BACKTAPE_FUZZ_TARGET names the target, whose seeds are written to the
// folder BACKTAPE_FUZZ_SEEDS if that is set.

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <iostream>
#include <string>

#include "absl/strings/str_cat.h"
#include "c/testing/fuzz/targets.h"

namespace {

backtape::internal::FuzzTarget target;

}  // namespace

extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  const char* const name = std::getenv("BACKTAPE_FUZZ_TARGET");
  for (const auto& candidate : backtape::internal::AllFuzzTargets()) {
    if (name != nullptr && std::string(name) == candidate.name) target = candidate;
  }
  if (target.run == nullptr) {
    std::cerr << "BACKTAPE_FUZZ_TARGET must name a target of c/testing/fuzz\n";
    std::exit(2);
  }
  if (const char* const folder = std::getenv("BACKTAPE_FUZZ_SEEDS")) {
    for (int number = 0; const std::string& seed : target.seeds()) {
      std::ofstream(absl::StrCat(folder, "/seed", number++), std::ios::binary) << seed;
    }
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const absl::Status status = target.run({reinterpret_cast<const char*>(data), size});
  if (absl::IsInternal(status)) {
    std::cerr << status << '\n';
    std::abort();
  }
  return 0;
}
