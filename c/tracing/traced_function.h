// Records a function once for each signature of its arguments, and from then on replays it.
//
//   const TracedFunction step([&](absl::Span<const Tensor> batch) {
//     GradientTape tape;
//     const Tensor loss = Mean(Square(MatMul(batch[0], w) - batch[1]));
//     const absl::Status status = adam.Step(tape.Gradient(loss, {w}));
//     return status.ok() ? loss : Tensor(status);
//   });
//   absl::StatusOr<std::vector<Tensor>> loss = step({x, y});
//
// A replay gives the bits that the function would have given, and tapes and forward mode follow it
// as they would the function. Variables and random draws stay live. All else that the function
// takes from outside, tensors and C++ values alike, is fixed when it is recorded.
//
// While it is recorded, a tensor that depends on an argument, a variable or a draw has no value.
// Reading one fails the call, and so does an op whose shape depends on its values.

#ifndef BACKTAPE_C_TRACING_TRACED_FUNCTION_H_
#define BACKTAPE_C_TRACING_TRACED_FUNCTION_H_

#include <cstddef>
#include <functional>
#include <memory>
#include <source_location>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "c/tensor/tensor.h"

namespace backtape {

struct TraceOptions {
  // How many signatures' traces are kept; at least 1. The one that was used longest ago goes first.
  size_t max_traces = 32;
};

// Thread-safe. Copies share their traces. Ops of your own that it has recorded must outlive it.
class TracedFunction {
 public:
  // `function` may return null tensors. It may make variables when it first runs, as a lazily built
  // model does. It is then recorded once more, and must not make any that time.
  explicit TracedFunction(
      std::function<absl::StatusOr<std::vector<Tensor>>(absl::Span<const Tensor>)> function,
      const TraceOptions& options = {},
      std::source_location place = std::source_location::current());

  // For a function with one result.
  explicit TracedFunction(std::function<Tensor(absl::Span<const Tensor>)> function,
                          const TraceOptions& options = {},
                          std::source_location place = std::source_location::current());

  // Runs in the current context. The signature is the current device, each argument's dtype, shape
  // and device, and which arguments are the same tensor. An argument may also be null. A variable's
  // `resource()` counts by its identity, and so does a tensor that the function's ops also take
  // from outside. If an op fails, the updates before it have happened, as without tracing.
  //
  // If nearly every call has a new signature, it says so once on the standard error stream.
  absl::StatusOr<std::vector<Tensor>> operator()(absl::Span<const Tensor> arguments = {}) const;

  // How many traces it holds.
  size_t num_traces() const;

 private:
  class Cache;

  // Null if there was no memory for it.
  std::shared_ptr<Cache> cache_;
};

}  // namespace backtape

#endif  // BACKTAPE_C_TRACING_TRACED_FUNCTION_H_
