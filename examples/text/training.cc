#include "examples/text/training.h"

#include <backtape/backtape.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <numbers>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "examples/text/transformer.h"

namespace backtape::examples {
namespace {

constexpr int kReports = 20;

// The int64 vector from `start` up to, but without, `limit`.
Tensor Count(int64_t start, int64_t limit) { return Range(Constant(start), Constant(limit)); }

Tensor WindowsAt(const Tensor& ids, const Tensor& starts, int64_t context) {
  return Cast(GatherV2(ids, ExpandDims(starts, 1) + Count(0, context + 1)), DType::kInt32);
}

}  // namespace

absl::StatusOr<Corpus> SplitCorpus(const Tensor& ids, int64_t context) {
  if (!ids.ok()) return ids.status();
  const int64_t held_out = ids.size(0) / 10;
  if (held_out <= context) {
    return absl::InvalidArgumentError(
        absl::StrCat("too short: its length is ", ids.size(0), ", but --context=", context,
                     " needs at least ", 10 * (context + 1), ", since a tenth is held out"));
  }
  return Corpus{Index(ids, {Slice({}, -held_out)}), Index(ids, {Slice(-held_out, {})})};
}

Tensor DrawWindows(const Tensor& ids, BatchSize batch, const Generator& generator) {
  const Tensor starts =
      generator.Uniform({batch.windows}, DType::kFloat64) * (ids.size(0) - batch.context);
  return WindowsAt(ids, Cast(starts, DType::kInt64), batch.context);
}

Tensor Loss(const Transformer& model, const Tensor& windows, double dropout) {
  const Tensor logits = model(Index(windows, {kAll, Slice({}, -1)}), dropout);
  return Mean(SparseSoftmaxCrossEntropy(logits, Index(windows, {kAll, Slice(1, {})})));
}

absl::StatusOr<double> BitsPerToken(const Transformer& model, const Tensor& ids, BatchSize batch,
                                    int64_t max_windows) {
  const int64_t count = std::min((ids.size(0) - 1) / batch.context, max_windows);
  const int64_t stride = (ids.size(0) - 1) / count;
  double total = 0;
  for (int64_t first = 0; first < count; first += batch.windows) {
    const Tensor starts = Count(first, std::min(first + batch.windows, count)) * stride;
    const auto loss = Loss(model, WindowsAt(ids, starts, batch.context)).Item<float>();
    if (!loss.ok()) return loss.status();
    total += double{*loss} * starts.size(0);
  }
  return total / count / std::numbers::ln2;
}

absl::Status Train(const Transformer& model, const NamedVariables& variables, const Tensor& ids,
                   const TrainingOptions& options) {
  const int warm_up = options.steps / 20;
  AdamW adamw(nn::Trainable(variables),
              {.learning_rate = options.learning_rate,
               .weight_decay = 0.1,
               .max_gradient_norm = 1,
               .schedule = WarmUp(warm_up, CosineDecay(options.steps - warm_up, 0.1))});
  const int steps_per_report = std::max(options.steps / kReports, 1);
  for (int done = 1; done <= options.steps; ++done) {
    // The tape saves nothing for the sake of the other variables.
    GradientTape tape({.watch_variables = false});
    tape.Watch(adamw.variables());
    const Tensor loss = Loss(model, DrawWindows(ids, options.batch), options.dropout);
    if (auto status = adamw.Step(tape.Gradient(loss, adamw.variables())); !status.ok()) {
      return status;
    }
    if (done % steps_per_report != 0 && done != options.steps) continue;
    const absl::StatusOr<float> nats = loss.Item<float>();
    if (!nats.ok()) return nats.status();
    if (!std::isfinite(*nats)) {
      return absl::OutOfRangeError("the loss is not finite; try a lower --learning_rate");
    }
    std::fprintf(stderr, "step %d/%d: loss %.3f bits\n", done, options.steps,
                 *nats / std::numbers::ln2);
  }
  return absl::OkStatus();
}

}  // namespace backtape::examples
