#include "c/io/checkpoint.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "absl/strings/strip.h"
#include "c/core/status_macros.h"
#include "c/io/byte_source.h"
#include "c/io/catalog.h"
#include "c/io/elements.h"
#include "c/io/errors.h"
#include "c/io/matching.h"
#include "c/io/safetensors_file.h"
#include "c/io/shards.h"
#include "c/runtime/runtime.h"
#include "c/tensor/device_scope.h"

namespace backtape {
namespace internal {
namespace {

constexpr int64_t kVersion = 2;
constexpr char kReservedPrefix[] = "backtape.";
constexpr char kChildrenKey[] = "backtape.forked_children";
constexpr char kOrderPrefix[] = "backtape.optimizer.";
constexpr char kModelPrefix[] = "model.";
constexpr char kOptimizerPrefix[] = "optimizer.";
constexpr char kRandomName[] = "random.state";

// What a checkpoint holds, under the file's names.
struct Contents {
  NamedVariables variables;
  // For an optimizer whose state spans its variables, the model's name of the one at each position.
  FileMetadata order;
};

// The length of what precedes a last `word` and number in `name`, or npos if it does not end so.
size_t FindNumbered(absl::string_view name, absl::string_view word) {
  const absl::string_view stem = name.substr(0, name.find_last_not_of("0123456789") + 1);
  if (stem == name || !absl::EndsWith(stem, word)) return name.npos;
  const size_t start = stem.size() - word.size();
  return start == 0 || stem[start - 1] == '.' ? start : name.npos;
}

// For a group's "group.k.member.j", that is "group.k". Empty for any other name.
absl::string_view GroupOfMember(absl::string_view name) {
  const size_t start = FindNumbered(name, "member.");
  if (start == name.npos || start == 0) return {};
  const absl::string_view group = name.substr(0, start - 1);
  return FindNumbered(group, "group.") != group.npos ? group : absl::string_view();
}

using ModelNames = std::map<const AbstractTensorHandle*, std::string>;

// Groups may be added in another order in the next run. So in the file, the first in the alphabet
// of a group's variables takes the place of its number: "group.2" becomes "group.head.bias".
std::map<std::string, std::string> RenamedGroups(const TensorMap& optimizer,
                                                 const ModelNames& model_names) {
  std::map<std::string, std::string> renamed;
  for (const auto& [name, variable] : optimizer) {
    const absl::string_view group = GroupOfMember(name);
    const auto known = model_names.find(variable.handle());
    if (group.empty() || known == model_names.end()) continue;
    const std::string stored = absl::StrCat(group.substr(0, group.rfind('.') + 1), known->second);
    std::string& least = renamed.emplace(group, stored).first->second;
    least = std::min(least, stored);
  }
  return renamed;
}

// An optimizer lists what it updates as "variable.i", and the state of that as "variable.i.NAME".
// Here the model's name for the variable takes the place of its position.
absl::Status AddOptimizer(const TrainingState& state, Contents& contents) {
  BACKTAPE_ASSIGN_OR_RETURN(const TensorMap model, ResourcesByName(state.model));
  BACKTAPE_ASSIGN_OR_RETURN(const TensorMap optimizer, ResourcesByName(state.optimizer));
  // Tied weights go by their first name in the alphabet.
  ModelNames model_names;
  for (const auto& [name, variable] : model) model_names.emplace(variable.handle(), name);

  // A name comes before those that it is the start of.
  std::map<std::string, std::string> renamed = RenamedGroups(optimizer, model_names);
  for (const auto& [name, variable] : optimizer) {
    if (!GroupOfMember(name).empty()) continue;
    if (const size_t start = FindNumbered(name, "variable."); start != name.npos) {
      const auto known = model_names.find(variable.handle());
      if (known == model_names.end()) {
        return InvalidArgument("the optimizer updates a variable that is not in the model: its ",
                               Quoted(name), ", which is ", variable.handle()->TypeString());
      }
      renamed[name] = name.substr(0, start) + known->second;
      contents.order[kOrderPrefix + name] = known->second;
      continue;
    }
    std::string stored = name;
    if (const auto owner = renamed.find(name.substr(0, name.rfind('.'))); owner != renamed.end()) {
      stored.replace(0, owner->first.size(), owner->second);
      contents.order.erase(kOrderPrefix + owner->first);
    }
    contents.variables.push_back({kOptimizerPrefix + stored, VariableOf(variable)});
  }
  return absl::OkStatus();
}

const Generator& GeneratorOf(const TrainingState& state) {
  return state.generator != nullptr ? *state.generator : Runtime::Default().generator();
}

absl::StatusOr<Contents> ContentsOf(const TrainingState& state) {
  Contents contents = {.variables = {{kRandomName, GeneratorOf(state).state()}}, .order = {}};
  for (const auto& [name, variable] : state.model) {
    contents.variables.push_back({kModelPrefix + name, variable});
  }
  BACKTAPE_RETURN_IF_ERROR(AddOptimizer(state, contents));
  return contents;
}

// The matching of names and shapes refuses a file of another optimizer, which lacks these keys.
absl::Status CheckOrder(const FileMetadata& order, const FileMetadata& metadata) {
  for (const auto& [key, name] : order) {
    const auto saved = metadata.find(key);
    if (saved == metadata.end() || saved->second == name) continue;
    return InvalidArgument("the optimizer's state depends on the order of its variables, and its ",
                           Quoted(absl::StripPrefix(key, kOrderPrefix)), " is ", Quoted(name),
                           ", but was ", Quoted(saved->second));
  }
  return absl::OkStatus();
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

// The streams of a run's forked children depend on how many came before.
absl::StatusOr<uint64_t> NumChildren(const FileMetadata& metadata) {
  const auto entry = metadata.find(kChildrenKey);
  uint64_t count = 0;
  if (entry == metadata.end() || absl::SimpleAtoi(entry->second, &count)) return count;
  return Damaged(Quoted(entry->second), " is not a number of forked children");
}

// A rank goes on in its own part of the stream, whichever rank saved `state`.
absl::StatusOr<Tensor> OnThisRank(const Tensor& state, const ProcessStream& stream) {
  BACKTAPE_ASSIGN_OR_RETURN(std::vector<int64_t> values, state.ToVector<int64_t>());
  values[1] = stream.DrawCountOnThisRank(values[1]);
  return BytesOn(CpuDevice(), DType::kInt64, {2}, values.data(), 2 * sizeof(int64_t));
}

// NotFound only if there is nothing at `path`, since a program then starts its run anew.
absl::StatusOr<Catalog> ListCheckpoint(const std::string& path) {
  BACKTAPE_ASSIGN_OR_RETURN(ByteSource source, ByteSource::Open(path));
  absl::StatusOr<Catalog> catalog = ListSafetensorsOrShards(path, std::move(source));
  if (absl::IsNotFound(catalog.status())) return Damaged(catalog.status().message());
  return catalog;
}

absl::StatusOr<FileMetadata> ReadCheckpoint(const std::string& path, const TrainingState& state) {
  BACKTAPE_ASSIGN_OR_RETURN(Catalog catalog, ListCheckpoint(path));
  BACKTAPE_RETURN_IF_ERROR(CheckVersion(catalog.metadata));
  BACKTAPE_ASSIGN_OR_RETURN(const Contents contents, ContentsOf(state));
  BACKTAPE_RETURN_IF_ERROR(CheckOrder(contents.order, catalog.metadata));
  BACKTAPE_ASSIGN_OR_RETURN(const uint64_t num_children, NumChildren(catalog.metadata));
  const auto erase = [](auto& map, const char* prefix) {
    std::erase_if(map, [&](const auto& entry) { return absl::StartsWith(entry.first, prefix); });
  };
  erase(catalog.metadata, kReservedPrefix);
  if (state.optimizer.empty()) erase(catalog.tensors, kOptimizerPrefix);
  ProcessStream* const stream = ProcessStreamOf(GeneratorOf(state));
  const auto fetch = [&](const std::string& name, DType dtype) -> absl::StatusOr<Tensor> {
    BACKTAPE_ASSIGN_OR_RETURN(Tensor value, ReadTensor(catalog.tensors.at(name), dtype));
    if (name == kRandomName && stream != nullptr) return OnThisRank(value, *stream);
    return value;
  };
  BACKTAPE_RETURN_IF_ERROR(AssignByName(contents.variables, ValueTypesOf(catalog), fetch,
                                        ValuesFrom::kFile, {}, nullptr));
  if (stream != nullptr) stream->set_num_children(num_children);
  return std::move(catalog.metadata);
}

absl::Status WriteCheckpoint(const std::string& path, const TrainingState& state,
                             FileMetadata metadata) {
  for (const auto& [key, value] : metadata) {
    if (absl::StartsWith(key, kReservedPrefix)) {
      return InvalidArgument("the metadata key ", Quoted(key), " is reserved");
    }
  }
  metadata[kVersionKey] = absl::StrCat(kVersion);
  metadata[kChecksumKey] = "";
  const ProcessStream* const stream = ProcessStreamOf(GeneratorOf(state));
  if (stream != nullptr && stream->num_children() > 0) {
    metadata[kChildrenKey] = absl::StrCat(stream->num_children());
  }
  BACKTAPE_ASSIGN_OR_RETURN(Contents contents, ContentsOf(state));
  metadata.merge(contents.order);
  BACKTAPE_ASSIGN_OR_RETURN(const TensorMap resources, ResourcesByName(contents.variables));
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
