#include "c/io/checkpoint.h"

#include <cstdint>
#include <map>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "c/autodiff/runtime.h"
#include "c/core/status_macros.h"
#include "c/io/byte_source.h"
#include "c/io/errors.h"
#include "c/io/matching.h"
#include "c/io/safetensors_file.h"

namespace backtape {
namespace internal {
namespace {

constexpr int64_t kVersion = 1;
constexpr char kReservedPrefix[] = "backtape.";
constexpr char kVersionKey[] = "backtape.checkpoint_version";
constexpr char kModelPrefix[] = "model.";
constexpr char kOptimizerPrefix[] = "optimizer.";
constexpr char kRandomName[] = "random.state";

NamedVariables Flatten(const TrainingState& state) {
  const Generator& generator =
      state.generator != nullptr ? *state.generator : Runtime::Default().generator();
  NamedVariables all = {{kRandomName, generator.state()}};
  for (const auto& [name, variable] : state.model) all.push_back({kModelPrefix + name, variable});
  for (const auto& [name, variable] : state.optimizer) {
    all.push_back({kOptimizerPrefix + name, variable});
  }
  return all;
}

absl::Status CheckVersion(const FileMetadata& metadata) {
  const auto entry = metadata.find(kVersionKey);
  if (entry == metadata.end()) {
    return InvalidArgument("this safetensors file is not a checkpoint; load it as weights");
  }
  int64_t version = 0;
  if (!absl::SimpleAtoi(entry->second, &version) || version < 1) {
    return Damaged(Quoted(entry->second), " is not a checkpoint's format version");
  }
  if (version <= kVersion) return absl::OkStatus();
  return absl::UnimplementedError(absl::StrCat(
      "the checkpoint has format version ", version,
      ", but this release of backtape reads only up to version ", kVersion, "; use a newer one"));
}

absl::StatusOr<FileMetadata> ReadCheckpoint(const std::string& path, const TrainingState& state) {
  BACKTAPE_ASSIGN_OR_RETURN(const ByteSource source, ByteSource::Open(path));
  BACKTAPE_ASSIGN_OR_RETURN(SafetensorsHeader header, ReadSafetensorsHeader(source));
  BACKTAPE_RETURN_IF_ERROR(CheckVersion(header.metadata));
  const auto erase = [](auto& map, const char* prefix) {
    std::erase_if(map, [&](const auto& entry) { return absl::StartsWith(entry.first, prefix); });
  };
  erase(header.metadata, kReservedPrefix);
  if (state.optimizer.empty()) erase(header.arrays, kOptimizerPrefix);
  BACKTAPE_RETURN_IF_ERROR(AssignFromFile(Flatten(state), source, header, {}));
  return std::move(header.metadata);
}

absl::Status WriteCheckpoint(const std::string& path, const TrainingState& state,
                             FileMetadata metadata) {
  for (const auto& [key, value] : metadata) {
    if (absl::StartsWith(key, kReservedPrefix)) {
      return InvalidArgument("the metadata key ", Quoted(key), " is reserved");
    }
  }
  metadata[kVersionKey] = absl::StrCat(kVersion);
  BACKTAPE_ASSIGN_OR_RETURN(const TensorMap resources, ResourcesByName(Flatten(state)));
  return WriteSafetensors(path, resources, metadata);
}

}  // namespace
}  // namespace internal

absl::Status SaveCheckpoint(const std::string& path, const TrainingState& state,
                            const FileMetadata& metadata) {
  return internal::FileFunction("SaveCheckpoint", path,
                                [&] { return internal::WriteCheckpoint(path, state, metadata); });
}

absl::StatusOr<FileMetadata> LoadCheckpoint(const std::string& path, const TrainingState& state) {
  return internal::FileFunction("LoadCheckpoint", path,
                                [&] { return internal::ReadCheckpoint(path, state); });
}

}  // namespace backtape
