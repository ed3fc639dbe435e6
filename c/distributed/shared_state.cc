#include "c/distributed/shared_state.h"

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <functional>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "c/core/status_macros.h"
#include "c/distributed/agreement.h"
#include "c/distributed/transfers.h"
#include "c/nn/distinct_variables.h"
#include "c/tensor/device_scope.h"

namespace backtape::internal {
namespace {

const AbstractTensorHandle& HandleOf(const Variable& variable) {
  return *variable.resource().handle();
}

}  // namespace

absl::Status CheckVariables(const NamedVariables& variables) {
  for (const auto& [name, variable] : variables) {
    if (!variable.ok()) return WithPrefix(absl::StrCat("\"", name, "\""), variable.status());
  }
  return absl::OkStatus();
}

std::string DescribeLayout(const NamedVariables& variables) {
  std::unordered_map<const AbstractTensorHandle*, absl::string_view> first_names;
  std::vector<std::string> lines;
  for (const auto& [name, variable] : variables) {
    if (!variable.ok()) continue;
    const absl::string_view device = variable.device().name();
    std::string& line = lines.emplace_back(absl::StrCat(
        "\"", name, "\" (", variable.trainable() ? "trainable " : "",
        HandleOf(variable).TypeString(), " on a ", device.substr(0, device.find(':')), ")"));
    const auto [first, is_new] = first_names.emplace(&HandleOf(variable), name);
    if (!is_new) absl::StrAppend(&line, " tied to \"", first->second, "\"");
  }
  return absl::StrJoin(lines, "\n");
}

absl::StatusOr<std::string> DescribeWeights(const NamedVariables& variables) {
  std::string lines;
  for (const auto& [name, variable] : variables) {
    if (!variable.trainable()) continue;
    const size_t bytes = HandleOf(variable).num_bytes();
    const Block value = NewBlock(bytes);
    BACKTAPE_RETURN_IF_ERROR(HandleOf(variable).CopyToHost(value->data()));
    const size_t checksum = std::hash<std::string_view>()({ElementsOf<char>(value), bytes});
    absl::StrAppend(&lines, "the checksum ", absl::Hex(checksum), " for the values of \"", name,
                    "\"\n");
  }
  return lines;
}

absl::Status CopyFromRankZero(Group& group, absl::string_view call,
                              const NamedVariables& variables) {
  const int rank = group.channel().rank();
  ProcessStream& stream = *ProcessStreamOf(group.runtime().generator());
  const Block num_children = NewBlock(sizeof(uint64_t));
  *ElementsOf<uint64_t>(num_children) = stream.num_children();
  std::vector<Variable> all;
  std::vector<Block> values;
  BACKTAPE_RETURN_IF_ERROR(group.Agree(
      call, "", CatchOutOfMemory([&] {
        all = {group.runtime().generator().state()};
        for (const NamedVariable& entry : variables) all.push_back(entry.variable);
        all = DistinctVariables(all);
        for (const Variable& variable : all) {
          const Block& value = values.emplace_back(NewBlock(HandleOf(variable).num_bytes()));
          if (rank == 0) BACKTAPE_RETURN_IF_ERROR(HandleOf(variable).CopyToHost(value->data()));
        }
        return absl::OkStatus();
      })));

  Transfers transfers(group.channel());
  for (size_t i = 0; i < all.size(); ++i) {
    transfers.Broadcast(values[i], HandleOf(all[i]).num_bytes(), /*root=*/0);
  }
  transfers.Broadcast(num_children, sizeof(uint64_t), /*root=*/0);
  BACKTAPE_RETURN_IF_ERROR(transfers.Wait());

  stream.SetRank(rank);
  stream.set_num_children(*ElementsOf<uint64_t>(num_children));
  int64_t& draws = ElementsOf<int64_t>(values[0])[1];
  draws = stream.DrawCountOnThisRank(draws);
  const ContextScope scope(group.runtime().context());
  absl::Status status;
  // Rank 0 has all the values already, except perhaps for its place in the stream.
  for (size_t i = 0; i < (rank == 0 ? 1 : all.size()); ++i) {
    status.Update(all[i].Assign(BytesOn(all[i].device(), all[i].dtype(), all[i].shape(),
                                        values[i]->data(), HandleOf(all[i]).num_bytes())));
  }
  return group.Agree(call, "", status);
}

absl::StatusOr<FileMetadata> MetadataOfRankZero(Group& group, const FileMetadata& metadata) {
  // Each key and each value follows its length.
  std::string own;
  for (const auto& [key, value] : metadata) {
    absl::StrAppend(&own, key.size(), " ", key, value.size(), " ", value);
  }
  BACKTAPE_ASSIGN_OR_RETURN(const std::vector<std::string> all, GatherBytes(group.channel(), own));
  const char* next = all[0].c_str();
  const auto take = [&] {
    char* space = nullptr;
    const size_t size = std::strtoull(next, &space, 10);
    next = space + 1 + size;
    return std::string(space + 1, size);
  };
  FileMetadata result;
  while (*next != '\0') {
    const std::string key = take();
    result[key] = take();
  }
  return result;
}

}  // namespace backtape::internal
