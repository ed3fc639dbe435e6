#include "c/io/shards.h"

#include <cstddef>
#include <cstdint>
#include <map>
#include <nlohmann/json.hpp>
#include <set>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "c/core/status_macros.h"
#include "c/io/errors.h"
#include "c/io/lookalikes.h"
#include "c/io/posix.h"
#include "c/io/safetensors_file.h"

namespace backtape::internal {
namespace {

constexpr uint64_t kMaxIndexBytes = 100'000'000;
constexpr int kMaxIndexDepth = 16;
constexpr absl::string_view kWeightMapKey = "weight_map";

// The shard of each tensor, by the tensor's name.
using WeightMap = std::map<std::string, std::string>;

// Takes the parser's events, and skips all but the weight map. The index's own metadata is not
// checked: published sizes count tied weights in different ways.
class IndexReader {
 public:
  static absl::StatusOr<WeightMap> Parse(absl::string_view text) {
    IndexReader reader;
    if (!nlohmann::json::sax_parse(text.begin(), text.end(), &reader)) return reader.status_;
    if (reader.has_map_) return std::move(reader.map_);
    return Damaged("this JSON file is not an index of shards: it has no ", Quoted(kWeightMapKey));
  }

  // NOLINTBEGIN(readability-identifier-naming): the JSON library chooses these names.
  bool null() { return OtherValue(); }
  bool boolean(bool /*value*/) { return OtherValue(); }
  bool number_integer(int64_t /*value*/) { return OtherValue(); }
  bool number_unsigned(uint64_t /*value*/) { return OtherValue(); }
  bool number_float(double /*value*/, const std::string& /*text*/) { return OtherValue(); }
  bool binary(nlohmann::json::binary_t& /*value*/) { return OtherValue(); }

  bool string(std::string& value) {
    if (!in_map_ || depth_ != 2) return OtherValue();
    return map_.emplace(name_, std::move(value)).second || Repeated(name_);
  }

  bool key(std::string& text) {
    if (depth_ == 1) {
      in_map_ = text == kWeightMapKey;
      if (in_map_ && std::exchange(has_map_, true)) return Repeated(text);
    }
    name_ = std::move(text);
    return true;
  }

  bool start_object(size_t /*size*/) { return (depth_ < 2 || OtherValue()) && Descend(); }
  bool start_array(size_t /*size*/) { return OtherValue() && Descend(); }
  bool end_object() { return Ascend(); }
  bool end_array() { return Ascend(); }

  bool parse_error(size_t position, const std::string& /*token*/,
                   const nlohmann::json::exception& /*error*/) {
    return Fail(absl::StrCat("the index is not valid JSON, at its byte ", position));
  }
  // NOLINTEND(readability-identifier-naming)

 private:
  bool Fail(absl::string_view message) {
    status_ = absl::DataLossError(message);
    return false;
  }

  bool Repeated(absl::string_view name) {
    return Fail(Quoted(name) + " occurs twice in the index");
  }
  bool Descend() { return ++depth_ <= kMaxIndexDepth || Fail("the index is nested too deeply"); }
  bool Ascend() {
    --depth_;
    return true;
  }

  // One that is right only outside the weight map.
  bool OtherValue() {
    if (!in_map_) return true;
    return Fail(absl::StrCat(Quoted(name_), " in the index must be ",
                             depth_ == 1 ? "a JSON object" : "the name of a file"));
  }

  WeightMap map_;
  absl::Status status_;
  // The number of open objects and arrays, and the last key.
  int depth_ = 0;
  std::string name_;
  bool in_map_ = false;
  bool has_map_ = false;
};

// Only the name is checked. A shard may be a symbolic link to anywhere, as it is in Hugging Face's
// cache, since whoever wrote the index has not made the links.
absl::Status CheckShardName(absl::string_view shard) {
  bool is_inside = !shard.empty() && shard[0] != '/' && !absl::StrContains(shard, '\0');
  for (const absl::string_view part : absl::StrSplit(shard, '/')) is_inside &= part != "..";
  if (is_inside) return absl::OkStatus();
  return Damaged("the index names ", Quoted(shard), ", which is not a file within its folder");
}

absl::Status AddShard(const std::string& folder, const std::string& shard, const WeightMap& map,
                      Catalog& whole) {
  BACKTAPE_ASSIGN_OR_RETURN(ByteSource source, ByteSource::Open(folder + shard));
  BACKTAPE_ASSIGN_OR_RETURN(Catalog part, ListSafetensors(std::move(source)));
  for (auto& [name, stored] : part.tensors) {
    const auto entry = map.find(name);
    if (entry == map.end()) return Damaged("it holds ", Quoted(name), ", which the index lacks");
    if (entry->second != shard) {
      return Damaged("it holds ", Quoted(name), ", which the index puts in ",
                     Quoted(entry->second));
    }
    stored.shard = shard;
  }
  whole.tensors.merge(part.tensors);
  whole.metadata.merge(part.metadata);
  return absl::OkStatus();
}

absl::StatusOr<Catalog> ListShards(const std::string& folder, const ByteSource& index) {
  if (index.size() > kMaxIndexBytes) {
    return Damaged("the index has ", index.size(), " bytes; the limit is ", kMaxIndexBytes);
  }
  BACKTAPE_ASSIGN_OR_RETURN(const std::string text, index.ReadString(0, index.size()));
  BACKTAPE_ASSIGN_OR_RETURN(const WeightMap map, IndexReader::Parse(text));
  std::set<std::string> shards;
  for (const auto& [name, shard] : map) {
    if (shards.insert(shard).second) BACKTAPE_RETURN_IF_ERROR(CheckShardName(shard));
  }
  Catalog whole;
  for (const std::string& shard : shards) {
    const absl::Status status = AddShard(folder, shard, map, whole);
    if (!status.ok()) return WithPrefix("the shard " + Quoted(shard), status);
  }
  for (const auto& [name, shard] : map) {
    if (whole.tensors.contains(name)) continue;
    return Damaged("the index puts ", Quoted(name), " in ", Quoted(shard), ", which lacks it");
  }
  return whole;
}

}  // namespace

absl::StatusOr<Catalog> ListSafetensorsOrShards(const std::string& path, ByteSource source) {
  BACKTAPE_ASSIGN_OR_RETURN(const std::string start, source.ReadStart());
  // The folder is that of the path as it was given: in the cache, the index is a link too.
  if (StartsLikeJson(start)) return ListShards(FolderOf(path), source);
  return ListSafetensors(std::move(source));
}

}  // namespace backtape::internal
