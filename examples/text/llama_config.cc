#include "examples/text/llama_config.h"

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "absl/strings/strip.h"
#include "examples/text/transformer.h"

namespace backtape::examples {
namespace {

// The texts of the items in a JSON object or array, whose keys and values alternate. None if `json`
// is not between `open` and `close`.
std::vector<absl::string_view> ItemsOf(absl::string_view json, const char* open,
                                       const char* close) {
  json = absl::StripAsciiWhitespace(json);
  if (!absl::ConsumePrefix(&json, open) || !absl::ConsumeSuffix(&json, close)) return {};
  std::vector<absl::string_view> items;
  size_t start = 0;
  int64_t nesting = 0;
  bool is_quoted = false;
  for (size_t i = 0; i < json.size(); ++i) {
    const char c = json[i];
    if (c == '"') {
      is_quoted = !is_quoted;
    } else if (is_quoted) {
      if (c == '\\') ++i;
    } else if (c == '{' || c == '[') {
      ++nesting;
    } else if (c == '}' || c == ']') {
      --nesting;
    } else if (nesting == 0 && (c == ',' || c == ':')) {
      items.push_back(absl::StripAsciiWhitespace(json.substr(start, i - start)));
      start = i + 1;
    }
  }
  items.push_back(absl::StripAsciiWhitespace(json.substr(start)));
  return items;
}

// The members of JSON objects. It keeps the first error, and a null member counts as left out.
class Settings {
 public:
  void Add(absl::string_view object) {
    const std::vector<absl::string_view> items = ItemsOf(object, "{", "}");
    if (items.empty() || items.size() % 2 != 0) {
      return status_.Update(absl::InvalidArgumentError("it is not a JSON object with settings"));
    }
    for (size_t i = 0; i < items.size(); i += 2) {
      if (items[i + 1] == "null") continue;
      texts_[absl::StripSuffix(absl::StripPrefix(items[i], "\""), "\"")] = items[i + 1];
    }
  }

  // The value as it is written, or "null".
  absl::string_view Text(absl::string_view name) const {
    const auto found = texts_.find(name);
    return found != texts_.end() ? found->second : "null";
  }

  int64_t Size(absl::string_view name, std::optional<int64_t> otherwise = std::nullopt) {
    if (otherwise && Text(name) == "null") return *otherwise;
    int32_t size = 0;
    if (absl::SimpleAtoi(Text(name), &size) && size > 0) return size;
    Refuse(name, "a positive integer");
    return 1;
  }

  double Number(absl::string_view name, double otherwise) {
    double number = otherwise;
    if (Text(name) != "null" && !absl::SimpleAtod(Text(name), &number)) Refuse(name, "a number");
    return number;
  }

  // One id, or a list of them.
  std::vector<int32_t> Ids(absl::string_view name) {
    if (Text(name) == "null") return {};
    std::vector<absl::string_view> items = ItemsOf(Text(name), "[", "]");
    if (items.empty()) items = {Text(name)};
    std::vector<int32_t> ids;
    for (const absl::string_view item : items) {
      if (!absl::SimpleAtoi(item, &ids.emplace_back())) Refuse(name, "one or more ids");
    }
    return ids;
  }

  void RequireIfGiven(absl::string_view name, absl::string_view text) {
    if (Text(name) != "null" && Text(name) != text) Refuse(name, text);
  }

  void Refuse(absl::string_view name, absl::string_view expected) {
    status_.Update(absl::InvalidArgumentError(
        absl::StrCat("`", name, "` is ", Text(name), ", but must be ", expected)));
  }

  const absl::Status& status() const { return status_; }

 private:
  std::map<absl::string_view, absl::string_view> texts_;
  absl::Status status_;
};

}  // namespace

absl::StatusOr<LlamaConfig> ParseLlamaConfig(absl::string_view json) {
  Settings settings;
  settings.Add(json);
  // Newer files keep `rope_theta` and `rope_type` in here.
  if (settings.Text("rope_parameters") != "null") settings.Add(settings.Text("rope_parameters"));
  if (settings.Text("model_type") != "\"llama\"") settings.Refuse("model_type", "\"llama\"");
  settings.RequireIfGiven("hidden_act", "\"silu\"");
  settings.RequireIfGiven("attention_bias", "false");
  settings.RequireIfGiven("mlp_bias", "false");
  settings.RequireIfGiven("rope_interleaved", "false");
  settings.RequireIfGiven("rope_scaling", "null");
  settings.RequireIfGiven("rope_type", "\"default\"");

  const int64_t width = settings.Size("hidden_size");
  const int64_t heads = settings.Size("num_attention_heads");
  LlamaConfig config = {.transformer = {.vocabulary = settings.Size("vocab_size"),
                                        .context = settings.Size("max_position_embeddings"),
                                        .width = width,
                                        .heads = heads,
                                        .layers = settings.Size("num_hidden_layers"),
                                        .architecture = Architecture::kLlama,
                                        .depth = settings.Size("head_dim", width / heads),
                                        .key_heads = settings.Size("num_key_value_heads", heads),
                                        .hidden = settings.Size("intermediate_size"),
                                        .epsilon = settings.Number("rms_norm_eps", 1e-6),
                                        .rotary_base = settings.Number("rope_theta", 10000),
                                        .is_tied = settings.Text("tie_word_embeddings") == "true"},
                        .end_ids = settings.Ids("eos_token_id")};
  if (!settings.status().ok()) return settings.status();
  return config;
}

}  // namespace backtape::examples
