// Loads HuggingFaceTB/SmolLM2-135M-Instruct, or another model of Llama's architecture, from its
// published files. It fine-tunes that with LoRA, and continues a prompt with a cache of keys and
// values. smollm2_tokens.py downloads the files, and converts between texts and token ids.

#include <backtape/backtape.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <ctime>
#include <fstream>
#include <sstream>
#include <string>
#include <vector>

#include "absl/flags/flag.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "examples/command_line.h"
#include "examples/text/arguments.h"
#include "examples/text/fine_tuning.h"
#include "examples/text/llama_config.h"
#include "examples/text/projection.h"
#include "examples/text/training.h"
#include "examples/text/transformer.h"

ABSL_FLAG(std::string, model, "", "The folder with config.json and model.safetensors. Required.");
ABSL_FLAG(std::string, tokens, "", "A .npy file with a vector of token ids to fine-tune on.");
ABSL_FLAG(std::string, prompt, "", "A .npy file with a vector of token ids to continue.");
ABSL_FLAG(std::string, output, "", "Where to save the weights, with the adapters added to them.");
ABSL_FLAG(std::string, gradients, "",
          "Where to save the trained adapters, and one batch with its loss and their gradients.");
ABSL_FLAG(int, steps, 20, "Steps of AdamW.");
ABSL_FLAG(int, batch, 2, "Windows of text in a step.");
ABSL_FLAG(int, context, 64, "The most tokens that a prediction sees in training.");
ABSL_FLAG(int, rank, 8, "The rank of the adapters, which are on attention's projections.");
ABSL_FLAG(double, alpha, 16, "An adapter counts alpha / rank times.");
ABSL_FLAG(double, learning_rate, 1e-3, "The peak, between a warm-up and a decay.");
ABSL_FLAG(int, sample, 32, "The most tokens to write after the prompt, each the likeliest.");
ABSL_FLAG(uint64_t, seed, 0, "Seeds the adapters and the batches.");
ABSL_FLAG(int, threads, 0, "Threads to compute with; 0 uses every CPU that the process may.");

