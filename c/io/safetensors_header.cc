#include "c/io/safetensors_header.h"

#include <algorithm>
#include <cstddef>
#include <limits>
#include <nlohmann/json.hpp>
#include <optional>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "c/core/status_macros.h"
#include "c/io/errors.h"

namespace backtape::internal {
namespace {

constexpr absl::string_view kMetadataKey = "__metadata__";
// The format needs three levels. Fields that we skip may have a few more.
constexpr int kMaxDepth = 16;

// Takes the parser's events. A document tree would hide repeated names, and would be built in full
// before its depth or its size could be refused.
class HeaderReader {
 public:
  SafetensorsHeader& header() { return header_; }
  const absl::Status& status() const { return status_; }

  // NOLINTBEGIN(readability-identifier-naming): the JSON library chooses these names.
  bool null() { return (depth_ == 1 && in_metadata()) || OtherValue(); }
  bool boolean(bool /*value*/) { return OtherValue(); }
  bool number_integer(int64_t /*value*/) { return OtherValue(); }
  bool number_float(double /*value*/, const std::string& /*text*/) { return OtherValue(); }
  bool binary(nlohmann::json::binary_t& /*value*/) { return OtherValue(); }

  bool number_unsigned(uint64_t value) {
    if (list_ == nullptr || value > std::numeric_limits<int64_t>::max()) return OtherValue();
    if (list_->size() == kMaxRank) return Fail(Where(), " has more than ", kMaxRank, " numbers");
    list_->push_back(static_cast<int64_t>(value));
    return true;
  }

  bool string(std::string& value) {
    if (depth_ == 2 && in_metadata()) {
      if (absl::StrContains(value, '\0')) return Fail(Where(), " holds a zero byte");
      return header_.metadata.emplace(field_, std::move(value)).second || Repeated();
    }
    if (depth_ != 2 || field_ != "dtype") return OtherValue();
    if (entry_.dtype) return Repeated();
    entry_.dtype = std::move(value);
    return true;
  }

  bool key(std::string& text) {
    if (depth_ > 2) return true;
    if (absl::StrContains(text, '\0')) return Fail("the name ", Quoted(text), " holds a zero byte");
    (depth_ == 1 ? name_ : field_) = std::move(text);
    if (depth_ == 2) return true;
    return in_metadata() ? !std::exchange(has_metadata_, true) || Repeated()
                         : !header_.arrays.contains(name_) || Repeated();
  }

  bool start_object(size_t /*size*/) { return (depth_ < 2 || OtherValue()) && Descend(); }
  bool end_object() { return --depth_ != 1 || in_metadata() || FinishEntry(); }

  bool start_array(size_t /*size*/) {
    if (depth_ != 2 || in_metadata() || (field_ != "shape" && field_ != "data_offsets")) {
      return OtherValue() && Descend();
    }
    std::optional<IntList>& list = field_ == "shape" ? entry_.shape : entry_.offsets;
    if (list) return Repeated();
    list_ = &list.emplace();
    return Descend();
  }

  bool end_array() {
    list_ = nullptr;
    --depth_;
    return true;
  }

  bool parse_error(size_t position, const std::string& /*token*/,
                   const nlohmann::json::exception& /*error*/) {
    return Fail("the header is not valid JSON, at its byte ", position);
  }
  // NOLINTEND(readability-identifier-naming)

 private:
  struct Entry {
    std::optional<std::string> dtype;
    std::optional<IntList> shape, offsets;
  };

  bool in_metadata() const { return name_ == kMetadataKey; }

  std::string Where() const {
    if (depth_ == 0) return "the header";
    return depth_ == 1 ? Quoted(name_) : absl::StrCat(Quoted(field_), " of ", Quoted(name_));
  }

  template <typename... Parts>
  bool Fail(const Parts&... parts) {
    status_ = Damaged(parts...);
    return false;
  }

  bool Repeated() { return Fail(Where(), " occurs twice"); }

  bool Descend() { return ++depth_ <= kMaxDepth || Fail(Where(), " is nested too deeply"); }

  // One that is right only within a field that we do not know, and skip as other readers do.
  bool OtherValue() {
    if (depth_ < 2) return Fail(Where(), " must be a JSON object");
    if (in_metadata() || field_ == "dtype") return Fail(Where(), " must be a string");
    if (field_ != "shape" && field_ != "data_offsets") return true;
    return Fail(Where(), " must be a list of integers from 0 to 2^63 - 1");
  }

