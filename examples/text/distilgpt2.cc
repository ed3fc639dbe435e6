// Loads distilbert/distilgpt2 from its published safetensors file, and fine-tunes it for a few
// steps. fetch_distilgpt2.py downloads that file, and turns a text into token ids.

#include <backtape/backtape.h>

#include <cstdint>
#include <string>

#include "absl/flags/flag.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "examples/command_line.h"
#include "examples/text/arguments.h"
#include "examples/text/fine_tuning.h"
#include "examples/text/training.h"
#include "examples/text/transformer.h"

ABSL_FLAG(std::string, weights, "", "The model's safetensors file. Required.");
ABSL_FLAG(std::string, tokens, "", "A .npy file with a vector of token ids. Required.");
ABSL_FLAG(std::string, output, "", "Where to save the new weights, laid out as in --weights.");
ABSL_FLAG(std::string, gradients, "",
          "Where to save one batch, with its loss and gradients before fine-tuning.");
ABSL_FLAG(int, steps, 10, "Steps of AdamW.");
ABSL_FLAG(int, batch, 2, "Windows of text in a step.");
ABSL_FLAG(int, context, 64, "The most tokens that a prediction sees.");
ABSL_FLAG(double, learning_rate, 1e-4, "The peak, between a warm-up and a decay.");
ABSL_FLAG(uint64_t, seed, 0, "Seeds the batches.");
ABSL_FLAG(int, threads, 0, "Threads to compute with; 0 uses every CPU that the process may.");

namespace backtape::examples {
namespace {

// From the model's config.json.
constexpr TransformerConfig kConfig = {
    .vocabulary = 50257, .context = 1024, .width = 768, .heads = 12, .layers = 6};

// Converts to or from the file's layout, in which the blocks' matrices are [inputs, outputs].
Tensor SwapLayout(const std::string& name, const Tensor& value) {
  return name.starts_with("transformer.h.") && value.rank() == 2 ? Transpose(value) : value;
}

absl::Status Load(const std::string& path, const Transformer& model) {
  absl::StatusOr<TensorFile> file = LoadSafetensors(path);
  if (!file.ok()) return file.status();
  // Each block's causal mask is stored too, but is no weight.
  std::erase_if(file->tensors, [](const auto& entry) {
    return entry.first.ends_with(".attn.bias") || entry.first.ends_with(".attn.masked_bias");
  });
  for (auto& [name, value] : file->tensors) value = SwapLayout(name, value);
  // A file may have the tied weight under either name, or both.
  const absl::Status status = AssignWeights(
      nn::Collect({{"", model}, {"lm_head.weight", model.tokens.weight}}), file->tensors);
  return status.ok() ? status : InFile(path, status);
}

absl::Status Save(const std::string& path, const Transformer& model) {
  TensorMap tensors;
  for (const auto& [name, variable] : model.State()) tensors[name] = SwapLayout(name, variable);
  return SaveSafetensors(path, tensors, {{"format", "pt"}});
}

// Each gradient has its weight's name and layout, so that another framework can check it.
absl::Status SaveGradients(const std::string& path, const Transformer& model,
                           const Tensor& windows) {
  absl::StatusOr<TensorMap> tensors = LossAndGradients(model, model.State(), windows);
  if (!tensors.ok()) return tensors.status();
  for (auto& [name, value] : *tensors) value = SwapLayout(name, value);
  return SaveSafetensors(path, *tensors);
}

absl::Status ApplyFlags() {
  if (absl::GetFlag(FLAGS_weights).empty() || absl::GetFlag(FLAGS_tokens).empty()) {
    return absl::InvalidArgumentError(
        "--weights and --tokens are required; examples/text/fetch_distilgpt2.py provides both");
  }
  absl::Status status = CheckRange(FLAGS_steps, 0, 1'000'000'000);
  status.Update(CheckRange(FLAGS_batch, 1, 4096));
  status.Update(CheckRange(FLAGS_context, 1, int{kConfig.context}));
  status.Update(CheckRange(FLAGS_learning_rate, 0.0, 1.0));
  status.Update(SetNumThreads(absl::GetFlag(FLAGS_threads)));
  status.Update(SetSeed(absl::GetFlag(FLAGS_seed)));
  return status;
}

absl::Status Run() {
  if (auto status = ApplyFlags(); !status.ok()) return status;
  const BatchSize batch = {absl::GetFlag(FLAGS_batch), absl::GetFlag(FLAGS_context)};
  const absl::StatusOr<Corpus> corpus =
      LoadCorpus(TypedPath(absl::GetFlag(FLAGS_tokens)), kConfig.vocabulary, batch.context);
  if (!corpus.ok()) return corpus.status();
  const Transformer model(kConfig);
  if (auto status = Load(TypedPath(absl::GetFlag(FLAGS_weights)), model); !status.ok())
    return status;
  if (const std::string path = TypedPath(absl::GetFlag(FLAGS_gradients)); !path.empty()) {
    // With a generator of its own, so that the flag does not change the training.
    const Tensor windows =
        DrawWindows(corpus->training, batch, Generator(absl::GetFlag(FLAGS_seed)));
    if (auto status = SaveGradients(path, model, windows); !status.ok()) return status;
  }

  const TrainingOptions options = {.steps = absl::GetFlag(FLAGS_steps),
                                   .batch = batch,
                                   .learning_rate = absl::GetFlag(FLAGS_learning_rate)};
  if (auto status = FineTune(model, model.State(), *corpus, options); !status.ok()) return status;
  const std::string output = TypedPath(absl::GetFlag(FLAGS_output));
  return output.empty() ? absl::OkStatus() : Save(output, model);
}

}  // namespace
}  // namespace backtape::examples

int main(int argc, char** argv) {
  return backtape::examples::Main(
      argc, argv, "distilgpt2",
      "--weights=FILE --tokens=FILE [--output=FILE] [--steps=N]; --helpfull lists all",
      backtape::examples::Run);
}
