// The one interface through which every op runs.

#ifndef BACKTAPE_C_EAGER_ABSTRACT_CONTEXT_H_
#define BACKTAPE_C_EAGER_ABSTRACT_CONTEXT_H_

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <source_location>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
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

 protected:
  explicit WrappingContext(AbstractContext* parent) : parent_(parent) {}

 private:
  AbstractContext* parent_;
};

namespace internal {
// An op recurses through all wrapping contexts, so their number bounds its use of the stack.
inline constexpr int kMaxContextDepth = 1000;
}  // namespace internal

}  // namespace backtape

#endif  // BACKTAPE_C_EAGER_ABSTRACT_CONTEXT_H_