  bool FinishEntry() {
    const Entry entry = std::exchange(entry_, {});
    if (!entry.dtype || !entry.shape || !entry.offsets || entry.offsets->size() != 2) {
      return Fail(Where(), " needs a dtype, a shape and two data_offsets");
    }
    if (!IsValidShape(*entry.shape)) return Fail(Where(), ": ", CheckShape(*entry.shape).message());
    const auto encoding = FindEncoding(&Encoding::safetensors_name, *entry.dtype);
    const IntList& offsets = *entry.offsets;
    StoredArray array = {encoding.value_or(nullptr), *entry.shape,
                         static_cast<uint64_t>(offsets[0])};
    if (!encoding.ok()) {
      if (offsets[1] < offsets[0]) return Fail(Where(), " ends before it begins");
      array.unsupported = encoding.status();
      array.unsupported_bytes = offsets[1] - offsets[0];
    } else if (std::cmp_not_equal(offsets[1] - offsets[0], array.num_bytes())) {
      return Fail(Where(), " is ", *entry.dtype, array.shape.ToString(), ", which takes ",
                  array.num_bytes(), " bytes, but its data_offsets are ", offsets.ToString());
    }
    header_.arrays.emplace(name_, std::move(array));
    return true;
  }

  SafetensorsHeader header_;
  absl::Status status_;
  // The number of open objects and arrays, and the last keys at depths 1 and 2.
  int depth_ = 0;
  std::string name_, field_;
  bool has_metadata_ = false;
  Entry entry_;
  // The part of `entry_` that numbers go to.
  IntList* list_ = nullptr;
};

absl::Status CheckCoverage(const SafetensorsHeader& header, uint64_t data_bytes) {
  struct Range {
    uint64_t begin, end;
    const std::string* name;
  };
  std::vector<Range> ranges;
  ranges.reserve(header.arrays.size());
  for (const auto& [name, array] : header.arrays) {
    const uint64_t end = array.offset + array.num_bytes();
    if (end > data_bytes) {
      return Damaged("the file is cut short: ", Quoted(name), " ends at byte ", end,
                     " of the data, which has ", data_bytes);
    }
    if (end > array.offset) ranges.push_back({array.offset, end, &name});
  }
  std::ranges::sort(ranges, {}, &Range::begin);
  uint64_t covered = 0;
  for (size_t i = 0; i < ranges.size(); ++i) {
    if (i > 0 && ranges[i].begin < ranges[i - 1].end) {
      return Damaged(Quoted(*ranges[i - 1].name), " and ", Quoted(*ranges[i].name), " overlap");
    }
    covered += ranges[i].end - ranges[i].begin;
  }
  if (covered == data_bytes) return absl::OkStatus();
  return Damaged(data_bytes - covered, " bytes of the data belong to no tensor");
}

absl::StatusOr<std::string> JsonString(const std::string& text) {
  if (absl::StrContains(text, '\0')) return InvalidArgument(Quoted(text), " holds a zero byte");
  try {
    return nlohmann::json(text).dump();
  } catch (const nlohmann::json::type_error&) {
    return InvalidArgument(Quoted(text), " is not UTF-8");
  }
}

}  // namespace

absl::Status CheckText(const std::string& text) { return JsonString(text).status(); }

absl::StatusOr<SafetensorsHeader> ParseSafetensorsHeader(absl::string_view text,
                                                         uint64_t data_bytes) {
  HeaderReader reader;
  if (!nlohmann::json::sax_parse(text.begin(), text.end(), &reader)) return reader.status();
  BACKTAPE_RETURN_IF_ERROR(CheckCoverage(reader.header(), data_bytes));
  return std::move(reader.header());
}

absl::StatusOr<std::string> FormatSafetensorsHeader(const SafetensorsHeader& header) {
  std::vector<std::string> metadata;
  for (const auto& [key, value] : header.metadata) {
    BACKTAPE_ASSIGN_OR_RETURN(const std::string json_key, JsonString(key));
    BACKTAPE_ASSIGN_OR_RETURN(const std::string json_value, JsonString(value));
    metadata.insert(key == kChecksumKey ? metadata.begin() : metadata.end(),
                    absl::StrCat(json_key, ":", json_value));
  }
  std::vector<std::string> members;
  if (!metadata.empty()) {
    members.push_back(absl::StrCat("\"", kMetadataKey, "\":{", absl::StrJoin(metadata, ","), "}"));
  }
  for (const auto& [name, array] : header.arrays) {
    if (name == kMetadataKey) return InvalidArgument("the format reserves the name ", name);
    BACKTAPE_ASSIGN_OR_RETURN(const std::string json_name, JsonString(name));
    members.push_back(absl::StrCat(json_name, R"(:{"dtype":")", array.encoding->safetensors_name,
                                   R"(","shape":[)", absl::StrJoin(array.shape, ","),
                                   R"(],"data_offsets":[)", array.offset, ",",
                                   array.offset + array.num_bytes(), "]}"));
  }
  return absl::StrCat("{", absl::StrJoin(members, ","), "}");
}

}  // namespace backtape::internal
