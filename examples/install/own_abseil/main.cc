// A program that uses an Abseil of its own around a call to C code that uses backtape.

#include <cstdlib>
#include <iostream>

#include "absl/debugging/symbolize.h"
#include "absl/status/status.h"
#include "absl/strings/cord.h"

// The `main` of train_from_c.c, compiled under this name.
extern "C" int Train(int argc, char** argv);

int main(int argc, char** argv) {
  absl::InitializeSymbolizer(argv[0]);
  absl::Status before = absl::UnknownError("not trained yet");
  before.SetPayload("note", absl::Cord("backtape has statuses and cords too"));

  const absl::Status after = Train(argc, argv) == EXIT_SUCCESS ? absl::OkStatus() : before;
  std::cout << "Abseil " << ABSL_LTS_RELEASE_VERSION << ": " << before << ", then " << after
            << '\n';
  return after.ok() ? EXIT_SUCCESS : EXIT_FAILURE;
}
