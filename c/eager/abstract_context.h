// The one interface through which every op runs.

#ifndef BACKTAPE_C_EAGER_ABSTRACT_CONTEXT_H_
#define BACKTAPE_C_EAGER_ABSTRACT_CONTEXT_H_

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <source_location>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "c/core/attribute.h"
#include "c/core/device.h"
#include "c/eager/abstract_tensor_handle.h"
#include "c/eager/op_def.h"

namespace backtape {

// A set of input positions: bit i stands for input i. Inputs from 64 on are in no set.
using InputMask = uint64_t;
inline constexpr InputMask kAllInputs = ~InputMask{0};

constexpr InputMask InputBit(size_t i) { return i < 64 ? InputMask{1} << i : 0; }

// A view of a call's borrowed inputs.
//
// To mark an input as donated is to promise that the caller will only release it after the call,
// whether or not that succeeds. If nothing else refers to it, a kernel may then overwrite it.
struct OpInputs {
  // NOLINTBEGIN(google-explicit-constructor): most callers pass plain lists.
  OpInputs(HandleSpan handles, InputMask donated = 0) : handles(handles), donated(donated) {}
  OpInputs(std::initializer_list<AbstractTensorHandle*> handles) : handles(handles) {}
  // NOLINTEND(google-explicit-constructor)

  HandleSpan handles;
  InputMask donated = 0;
  // Where an op that creates a tensor puts it: set by the innermost device scope that the call has
  // passed through, or null for the default device.
  const Device* device = nullptr;
  // The line that made the call. Its `line()` is 0 if that is not known.
  std::source_location place;
};

// What a context has to do with the derivatives of a tensor.
enum class Tracking : uint8_t {
  // Nothing. The contexts after it in the chain may still track the tensor.
  kNone,
  // It would follow an op on the tensor, as a tape does for a tensor that it watches.
  kTracked,
  // It supplies the derivative itself, as a block with a custom gradient does for its inputs. What
  // the contexts after it track is then of no concern.
  kCovered,
};

namespace internal {

class EagerContext;

// A tensor that was computed out of the tapes' sight, and that must not pass for a constant.
struct EscapedTensor {
  // It may be dying on another thread, so nobody may take a reference to it.
  AbstractTensorHandle& tensor;
  // What it was computed from.
  HandleSpan causes;
  // What it has escaped from, such as "RecomputeGrad", and the error for its derivatives.
  absl::string_view source;
  const absl::Status& error;
};

}  // namespace internal

class AbstractContext {
 public:
  AbstractContext() = default;
  AbstractContext(const AbstractContext&) = delete;
  AbstractContext& operator=(const AbstractContext&) = delete;
  virtual ~AbstractContext() = default;

  // Runs `op`. `outputs` has one slot per output, and each gets a handle with a fresh id that the
  // caller owns. On failure all are null, and the message starts with the op's name.
  virtual absl::Status Execute(const OpDef& op, const OpInputs& inputs, Attributes attributes,
                               absl::Span<AbstractTensorHandle*> outputs) = 0;

  // Where new tensors go. An error if that is a GPU which cannot be used.
  virtual absl::StatusOr<const Device*> device() const { return &CpuDevice(); }

  // A backward pass that runs in this context asks from time to time, and ends with any error.
  virtual absl::Status CheckInterrupt() { return absl::OkStatus(); }

  // The library learns about a chain of contexts through the questions below, and never by a cast.
  // The default answers are safe for any context that runs its ops at once and keeps no
  // derivatives.

  // The context to which this one passes its ops. Null at the end of the chain.
  virtual AbstractContext* next() const { return nullptr; }

  // Whether each op's outputs are just what the next context gives for that op. A recomputed block
  // replays its ops later, when this context may be gone. So inside one that may change results,
  // and that is itself under a tape, such a block runs as plain code and saves no memory.
  virtual bool keeps_results() const { return false; }

  // A binding refuses to let an array library read a tracked tensor, since the derivative of what
  // that computes would be lost.
  virtual Tracking TrackingOf(const AbstractTensorHandle& /*tensor*/) const {
    return Tracking::kNone;
  }

  // From now on, a derivative of the tensor by one of its causes must fail. An override passes this
  // on, unless the contexts after it will learn of it when it replays its ops.
  virtual absl::Status RefuseDerivative(const internal::EscapedTensor& escaped) {
    return next() != nullptr ? next()->RefuseDerivative(escaped) : absl::OkStatus();
  }

  // The eager context, if ops reach it from here without anything that needs to see them. A trace
  // then calls its kernels directly. Otherwise null, and the trace sends each op through `Execute`.
  virtual internal::EagerContext* UnobservedEager() { return nullptr; }
};

// A context that does its own work around a parent's `Execute`, as a tape does. Such contexts
// compose by nesting. One that keeps an input must clear its donation mark before passing it on,
// and leaves the rest of the `OpInputs` as it is.
class WrappingContext : public AbstractContext {
 public:
  AbstractContext* parent() const { return parent_; }

  // Lets a context leave the middle of a chain. The parent is borrowed.
  void set_parent(AbstractContext* parent) { parent_ = parent; }

  absl::StatusOr<const Device*> device() const override { return parent_->device(); }
  absl::Status CheckInterrupt() override { return parent_->CheckInterrupt(); }
  AbstractContext* next() const final { return parent_; }

 protected:
  explicit WrappingContext(AbstractContext* parent) : parent_(parent) {}

 private:
  AbstractContext* parent_;
};

namespace internal {
// An op recurses through all wrapping contexts, so their number bounds its use of the stack.
inline constexpr int kMaxContextDepth = 1000;

// Whether a tape or the like may see other ops than those that are run in `ctx`.
inline bool MayRewriteOps(const AbstractContext* ctx) {
  for (; ctx != nullptr && ctx->next() != nullptr; ctx = ctx->next()) {
    if (!ctx->keeps_results() && ctx->next()->UnobservedEager() == nullptr) return true;
  }
  return false;
}
}  // namespace internal

}  // namespace backtape

#endif  // BACKTAPE_C_EAGER_ABSTRACT_CONTEXT_H_
