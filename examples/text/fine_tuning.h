// What the programs that fine-tune a published model have in common.

#ifndef BACKTAPE_EXAMPLES_TEXT_FINE_TUNING_H_
#define BACKTAPE_EXAMPLES_TEXT_FINE_TUNING_H_

#include <backtape/backtape.h>

#include <cstdint>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "examples/text/training.h"
#include "examples/text/transformer.h"

namespace backtape::examples {

// The vector of token ids in a .npy file, each of which must be below `vocabulary`.
Tensor LoadIds(const std::string& path, int64_t vocabulary);

absl::StatusOr<Corpus> LoadCorpus(const std::string& path, int64_t vocabulary, int64_t context);

// Trains `variables`, and prints the held-out loss before and after.
absl::Status FineTune(const Transformer& model, const NamedVariables& variables,
                      const Corpus& corpus, const TrainingOptions& options);

// "windows", their "loss", and its gradient by each of `variables` under that one's name, so that
// another framework can check them.
absl::StatusOr<TensorMap> LossAndGradients(const Transformer& model,
                                           const NamedVariables& variables, const Tensor& windows);

}  // namespace backtape::examples

#endif  // BACKTAPE_EXAMPLES_TEXT_FINE_TUNING_H_
