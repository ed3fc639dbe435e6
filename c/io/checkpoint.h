// Checkpoints: all that a training run needs to go on exactly as if it had not stopped.
//
//   const TrainingState state = {.model = {{"w", w}, {"b", b}}, .optimizer = adam.State()};
//   absl::Status status = SaveCheckpoint(path, state, {{"step", "1000"}});
//   ...
//   absl::StatusOr<FileMetadata> metadata = LoadCheckpoint(path, state);
//
// A checkpoint is a safetensors file, whose layout is in docs/files.md.

#ifndef BACKTAPE_C_IO_CHECKPOINT_H_
#define BACKTAPE_C_IO_CHECKPOINT_H_

#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "c/io/safetensors.h"
#include "c/runtime/named_variable.h"
#include "c/runtime/random.h"

namespace backtape {

// It refers to the variables, so one object serves for a whole run.
struct TrainingState {
  NamedVariables model = {};
  // An optimizer's `State()`. It is stored by the names of the variables that it updates, which
  // `model` must have. If this is empty, loading skips what the file has of it.
  NamedVariables optimizer = {};
  // Borrowed. Null stands for the default runtime's.
  const Generator* generator = nullptr;
};

// Replaces the file atomically, as `SaveSafetensors` does. `metadata` is for your own state, such
// as the step; keys that start with "backtape." are reserved.
absl::Status SaveCheckpoint(const std::string& path, const TrainingState& state,
                            const FileMetadata& metadata = {});

// Restores all of `state` or, after an error, none, as `LoadWeights` does. Returns your metadata.
// NotFound if there is no such file, DataLoss if any byte of it has changed, and Unimplemented if
// it is of a newer format.
absl::StatusOr<FileMetadata> LoadCheckpoint(const std::string& path, const TrainingState& state);

}  // namespace backtape

#endif  // BACKTAPE_C_IO_CHECKPOINT_H_
