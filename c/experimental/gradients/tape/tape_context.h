// The context that records on a tape. Nested ones give higher derivatives: a backward pass that
// runs in an outer one is recorded like any other computation.

#ifndef BACKTAPE_C_EXPERIMENTAL_GRADIENTS_TAPE_TAPE_CONTEXT_H_
#define BACKTAPE_C_EXPERIMENTAL_GRADIENTS_TAPE_TAPE_CONTEXT_H_

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "c/eager/abstract_context.h"
#include "c/eager/gradients.h"
#include "c/eager/tape.h"

namespace backtape {

// Runs each op in its parent, and records it if an input is watched. An op that has no entry in the
// registry fails by name, watched or not, and does not run. One thread at a time: each thread that
// records on a shared tape has a context of its own.
class TapeContext final : public WrappingContext {
 public:
  // All three are borrowed. With `watch_variables`, reading a trainable variable watches it.
  TapeContext(AbstractContext* parent, Tape* tape, const GradientRegistry* registry,
              bool watch_variables = true)
      : WrappingContext(parent),
        tape_(tape),
        registry_(registry),
        watch_variables_(watch_variables) {
    if (watch_variables && tape != nullptr) tape->FollowVariables();
  }

  // Records as `other` does, for another thread of a shared tape.
  TapeContext(AbstractContext* parent, const TapeContext& other)
      : WrappingContext(parent),
        tape_(other.tape_),
        registry_(other.registry_),
        watch_variables_(other.watch_variables_) {}

  Tape* tape() const { return tape_; }
  bool watches_variables() const { return watch_variables_; }

  bool keeps_results() const override { return true; }

  absl::Status Execute(const OpDef& op, const OpInputs& inputs, Attributes attributes,
                       absl::Span<AbstractTensorHandle*> outputs) override;
  Tracking TrackingOf(const AbstractTensorHandle& tensor) const override;
  absl::Status RefuseDerivative(const internal::EscapedTensor& escaped) override;

 private:
  absl::Status ExecuteShared(const OpDef& op, const OpInputs& inputs, Attributes attributes,
                             absl::Span<AbstractTensorHandle*> outputs);
  absl::Status Record(AbstractContext& parent, const OpDef& op, const OpInputs& inputs,
                      Attributes attributes, absl::Span<AbstractTensorHandle*> outputs);

  Tape* tape_;
  const GradientRegistry* registry_;
  bool watch_variables_;
};

}  // namespace backtape

#endif  // BACKTAPE_C_EXPERIMENTAL_GRADIENTS_TAPE_TAPE_CONTEXT_H_
