// Turns a backward pass into a forward pass.
//
// A backward pass is a linear map u -> Jᵀu, written in ops. The gradient of that map by u, weighted
// by v, is Jv at any u. So the transposer records one backward pass on a tape of its own, and each
// pass over that tape gives the tangents for one direction v.

#ifndef BACKTAPE_C_AUTODIFF_TRANSPOSER_H_
#define BACKTAPE_C_AUTODIFF_TRANSPOSER_H_

#include <optional>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "c/autodiff/linearity.h"
#include "c/eager/abstract_context.h"
#include "c/eager/gradients.h"
#include "c/eager/tape.h"
#include "c/experimental/gradients/tape/tape_context.h"
#include "c/tensor/tensor.h"

namespace backtape::internal {

struct TransposerOptions {
  // Whether the pass may run a gradient of the user's, which must then prove to be linear.
  bool checks_linearity = true;
  // Lets `Tangents` be called more than once.
  bool persistent = false;
};

// The ops of both passes run in the parent, so contexts further out can differentiate them.
class Transposer final : public WrappingContext {
 public:
  // `parent` and `registry` are borrowed.
  Transposer(AbstractContext* parent, const GradientRegistry& registry, TransposerOptions options);

  // Runs and records the backward pass of `tape`. Call it once. It returns a tensor per source to
  // pass to `Tangents`, or null where the Jacobian is zero. FailedPrecondition if the pass is not
  // linear.
  absl::StatusOr<std::vector<Tensor>> Record(Tape& tape, HandleSpan targets, HandleSpan sources);

  // The tangent of each target, or null for zero, given one for each of some of `Record`'s results.
  absl::StatusOr<std::vector<Tensor>> Tangents(HandleSpan recorded, HandleSpan source_tangents);

  bool keeps_results() const override { return true; }

  absl::Status Execute(const OpDef& op, const OpInputs& inputs, Attributes attributes,
                       absl::Span<AbstractTensorHandle*> outputs) override;

 private:
  // The context that records a call on `tape_`, or the parent if the call is not to be recorded.
  AbstractContext& ContextFor(const OpDef& op, HandleSpan inputs, Attributes attributes);
  absl::Status LookThroughBlock(const OpDef& op, HandleSpan inputs, HandleSpan outputs);

  const GradientRegistry& registry_;
  Tape tape_;
  // A transpose needs each op's true derivative. A registry may hold something else for an op of
  // the library, such as a rule that clips, so those are recorded with the library's own rules.
  TapeContext with_library_rules_;
  TapeContext with_registry_;
  std::optional<LinearityCheck> check_;
  // The u of each target.
  std::vector<Tensor> upstream_;
};

// Whether the gradient of `op` may run code that is not the library's, with this registry.
bool HasUsersGradient(const OpDef& op, const GradientRegistry& registry);

}  // namespace backtape::internal

#endif  // BACKTAPE_C_AUTODIFF_TRANSPOSER_H_
