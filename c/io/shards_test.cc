#include <filesystem>
#include <fstream>
#include <string>
#include <utility>

#include "c/backtape.h"
#include "c/io/test_files.h"
#include "gmock/gmock.h"

namespace backtape {
namespace {

class Shards : public FileTest {
 protected:
  Shards() {
    EXPECT_OK(SaveSafetensors(Path("one"), {{"a", Constant(1.0F)}, {"b", Constant(2.0F)}},
                              {{"format", "pt"}}));
    EXPECT_OK(SaveSafetensors(Path("two"), {{"c", Cast(Constant(3.0F), DType::kBFloat16)}},
                              {{"format", "other"}, {"note", "x"}}));
  }

  std::string Index(const std::string& entries) const {
    std::ofstream(Path("index")) << "\n{\"metadata\": {\"total_size\": 10, \"weight_map\": [{}]},"
                                 << "\n \"weight_map\": {" << entries << "}, \"more\": null}\n";
    return Path("index");
  }

  const std::string whole_ = R"("a": "one", "c": "two", "b": "one")";
  const Variable a_{Zeros({})}, b_{Zeros({})}, c_{Zeros({})};
  const NamedVariables model_ = {{"a", a_}, {"b", b_}, {"c", c_}};
};

TEST_F(Shards, LoadAsOneFile) {
  const absl::StatusOr<TensorFile> file = LoadSafetensors(Index(whole_));
  ASSERT_OK(file.status());
  EXPECT_EQ(file->tensors.size(), 3U);
  EXPECT_THAT(file->tensors.at("b"), HasValues({2}));
  EXPECT_EQ(file->metadata, (FileMetadata{{"format", "pt"}, {"note", "x"}}));
  ASSERT_OK(LoadWeights(Path("index"), model_));
  EXPECT_THAT(a_ + 10 * b_ + 100 * c_, HasValues({321}));
  EXPECT_THAT(ParseSafetensors(Contents(Path("index"))).status(),
              FailsWith(absl::StatusCode::kDataLoss, "loads by its path"));
}

TEST_F(Shards, MayBeLinksAsInHuggingFacesCache) {
  Index(R"("a": "1.safetensors", "b": "1.safetensors", "c": "more/2.safetensors")");
  std::filesystem::create_directories(Path("snapshot/more"));
  std::filesystem::create_symlink("../index", Path("snapshot/index.json"));
  std::filesystem::create_symlink("../one", Path("snapshot/1.safetensors"));
  std::filesystem::create_symlink("../../two", Path("snapshot/more/2.safetensors"));
  ASSERT_OK(LoadWeights(Path("snapshot/index.json"), model_));
  EXPECT_THAT(a_ + 10 * b_ + 100 * c_, HasValues({321}));
}

TEST_F(Shards, AnIndexMustAgreeWithThemAndKeepToItsFolder) {
  const std::pair<std::string, const char*> indexes[] = {
      {R"("a": "one", "c": "two")", R"(the shard "one": it holds "b", which the index lacks)"},
      {R"("a": "one", "b": "two", "c": "two")", R"(holds "b", which the index puts in "two")"},
      {whole_ + R"(, "d": "two")", R"(the index puts "d" in "two", which lacks it)"},
      {whole_ + R"(, "a": "one")", "\"a\" occurs twice"},
      {whole_ + R"(}, "weight_map": {)", "\"weight_map\" occurs twice"},
      {R"("a": "index")", "the shard \"index\": this is not a safetensors file"},
      {R"("a": ["one"])", "\"a\" in the index must be the name of a file"},
      {R"("a": {})", "must be the name of a file"},
      {R"("a": "one",)", "not valid JSON"},
      {R"(}, "x": )" + std::string(10000, '['), "nested too deeply"},
      {R"("c": ")" + Path("two") + "\"", "not a file within its folder"},
      {R"("c": "../two")", "not a file within its folder"},
      {R"("c": "x/../../two")", "not a file within its folder"},
      {R"("c": "two\u0000")", "not a file within its folder"},
      {R"("c": "")", "not a file within its folder"},
  };
  for (const auto& [entries, message] : indexes) {
    EXPECT_THAT(LoadWeights(Index(entries), model_, {.allow_missing = true, .allow_extra = true}),
                FailsWith(absl::StatusCode::kDataLoss, message));
  }
  for (const auto& [text, message] : {std::pair(R"({"hidden_size": 576})", "no \"weight_map\""),
                                      std::pair(R"({"weight_map": 1})", "a JSON object")}) {
    std::ofstream(Path()) << text;
    EXPECT_THAT(LoadWeights(Path(), model_), FailsWith(absl::StatusCode::kDataLoss, message));
  }
  EXPECT_THAT(a_ + b_ + c_, HasValues({0}));
}

TEST_F(Shards, OneThatIsCutShortOrMissingChangesNothing) {
  std::filesystem::resize_file(Path("two"), std::filesystem::file_size(Path("two")) - 1);
  EXPECT_THAT(LoadWeights(Index(whole_), model_),
              FailsWith(absl::StatusCode::kDataLoss, "the shard \"two\": the file is cut short"));
  std::filesystem::remove(Path("two"));
  EXPECT_THAT(LoadWeights(Path("index"), model_),
              FailsWith(absl::StatusCode::kNotFound, "the shard \"two\""));
  // A program takes NotFound for a run that has not begun.
  EXPECT_THAT(LoadCheckpoint(Path("index"), {.model = model_}).status(),
              FailsWith(absl::StatusCode::kDataLoss, "the shard \"two\""));
  EXPECT_THAT(a_ + b_ + c_, HasValues({0}));
}

}  // namespace
}  // namespace backtape
