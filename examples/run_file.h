// A checkpoint that belongs to one training run, and that no other run resumes from or replaces.

#ifndef BACKTAPE_EXAMPLES_RUN_FILE_H_
#define BACKTAPE_EXAMPLES_RUN_FILE_H_

#include <backtape/backtape.h>

#include <string>

namespace backtape::examples {

struct RunFile {
  // With an empty one, nothing is read or written.
  std::string path;
  // All that decides the run's result, by name.
  FileMetadata settings;

  absl::Status Save(const TrainingState& state, int epochs_done) const;

  // Restores `state`, and returns how many epochs are done. If there is no file it saves one, so
  // that a path that cannot be written fails before any work is lost.
  absl::StatusOr<int> Resume(const TrainingState& state) const;
};

}  // namespace backtape::examples

#endif  // BACKTAPE_EXAMPLES_RUN_FILE_H_
