// Tests the model at a tiny size, and the smollm2 program on files that it writes of such a model.

#include "examples/text/transformer.h"

#include <backtape/backtape.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "c/testing/tensor_matchers.h"
#include "examples/text/llama_config.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace backtape::examples {
namespace {

using testing::HasSubstr;

constexpr const char* kTinyLlama = R"({
  "architectures": ["LlamaForCausalLM"], "model_type": "llama", "note": "a \"quoted\": {, [",
  "vocab_size": 8, "max_position_embeddings": 64, "hidden_size": 16, "intermediate_size": 24,
  "num_hidden_layers": 2, "num_attention_heads": 4, "num_key_value_heads": 2, "head_dim": 6,
  "other": {"hidden_size": 1}, "rms_norm_eps": 1e-05, "rope_scaling": null, "eos_token_id": [0, 6],
  "rope_parameters": {"rope_theta": 100, "rope_type": "default"}, "tie_word_embeddings": false
})";

TEST(LlamaConfigTest, ReadsTheSettings) {
  const LlamaConfig config = ParseLlamaConfig(kTinyLlama).value();
  EXPECT_EQ(config.transformer.width, 16);
  EXPECT_EQ(config.transformer.key_heads, 2);
  EXPECT_EQ(config.transformer.depth, 6);
  EXPECT_EQ(config.transformer.epsilon, 1e-5);
  EXPECT_EQ(config.transformer.rotary_base, 100);
  EXPECT_FALSE(config.transformer.is_tied);
  EXPECT_THAT(config.end_ids, testing::ElementsAre(0, 6));
}

TEST(LlamaConfigTest, RefusesWhatTheModelWouldNotFollow) {
  const auto with = [](const char* before, const char* after) {
    return ParseLlamaConfig(absl::StrReplaceAll(kTinyLlama, {{before, after}})).status();
  };
  EXPECT_THAT(with("\"llama\"", "\"gpt2\""), IsInvalid("`model_type` is \"gpt2\""));
  EXPECT_THAT(with("null", "{\"factor\": 2}"), IsInvalid("`rope_scaling` is {\"factor\": 2}"));
  EXPECT_THAT(with("default", "yarn"), IsInvalid("`rope_type` is \"yarn\""));
  EXPECT_THAT(with("heads\": 4", "heads\": 0"), IsInvalid("must be a positive integer"));
  EXPECT_THAT(with("vocab_size", "size"), IsInvalid("`vocab_size` is null"));
  EXPECT_THAT(with("\n}", ""), IsInvalid("not a JSON object"));
}

TEST(TransformerTest, ACacheChangesNoLogits) {
  const TransformerConfig gpt2 = {
      .vocabulary = 8, .context = 5, .width = 16, .heads = 4, .layers = 2};
  for (const TransformerConfig& config : {gpt2, ParseLlamaConfig(kTinyLlama)->transformer}) {
    const Transformer model(config);
    const Tensor ids = Constant({3, 1, 4, 1, 5, 2, 7, 1, 0, 2}, {2, 5});
    const Tensor whole = Cast(model(ids), DType::kFloat64);
    const TransformerCache cache = model.NewCache(2, 5);
    int64_t start = 0;
    for (const int64_t end : {2, 3, 5}) {
      EXPECT_THAT(model.Continue(Index(ids, {kAll, Slice(start, end)}), cache),
                  HasValues(Index(whole, {kAll, end - 1}).ToVector<double>().value(), 1e-5));
      start = end;
    }
  }
}

// What the program prints on both streams.
std::string RunSmolLm2(const std::string& flags) {
  const std::string command = absl::StrCat(std::getenv("SMOLLM2"), " ", flags, " 2>&1");
  // NOLINTNEXTLINE(bugprone-command-processor): the command is the test's own.
  FILE* const pipe = popen(command.c_str(), "r");
  if (pipe == nullptr) return "";
  std::string output;
  for (int c = std::fgetc(pipe); c != EOF; c = std::fgetc(pipe)) output += static_cast<char>(c);
  pclose(pipe);
  return output;
}

TEST(SmolLm2Test, LearnsToCountWithAdaptersAlone) {
  const std::string folder = testing::TempDir();
  std::ofstream(folder + "/config.json") << kTinyLlama;
  const Transformer model(ParseLlamaConfig(kTinyLlama)->transformer);
  ASSERT_OK(SaveWeights(folder + "/model.safetensors", model.State()));
  ASSERT_OK(SaveNpy(folder + "/tokens.npy", Tile(Range(0, 8), {25})));
  ASSERT_OK(SaveNpy(folder + "/prompt.npy", Constant({7, 0, 1})));
  const std::string flags = absl::StrCat("--model=", folder, " --prompt=", folder, "/prompt.npy");

  // The sample ends with 6, which ends a text.
  EXPECT_THAT(RunSmolLm2(absl::StrCat(flags, " --tokens=", folder, "/tokens.npy --output=", folder,
                                      "/tuned.safetensors --context=8 --batch=4 --steps=60",
                                      " --learning_rate=0.02")),
              HasSubstr("sample: 2 3 4 5 6\n"));
  const TensorMap tuned = LoadSafetensors(folder + "/tuned.safetensors").value().tensors;
  EXPECT_EQ(tuned.size(), model.State().size());
  for (const auto& [name, variable] : model.State()) {
    const bool is_same = All(tuned.at(name) == variable).Item<bool>().value();
    EXPECT_EQ(is_same, name.find("self_attn") == std::string::npos) << name;
  }

  EXPECT_THAT(RunSmolLm2(flags + " --sample=62"), HasSubstr("3 ids, but must hold from 1 to 2"));
  EXPECT_THAT(RunSmolLm2(flags + " --model=missing"), HasSubstr("missing/config.json: the file"));
  EXPECT_THAT(RunSmolLm2(""), HasSubstr("--model is required"));
}

}  // namespace
}  // namespace backtape::examples