namespace backtape::examples {
namespace {

absl::StatusOr<LlamaConfig> LoadConfig(const std::string& path) {
  std::ostringstream json;
  if (!(json << std::ifstream(path).rdbuf())) {
    return InFile(path, absl::NotFoundError("the file is missing, empty or unreadable"));
  }
  absl::StatusOr<LlamaConfig> config = ParseLlamaConfig(json.str());
  if (!config.ok()) return InFile(path, config.status());
  return config;
}

std::vector<Projection*> AttentionProjections(Transformer& model) {
  std::vector<Projection*> projections;
  for (TransformerBlock& block : model.blocks) {
    for (Projection& input : block.attention_inputs) projections.push_back(&input);
    projections.push_back(&block.attention_output);
  }
  return projections;
}

absl::Status SaveGradients(const std::string& path, const Transformer& model,
                           const NamedVariables& adapters, const Tensor& windows) {
  absl::StatusOr<TensorMap> tensors = LossAndGradients(model, adapters, windows);
  if (!tensors.ok()) return tensors.status();
  for (const auto& [name, variable] : adapters) (*tensors)["value." + name] = variable;
  return SaveSafetensors(path, *tensors);
}

// Trains adapters alone, and then adds them to the weights.
absl::Status FineTuneWithLora(Transformer& model, const Corpus& corpus, BatchSize batch) {
  const int rank = absl::GetFlag(FLAGS_rank);
  for (Projection* projection : AttentionProjections(model)) {
    projection->AddAdapter(rank, absl::GetFlag(FLAGS_alpha) / rank);
  }
  NamedVariables adapters = model.State();
  std::erase_if(adapters,
                [](const auto& named) { return !absl::StrContains(named.name, "lora_"); });

  absl::Status status = FineTune(model, adapters, corpus,
                                 {.steps = absl::GetFlag(FLAGS_steps),
                                  .batch = batch,
                                  .learning_rate = absl::GetFlag(FLAGS_learning_rate)});
  const std::string path = TypedPath(absl::GetFlag(FLAGS_gradients));
  if (status.ok() && !path.empty()) {
    status = SaveGradients(path, model, adapters, DrawWindows(corpus.training, batch));
  }
  for (Projection* projection : AttentionProjections(model)) {
    if (status.ok()) status = projection->MergeAdapter();
  }
  return status;
}

// The prompt's ids, which must leave room for the sample.
Tensor LoadPrompt(const std::string& path, const TransformerConfig& config) {
  Tensor ids = LoadIds(path, config.vocabulary);
  const int64_t room = config.context - absl::GetFlag(FLAGS_sample);
  if (!ids.ok() || (ids.size(0) > 0 && ids.size(0) <= room)) return ids;
  return Tensor(
      InFile(path, absl::InvalidArgumentError(absl::StrCat(
                       "it holds ", ids.size(0), " ids, but must hold from 1 to ", room))));
}

// Prints the ids that follow the prompt, and on stderr how long each took after the first.
absl::Status PrintSample(const Transformer& model, const Tensor& prompt,
                         const std::vector<int32_t>& end_ids) {
  using Clock = std::chrono::steady_clock;
  const int most = absl::GetFlag(FLAGS_sample);
  const TransformerCache cache = model.NewCache(/*batch=*/1, prompt.size(0) + most);
  Tensor ids = prompt;
  Clock::time_point start;
  std::clock_t cpu_start = 0;
  int count = 0;
  std::printf("sample:");
  while (count < most) {
    ids = ArgMax(model.Continue(ExpandDims(ids, 0), cache), -1, DType::kInt32);
    const absl::StatusOr<int32_t> id = ids.Item<int32_t>();
    if (!id.ok()) return id.status();
    std::printf(" %d", *id);
    if (++count == 1) {
      start = Clock::now();
      cpu_start = std::clock();
    }
    if (std::ranges::count(end_ids, *id) > 0) break;
  }
  std::printf("\n");
  if (count < 2) return absl::OkStatus();
  const std::chrono::duration<double, std::milli> elapsed = Clock::now() - start;
  const double cpu_elapsed = 1e3 * static_cast<double>(std::clock() - cpu_start) / CLOCKS_PER_SEC;
  std::fprintf(stderr, "a token took %.2f ms, and %.2f ms of CPU time\n",
               elapsed.count() / (count - 1), cpu_elapsed / (count - 1));
  return absl::OkStatus();
}

absl::Status ApplyFlags(const TransformerConfig& config) {
  const auto context = static_cast<int>(config.context);
  absl::Status status = CheckRange(FLAGS_steps, 0, 1'000'000'000);
  status.Update(CheckRange(FLAGS_batch, 1, 4096));
  status.Update(CheckRange(FLAGS_context, 1, context));
  status.Update(CheckRange(FLAGS_rank, 1, 4096));
  status.Update(CheckRange(FLAGS_alpha, 0.0, 1e6));
  status.Update(CheckRange(FLAGS_learning_rate, 0.0, 1.0));
  status.Update(CheckRange(FLAGS_sample, 0, context - 1));
  status.Update(SetNumThreads(absl::GetFlag(FLAGS_threads)));
  status.Update(SetSeed(absl::GetFlag(FLAGS_seed)));
  return status;
}

absl::Status Run() {
  const std::string folder = TypedPath(absl::GetFlag(FLAGS_model));
  const std::string tokens_path = TypedPath(absl::GetFlag(FLAGS_tokens));
  const std::string prompt_path = TypedPath(absl::GetFlag(FLAGS_prompt));
  if (folder.empty() || (tokens_path.empty() && prompt_path.empty())) {
    return absl::InvalidArgumentError(
        "--model is required, with --tokens or --prompt; examples/text/smollm2_tokens.py provides "
        "them");
  }
  if (tokens_path.empty() && !absl::GetFlag(FLAGS_gradients).empty()) {
    return absl::InvalidArgumentError("--gradients needs --tokens");
  }
  const absl::StatusOr<LlamaConfig> config = LoadConfig(folder + "/config.json");
  if (!config.ok()) return config.status();
  if (auto status = ApplyFlags(config->transformer); !status.ok()) return status;
  const Tensor prompt =
      prompt_path.empty() ? Tensor() : LoadPrompt(prompt_path, config->transformer);
  if (!prompt.is_null() && !prompt.ok()) return prompt.status();
  const BatchSize batch = {absl::GetFlag(FLAGS_batch), absl::GetFlag(FLAGS_context)};
  const absl::StatusOr<Corpus> corpus =
      tokens_path.empty() ? Corpus()
                          : LoadCorpus(tokens_path, config->transformer.vocabulary, batch.context);
  if (!corpus.ok()) return corpus.status();

  Transformer model(config->transformer);
  // A file may have a tied weight under either name, or both.
  const Variable tied = model.config.is_tied ? model.output : Variable();
  absl::Status status = LoadWeights(folder + "/model.safetensors",
                                    nn::Collect({{"", model}, {"lm_head.weight", tied}}));
  if (status.ok() && !tokens_path.empty()) status = FineTuneWithLora(model, *corpus, batch);
  const std::string output = TypedPath(absl::GetFlag(FLAGS_output));
  if (status.ok() && !output.empty())
    status = SaveWeights(output, model.State(), {{"format", "pt"}});
  if (status.ok() && !prompt.is_null()) status = PrintSample(model, prompt, config->end_ids);
  return status;
}

}  // namespace
}  // namespace backtape::examples

int main(int argc, char** argv) {
  return backtape::examples::Main(
      argc, argv, "smollm2",
      "--model=FOLDER [--tokens=FILE] [--prompt=FILE] [--output=FILE]; --helpfull lists all",
      backtape::examples::Run);
}
