#include "examples/run_file.h"

#include <cstdio>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"

namespace backtape::examples {

constexpr char kEpochKey[] = "epochs_done";

absl::Status RunFile::Save(const TrainingState& state, int epochs_done) const {
  if (path.empty()) return absl::OkStatus();
  FileMetadata metadata = settings;
  metadata[kEpochKey] = absl::StrCat(epochs_done);
  return SaveCheckpoint(path, state, metadata);
}

absl::StatusOr<int> RunFile::Resume(const TrainingState& state) const {
  if (path.empty()) return 0;
  // The settings come first: they say more than a list of another model's variables would.
  const absl::StatusOr<TensorFile> file = LoadSafetensors(path);
  if (absl::IsNotFound(file.status())) {
    if (absl::Status status = Save(state, 0); !status.ok()) return status;
    return 0;
  }
  if (!file.ok()) return file.status();
  const auto saved = [&](const std::string& key) {
    const auto entry = file->metadata.find(key);
    return entry == file->metadata.end() ? "missing" : entry->second;
  };

  int epochs_done = 0;
  if (!absl::SimpleAtoi(saved(kEpochKey), &epochs_done) || epochs_done < 0) {
    return absl::InvalidArgumentError(path + " is not a checkpoint of this program");
  }
  std::string differences;
  for (const auto& [key, value] : settings) {
    if (saved(key) == value) continue;
    absl::StrAppend(&differences, "\n  its ", key, " is ", saved(key), ", not ", value);
  }
  if (!differences.empty()) {
    return absl::FailedPreconditionError(
        path + " belongs to another run. Use its settings, or another file:" + differences);
  }
  if (auto loaded = LoadCheckpoint(path, state); !loaded.ok()) return loaded.status();
  std::fprintf(stderr, "resuming after epoch %d\n", epochs_done);
  return epochs_done;
}

}  // namespace backtape::examples
