// Trains a small transformer to predict the next byte of a file, and then writes text with it.

#include <backtape/backtape.h>

#include <algorithm>
#include <cctype>
#include <cerrno>
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <memory>
#include <new>
#include <string>
#include <system_error>
#include <vector>

#include "absl/flags/flag.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "examples/command_line.h"
#include "examples/text/arguments.h"
#include "examples/text/training.h"
#include "examples/text/transformer.h"
#include "tools/cpp/runfiles/runfiles.h"

ABSL_FLAG(std::string, text, "", "The file to learn. By default, the Mozilla Public License.");
ABSL_FLAG(int, steps, 1000, "Steps of AdamW.");
ABSL_FLAG(int, batch, 16, "Windows of text in a step.");
ABSL_FLAG(int, context, 64, "The most bytes that a prediction sees.");
ABSL_FLAG(int, width, 64, "Features at each position; a multiple of --heads.");
ABSL_FLAG(int, heads, 4, "Heads of attention.");
ABSL_FLAG(int, layers, 2, "Transformer blocks.");
ABSL_FLAG(double, learning_rate, 5e-3, "The peak, between a warm-up and a decay.");
ABSL_FLAG(double, dropout, 0.1, "The share of features to drop. A long text needs none.");
ABSL_FLAG(std::string, prompt, "",
          "How the sample starts. By default, with the text's first byte.");
ABSL_FLAG(int, sample, 400, "Bytes to write after the prompt.");
ABSL_FLAG(double, temperature, 0.7, "0 takes the likeliest byte, and 1 follows the model's odds.");
ABSL_FLAG(uint64_t, seed, 0, "Seeds the first weights, the batches and the sample.");
ABSL_FLAG(int, threads, 0, "Threads to compute with; 0 uses every CPU that the process may.");

