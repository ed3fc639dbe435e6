// Tells whether a user's gradient is fit for forward mode.
//
// That differentiates a gradient by its upstream gradient, on a tape called the transposer, which
// gives the tangent only if the gradient is linear. The check goes by ops and not by values, so it
// holds in a trace too.

#ifndef BACKTAPE_C_AUTODIFF_LINEARITY_H_
#define BACKTAPE_C_AUTODIFF_LINEARITY_H_

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "c/eager/abstract_context.h"
#include "c/eager/gradients.h"
#include "c/eager/tape.h"
#include "c/eager/tape_records.h"

namespace backtape::internal {

// While one lasts, the custom gradients that this thread runs for `transposer` check themselves.
class Transposition {
 public:
  explicit Transposition(Tape& transposer);
  Transposition(const Transposition&) = delete;
  Transposition& operator=(const Transposition&) = delete;
  ~Transposition();

  // The innermost transposer that watches any of `upstream`, or null.
  static Tape* Watching(HandleSpan upstream);

 private:
  Tape& transposer_;
  const Transposition* const outer_;
};

// Follows a gradient's ops on their way to the transposer's context.
class LinearityCheck final : public WrappingContext {
 public:
  LinearityCheck(AbstractContext* parent, const Tape& transposer)
      : WrappingContext(parent), transposer_(transposer) {}

  absl::Status Execute(const OpDef& op, const OpInputs& inputs, Attributes attributes,
                       absl::Span<AbstractTensorHandle*> outputs) override;

  // FailedPrecondition unless `gradient` is null, zero, or linear in what the transposer watches.
  absl::Status Judge(const AbstractTensorHandle* gradient) const;

 private:
  bool IsZero(const AbstractTensorHandle& tensor) const;
  bool KeepsLinear(const OpDef& op, HandleSpan inputs, HandleSpan outputs) const;
  NodeId MarkOf(const OpDef& op, HandleSpan inputs, HandleSpan outputs);

  const Tape& transposer_;
  // For a tensor that is not linear, the position of the op to blame. Zeros have a mark too.
  NodeIndex marks_;
  std::vector<std::string> culprits_;
};

// Whether `registry` has a gradient for `op` other than the library's own.
bool HasUsersGradient(const OpDef& op, const GradientRegistry& registry);

// The error for a gradient that the transposer does not watch, unless it is zero or has no value.
absl::Status RefuseKnownConstant(const AbstractTensorHandle& gradient);

}  // namespace backtape::internal

#endif  // BACKTAPE_C_AUTODIFF_LINEARITY_H_
