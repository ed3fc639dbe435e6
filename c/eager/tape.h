// The record of a computation, from which gradients are computed in reverse.
//
//   Tape tape(StandardTapeOps(), /*persistent=*/false);
//   tape.Watch(x);
//   TapeContext recording(ctx, &tape, &registry);
//   ...  // Run ops in `recording`, giving y.
//   AbstractTensorHandle* gradient = nullptr;
//   absl::Status status = tape.ComputeGradient(ctx, {y}, {x}, {}, {&gradient, 1});
//
// `GradientTape` does all of this for code that is written with `Tensor`.

#ifndef BACKTAPE_C_EAGER_TAPE_H_
#define BACKTAPE_C_EAGER_TAPE_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "c/core/fork.h"
#include "c/eager/abstract_context.h"
#include "c/eager/abstract_tensor_handle.h"
#include "c/eager/gradients.h"

namespace backtape {

// Gets a source's position and its gradient (borrowed; null for zero) as soon as that is complete,
// while the backward pass still runs. An error ends the pass.
using SourceCallback = std::function<absl::Status(size_t source, AbstractTensorHandle* gradient)>;

class Tape;

namespace internal {

class TapeRecords;

// The few ops that a tape runs by itself. `StandardTapeOps()` gives the library's.
struct TapeOps {
  absl::StatusOr<HandlePtr> (*add)(AbstractContext* ctx, HandlePtr x, HandlePtr y);
  absl::StatusOr<HandlePtr> (*ones_like)(AbstractContext* ctx, HandlePtr x);
  // Undoes broadcasting: `shape` broadcasts to that of `x`.
  absl::StatusOr<HandlePtr> (*sum_to_shape)(AbstractContext* ctx, HandlePtr x, const Shape& shape);
  absl::StatusOr<HandlePtr> (*copy_to_device)(AbstractContext* ctx, HandlePtr x,
                                              const Device& device);
};

// For several backward passes that count as one: uses a one-shot tape up, and returns a persistent
// one with its records. Null for a tape that is persistent or used up.
std::unique_ptr<Tape> HandOver(Tape& tape);

}  // namespace internal

// It keeps no tensor alive but those that its gradient functions saved. One thread at a time,
// until it is shared.
class Tape {
 public:
  // A one-shot tape computes gradients once, and frees each record as it passes it.
  Tape(const internal::TapeOps& ops, bool persistent);
  Tape(const Tape&) = delete;
  Tape& operator=(const Tape&) = delete;
  ~Tape();

  bool persistent() const { return persistent_; }

  // Whether a one-shot tape has begun its backward pass. It records nothing from then on.
  bool used_up() const { return has_differentiated_ && !persistent_; }

  // Has later ops on `tensor` recorded. Does nothing for null, or for a dtype without gradients.
  // If memory runs out, `ComputeGradient` reports it.
  void Watch(const AbstractTensorHandle* tensor);

  // Whether `tensor` is watched, is the output of a recorded op, or was computed from one of those
  // by way of another thread or a variable.
  bool IsWatched(const AbstractTensorHandle* tensor) const;

  // Records `op`, whose outputs must be new to the tape, unless no input is watched.
  absl::Status RecordOperation(const ForwardOperation& op,
                               std::unique_ptr<GradientFunction> gradient_function);

  // Sets `result[i]` to the gradient, with respect to `sources[i]`, of the sum of the targets'
  // elements weighted by `output_gradients`. The ops run in `ctx`, which may be recording.
  //
  // `output_gradients` is empty, for ones, or has one per target, null for zero. The caller owns
  // the results. One is null if its source is not watched or does not reach a target, and all are
  // on failure. Each is on its source's device. Bad arguments do not use up a one-shot tape.
  absl::Status ComputeGradient(AbstractContext* ctx, HandleSpan targets, HandleSpan sources,
                               HandleSpan output_gradients,
                               absl::Span<AbstractTensorHandle*> result,
                               const SourceCallback& on_source = nullptr);

  // From now on, several threads may record at once, each in a `TapeContext` of its own. The thread
  // that is using the tape makes the first call.
  void Share() {
    if (!shared_) shared_ = true;
  }
  bool is_shared() const { return shared_; }

  // A tape has a home: the thread that made it, or that last called this. What the home thread
  // computes outside the tape's context is a constant. If another thread does that to a watched
  // tensor or variable, a backward pass through the result fails.
  void MakeThisThreadHome();
  bool IsAtHome() const;

  // The rest is for the library's own use.

  // Whether the tape has begun a backward pass.
  bool has_differentiated() const { return has_differentiated_; }

  // Has backward passes ask their context whether to stop, as those of a persistent tape do.
  void AllowInterrupts() { allows_interrupts_ = true; }

  // Has a trainable variable count as watched if another thread reads it from now on.
  void FollowVariables();

  // While it is announced, other threads can learn what the tape follows; see announcement.h.
  void SetAnnounced(bool is_announced);

  // Guards `records()`. It holds no lock unless the tape is shared.
  std::unique_lock<internal::AbandonableMutex> Lock() const {
    return shared_ ? std::unique_lock(mutex_) : std::unique_lock<internal::AbandonableMutex>();
  }

  // Null until the tape follows something, and once it is used up.
  internal::TapeRecords* records() const { return records_.get(); }

 private:
  friend std::unique_ptr<Tape> internal::HandOver(Tape& tape);

  // Null if the tape is used up, or if memory has run out.
  internal::TapeRecords* StartRecords();

  internal::TapeOps ops_;
  std::unique_ptr<internal::TapeRecords> records_;
  mutable internal::AbandonableMutex mutex_;
  uint32_t home_;
  bool persistent_;
  bool allows_interrupts_;
  bool shared_ = false;
  bool has_differentiated_ = false;
  bool ran_out_of_memory_ = false;
};

}  // namespace backtape

#endif  // BACKTAPE_C_EAGER_TAPE_H_
