// Keeps a tape or an accumulator from outside a traced function from being used inside it. It sees
// only replays, and so knows none of the recording's tensors.

#ifndef BACKTAPE_C_AUTODIFF_RECORDING_SCOPE_H_
#define BACKTAPE_C_AUTODIFF_RECORDING_SCOPE_H_

#include <memory>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "c/eager/abstract_tensor_handle.h"
#include "c/eager/tape.h"

namespace backtape::internal {

// While one lasts, its thread is recording a function.
class RecordingScope {
 public:
  RecordingScope();
  RecordingScope(const RecordingScope&) = delete;
  RecordingScope& operator=(const RecordingScope&) = delete;
  ~RecordingScope();

  // The first misuse, which fails the call.
  const absl::Status& status() const { return status_; }

 private:
  friend class Birthplace;

  RecordingScope* const outer_;
  // Others watch it expire.
  const std::shared_ptr<bool> life_ = std::make_shared<bool>();
  absl::Status status_;
};

// The recording, if any, in which its owner was made.
class Birthplace {
 public:
  Birthplace();

  // Fails in a recording that began after the owner was made, and has that fail too. An owner from
  // a recording that has ended is in a block's gradient, and knows what it is asked about.
  absl::Status RefuseInLaterTrace(absl::string_view caller) const;

  // Likewise, but lets a backward pass from targets that `tape` does know be traced.
  absl::Status RefuseInLaterTrace(absl::string_view caller, const Tape& tape,
                                  HandleSpan targets) const;

 private:
  // Null outside any.
  const RecordingScope* scope_;
  std::weak_ptr<bool> life_;
};

}  // namespace backtape::internal

#endif  // BACKTAPE_C_AUTODIFF_RECORDING_SCOPE_H_
