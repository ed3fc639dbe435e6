// What the examples' command lines have in common.

#ifndef BACKTAPE_EXAMPLES_COMMAND_LINE_H_
#define BACKTAPE_EXAMPLES_COMMAND_LINE_H_

#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

#include "absl/flags/parse.h"
#include "absl/flags/usage.h"
#include "absl/status/status.h"

namespace backtape::examples {

// `bazel run` changes the working folder, and a relative path means the one it was typed in. An
// empty path stays empty.
inline std::string TypedPath(const std::string& path) {
  const char* typed_in = std::getenv("BUILD_WORKING_DIRECTORY");
  if (path.empty() || path[0] == '/' || typed_in == nullptr) return path;
  return std::string(typed_in) + "/" + path;
}

// The `main` of a program that takes only flags. It prints any error after the program's `name`.
inline int Main(int argc, char** argv, const char* name, const char* usage, absl::Status (*run)()) {
  absl::SetProgramUsageMessage(usage);
  const std::vector<char*> arguments = absl::ParseCommandLine(argc, argv);
  const absl::Status status =
      arguments.size() > 1
          ? absl::InvalidArgumentError(std::string("unexpected argument ") + arguments[1])
          : run();
  if (status.ok()) return 0;
  std::fprintf(stderr, "%s: %s\n", name, std::string(status.message()).c_str());
  return 1;
}

}  // namespace backtape::examples

#endif  // BACKTAPE_EXAMPLES_COMMAND_LINE_H_
