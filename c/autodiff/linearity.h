// Tells whether a backward pass is a linear function of its upstream gradient.
//
// The check goes by the ops that the upstream gradient passes through, and by what their schemas
// declare. Trying values would prove nothing: a gradient that clips looks linear at small ones. So
// the check also holds in a trace, where there are no values.

#ifndef BACKTAPE_C_AUTODIFF_LINEARITY_H_
#define BACKTAPE_C_AUTODIFF_LINEARITY_H_

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "c/core/attribute.h"
#include "c/eager/abstract_tensor_handle.h"
#include "c/eager/op_def.h"
#include "c/eager/tape.h"
#include "c/eager/tape_records.h"

namespace backtape::internal {

// A tensor of the pass is one of three things: linear in the upstream gradient, dependent on that
// in some other way, or a constant.
class LinearityCheck {
 public:
  // `tape` is borrowed. It watches the upstream gradient, and records only calls that `KeepsLinear`
  // accepts, so it watches exactly the linear tensors.
  explicit LinearityCheck(const Tape& tape) : tape_(tape) {}

  // Whether the call takes linear tensors, and is linear in them.
  bool KeepsLinear(const OpDef& op, HandleSpan inputs, Attributes attributes) const;

  // Each call that has run is reported with the first of these.
  void NoteCall(const OpDef& op, HandleSpan inputs, HandleSpan outputs);
  void NoteCopy(const AbstractTensorHandle& original, const AbstractTensorHandle& copy);
  void NoteReadOnHost(const AbstractTensorHandle& tensor);

  // FailedPrecondition unless `gradient` is null, zero or linear, and the pass has read only
  // constants on the host.
  absl::Status Judge(const AbstractTensorHandle* gradient) const;

 private:
  bool IsZero(const AbstractTensorHandle& tensor) const;
  bool GivesZeros(const OpDef& op, HandleSpan inputs, HandleSpan outputs) const;
  NodeId MarkOf(const OpDef& op, HandleSpan inputs, HandleSpan outputs);

  const Tape& tape_;
  // For a tensor that is dependent but not linear, the position in `culprits_` of the op to blame.
  // Constants that are known to be zero have a mark too.
  NodeIndex marks_;
  std::vector<std::string> culprits_;
  bool read_upstream_on_host_ = false;
};

}  // namespace backtape::internal

#endif  // BACKTAPE_C_AUTODIFF_LINEARITY_H_
