// Trains and scores a language model on one long vector of token ids.

#ifndef BACKTAPE_EXAMPLES_TEXT_TRAINING_H_
#define BACKTAPE_EXAMPLES_TEXT_TRAINING_H_

#include <backtape/backtape.h>

#include <cstdint>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "examples/text/transformer.h"

namespace backtape::examples {

// A window is `context` ids and one more, so that each of those has a successor to predict.
struct BatchSize {
  int64_t windows;
  int64_t context;
};

// The first nine tenths of a text's ids, and the rest.
struct Corpus {
  Tensor training, held_out;
};

// Fails unless both parts hold a window.
absl::StatusOr<Corpus> SplitCorpus(const Tensor& ids, int64_t context);

// Windows from random places: int32[windows, context + 1].
Tensor DrawWindows(const Tensor& ids, BatchSize batch,
                   const Generator& generator = Runtime::Default().generator());

// The mean cross-entropy of each id's successor, in nats.
Tensor Loss(const Transformer& model, const Tensor& windows, double dropout = 0);

// The loss in bits, over as many windows as `ids` holds side by side, or over `max_windows` that
// are evenly spread.
absl::StatusOr<double> BitsPerToken(const Transformer& model, const Tensor& ids, BatchSize batch,
                                    int64_t max_windows);

struct TrainingOptions {
  int steps;
  BatchSize batch;
  // The peak, between a warm-up and a decay.
  double learning_rate;
  double dropout = 0;
};

// Trains `variables`, which are some or all of the model's. Shows its progress on stderr.
absl::Status Train(const Transformer& model, const NamedVariables& variables, const Tensor& ids,
                   const TrainingOptions& options);

}  // namespace backtape::examples

#endif  // BACKTAPE_EXAMPLES_TEXT_TRAINING_H_
