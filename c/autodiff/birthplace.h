// Keeps a tape or an accumulator that was made outside a traced function from being used inside it:
//
//   GradientTape tape;
//   TracedFunction f([&](absl::Span<const Tensor> x) { tape.Watch(x[0]); return Square(x[0]); });
//
// The function's body runs once, on stand-ins for its arguments. The tape sees only the replays, so
// `Watch` would watch a tensor that the tape never meets, and the gradient would be zero.

#ifndef BACKTAPE_C_AUTODIFF_BIRTHPLACE_H_
#define BACKTAPE_C_AUTODIFF_BIRTHPLACE_H_

#include <memory>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "c/eager/op_def.h"
#include "c/eager/tape.h"
#include "c/eager/trace_recording.h"

namespace backtape::internal {

// A member of a tape or an accumulator, its *owner*. It remembers which function, if any, was being
// traced when the owner was made.
class Birthplace {
 public:
  Birthplace();

  // An error if this thread is tracing another function than that one. The traced call then fails
  // too, since methods such as `Watch` have no way to report an error. `caller` names the method.
  //
  // An owner whose own function has been traced to its end is let through. Such a tape lives on in
  // the closure of a custom gradient, and has seen the tensors that the gradient asks it about.
  absl::Status RefuseInLaterTrace(absl::string_view caller) const;

  // Likewise for a backward pass, which is allowed if `tape` knows all its targets: they were then
  // computed outside the traced function, and tracing the pass alone loses nothing.
  absl::Status RefuseInLaterTrace(absl::string_view caller, const Tape& tape,
                                  HandleSpan targets) const;

 private:
  // Null if no function was being traced. It is only compared, since it may have ended.
  const TraceRecording* recording_;
  std::weak_ptr<const void> life_;
};

}  // namespace backtape::internal

#endif  // BACKTAPE_C_AUTODIFF_BIRTHPLACE_H_