namespace backtape::examples {
namespace {

constexpr int64_t kScoredWindows = 256;

absl::StatusOr<std::string> TextPath() {
  if (std::string path = TypedPath(absl::GetFlag(FLAGS_text)); !path.empty()) return path;
  using bazel::tools::cpp::runfiles::Runfiles;
  const std::unique_ptr<Runfiles> runfiles(Runfiles::Create(program_invocation_name));
  if (runfiles == nullptr) {
    return absl::NotFoundError("the default text is not beside the program; pass --text=FILE");
  }
  return runfiles->Rlocation("backtape/third_party/licenses/eigen.txt");
}

// A uint8 vector.
Tensor ReadBytes(const std::string& path) try {
  std::error_code error;
  const auto size = static_cast<int64_t>(std::filesystem::file_size(path, error));
  if (error == std::errc::not_supported) return Tensor(absl::NotFoundError("not a regular file"));
  if (error) return Tensor(absl::NotFoundError(error.message()));
  if (size == 0) return Tensor(absl::InvalidArgumentError("the file is empty"));
  std::vector<char> bytes(size);
  if (!std::ifstream(path, std::ios::binary).read(bytes.data(), size)) {
    return Tensor(absl::UnavailableError("the file cannot be read"));
  }
  return Tensor::FromBytes(DType::kUInt8, {size}, bytes.data(), bytes.size());
} catch (const std::bad_alloc&) {
  return Tensor(absl::ResourceExhaustedError("the file does not fit in memory"));
}

// Adding Gumbel noise to logits and taking the greatest is a draw from their softmax.
Tensor Draw(const Tensor& logits, double temperature) {
  return ArgMax(logits - temperature * Log(-Log(RandomUniform(logits.shape()))), -1, DType::kInt32);
}

// Prints the prompt, and then bytes as they are drawn.
absl::Status PrintSample(const Transformer& model, const Tensor& text, int64_t context) {
  std::vector<int32_t> ids;
  for (const unsigned char byte : absl::GetFlag(FLAGS_prompt)) ids.push_back(byte);
  if (ids.empty()) {
    const absl::StatusOr<uint8_t> first = Index(text, {0}).Item<uint8_t>();
    if (!first.ok()) return first.status();
    ids.push_back(*first);
  }
  // Control codes could upset a terminal.
  const auto print = [](int byte) {
    std::putchar(std::iscntrl(byte) && !std::isspace(byte) ? '?' : byte);
  };
  std::ranges::for_each(ids, print);
  for (int i = 0; i < absl::GetFlag(FLAGS_sample); ++i) {
    const int64_t length = std::min(std::ssize(ids), context);
    const Tensor logits = model(Constant(absl::MakeConstSpan(ids).last(length), {1, length}));
    const auto next = Draw(Index(logits, {0, -1}), absl::GetFlag(FLAGS_temperature)).Item<int>();
    if (!next.ok()) return next.status();
    ids.push_back(*next);
    print(*next);
  }
  std::putchar('\n');
  return absl::OkStatus();
}

absl::Status ApplyFlags() {
  absl::Status status = CheckRange(FLAGS_steps, 0, 1'000'000'000);
  status.Update(CheckRange(FLAGS_batch, 1, 4096));
  status.Update(CheckRange(FLAGS_context, 1, 65536));
  status.Update(CheckRange(FLAGS_width, 1, 4096));
  status.Update(CheckRange(FLAGS_heads, 1, 4096));
  status.Update(CheckRange(FLAGS_layers, 0, 100));
  status.Update(CheckRange(FLAGS_learning_rate, 0.0, 1.0));
  status.Update(CheckRange(FLAGS_dropout, 0.0, 1.0));
  status.Update(CheckRange(FLAGS_sample, 0, 10'000'000));
  status.Update(CheckRange(FLAGS_temperature, 0.0, 100.0));
  if (status.ok() && absl::GetFlag(FLAGS_width) % absl::GetFlag(FLAGS_heads) != 0) {
    return absl::InvalidArgumentError(absl::StrCat("cannot split a --width of ",
                                                   absl::GetFlag(FLAGS_width), " into ",
                                                   absl::GetFlag(FLAGS_heads), " equal --heads"));
  }
  status.Update(SetNumThreads(absl::GetFlag(FLAGS_threads)));
  status.Update(SetSeed(absl::GetFlag(FLAGS_seed)));
  return status;
}

absl::Status Run() {
  if (auto status = ApplyFlags(); !status.ok()) return status;
  const BatchSize batch = {absl::GetFlag(FLAGS_batch), absl::GetFlag(FLAGS_context)};
  const absl::StatusOr<std::string> path = TextPath();
  if (!path.ok()) return path.status();
  const absl::StatusOr<Corpus> corpus = SplitCorpus(ReadBytes(*path), batch.context);
  if (!corpus.ok()) return InFile(*path, corpus.status());

  const Transformer model({.vocabulary = 256,
                           .context = batch.context,
                           .width = absl::GetFlag(FLAGS_width),
                           .heads = absl::GetFlag(FLAGS_heads),
                           .layers = absl::GetFlag(FLAGS_layers)});
  const TrainingOptions options = {.steps = absl::GetFlag(FLAGS_steps),
                                   .batch = batch,
                                   .learning_rate = absl::GetFlag(FLAGS_learning_rate),
                                   .dropout = absl::GetFlag(FLAGS_dropout)};
  if (auto status = Train(model, model.State(), corpus->training, options); !status.ok())
    return status;

  const auto training = BitsPerToken(model, corpus->training, batch, kScoredWindows);
  if (!training.ok()) return training.status();
  const auto held_out = BitsPerToken(model, corpus->held_out, batch, kScoredWindows);
  if (!held_out.ok()) return held_out.status();
  std::printf("training bits per byte: %.3f\nheld-out bits per byte: %.3f\n\n", *training,
              *held_out);
  return PrintSample(model, corpus->training, batch.context);
}

}  // namespace
}  // namespace backtape::examples

int main(int argc, char** argv) {
  return backtape::examples::Main(argc, argv, "byte_transformer",
                                  "[--text=FILE] [--steps=N] [--prompt=TEXT]; --helpfull lists all",
                                  backtape::examples::Run);
}
