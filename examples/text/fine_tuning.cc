#include "examples/text/fine_tuning.h"

#include <backtape/backtape.h>

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "examples/text/arguments.h"
#include "examples/text/training.h"
#include "examples/text/transformer.h"

namespace backtape::examples {
namespace {

constexpr int64_t kScoredWindows = 8;

absl::Status CheckIds(const Tensor& ids, int64_t vocabulary) {
  if (ids.rank() != 1 || (ids.dtype() != DType::kInt32 && ids.dtype() != DType::kInt64)) {
    return absl::InvalidArgumentError(absl::StrCat("it holds ", DTypeName(ids.dtype()),
                                                   ids.shape().ToString(),
                                                   ", but must hold a vector of token ids"));
  }
  const auto values = Cast(ids, DType::kInt64).ToVector<int64_t>();
  if (!values.ok()) return values.status();
  for (const int64_t id : *values) {
    if (id >= 0 && id < vocabulary) continue;
    return absl::InvalidArgumentError(
        absl::StrCat("it holds the id ", id, ", but ids are from 0 to ", vocabulary - 1));
  }
  return absl::OkStatus();
}

absl::Status Report(const char* when, const Transformer& model, const Tensor& ids,
                    BatchSize batch) {
  const absl::StatusOr<double> bits = BitsPerToken(model, ids, batch, kScoredWindows);
  if (bits.ok()) std::printf("held-out bits per token %s: %.3f\n", when, *bits);
  return bits.status();
}

}  // namespace

Tensor LoadIds(const std::string& path, int64_t vocabulary) {
  Tensor ids = LoadNpy(path);
  if (!ids.ok()) return ids;
  const absl::Status status = CheckIds(ids, vocabulary);
  return status.ok() ? ids : Tensor(InFile(path, status));
}

absl::StatusOr<Corpus> LoadCorpus(const std::string& path, int64_t vocabulary, int64_t context) {
  const Tensor ids = LoadIds(path, vocabulary);
  if (!ids.ok()) return ids.status();
  absl::StatusOr<Corpus> corpus = SplitCorpus(ids, context);
  if (!corpus.ok()) return InFile(path, corpus.status());
  return corpus;
}

absl::Status FineTune(const Transformer& model, const NamedVariables& variables,
                      const Corpus& corpus, const TrainingOptions& options) {
  absl::Status status = Report("before", model, corpus.held_out, options.batch);
  if (status.ok()) status = Train(model, variables, corpus.training, options);
  return status.ok() ? Report("after", model, corpus.held_out, options.batch) : status;
}

absl::StatusOr<TensorMap> LossAndGradients(const Transformer& model,
                                           const NamedVariables& variables, const Tensor& windows) {
  std::vector<Variable> sources;
  for (const NamedVariable& named : variables) sources.push_back(named.variable);
  GradientTape tape;
  const Tensor loss = Loss(model, windows);
  const absl::StatusOr<std::vector<Tensor>> gradients = tape.Gradient(loss, sources);
  if (!gradients.ok()) return gradients.status();
  TensorMap tensors = {{"windows", windows}, {"loss", loss}};
  for (size_t i = 0; i < variables.size(); ++i) tensors[variables[i].name] = (*gradients)[i];
  return tensors;
}

}  // namespace backtape::examples
