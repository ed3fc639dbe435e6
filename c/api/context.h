// C's contexts, which own what C++ contexts borrow: their parent and their runtime.

#ifndef BACKTAPE_C_API_CONTEXT_H_
#define BACKTAPE_C_API_CONTEXT_H_

#include <atomic>
#include <memory>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "c/api/user_data.h"
#include "c/c_api.h"
#include "c/core/host_allocator.h"
#include "c/core/ref_counted.h"
#include "c/eager/abstract_context.h"
#include "c/runtime/runtime.h"

// A link of a chain. It hands each op to one other context, which a subclass may choose.
struct BT_Context : backtape::AbstractContext, backtape::internal::Pooled {
 public:
  // One without a parent, which runs ops in `target`.
  BT_Context(std::shared_ptr<backtape::Runtime> runtime, backtape::AbstractContext* target)
      : runtime_(std::move(runtime)), target_(target) {}

  // One that runs ops in `parent`.
  explicit BT_Context(BT_Context& parent)
      : runtime_(parent.runtime_), parent_(&parent), target_(&parent) {
    parent.Ref();
  }

  void Ref() { references_.Increment(); }
  void Unref();

  absl::Status Execute(const backtape::OpDef& op, const backtape::OpInputs& inputs,
                       backtape::Attributes attributes,
                       absl::Span<backtape::AbstractTensorHandle*> outputs) final {
    return target_->Execute(op, inputs, attributes, outputs);
  }

  absl::StatusOr<const backtape::Device*> device() const final { return target_->device(); }

  absl::Status CheckInterrupt() final;
  // A null `check` removes the one that is set.
  void SetInterruptCheck(BT_InterruptCheck check, backtape::internal::UserData user_data);

  const std::shared_ptr<backtape::Runtime>& runtime() const { return runtime_; }
  BT_Context* parent() const { return parent_; }
  absl::Status SetParent(BT_Context& parent);
  // For `BT_ContextStack`. False if a stack holds this context already.
  bool ClaimForStack() { return !is_in_stack_.exchange(true); }
  void EndClaimForStack() { is_in_stack_ = false; }

  // An error if a child of this would be nested too deep.
  absl::Status CheckRoomForChild() const;

  bool keeps_results() const final { return true; }
  backtape::AbstractContext* next() const final { return target_; }
  backtape::internal::EagerContext* UnobservedEager() final { return target_->UnobservedEager(); }

  void set_target(backtape::AbstractContext* target) { target_ = target; }

 private:
  // Has the target follow the parent, after that has changed.
  virtual void Route() {}

  struct InterruptCheck {
    BT_InterruptCheck function;
    backtape::internal::UserData user_data;
  };

  backtape::internal::RefCount references_;
  std::atomic<bool> is_in_stack_ = false;
  std::unique_ptr<InterruptCheck> interrupt_check_;
  std::shared_ptr<backtape::Runtime> runtime_;
  // Owned, and released by `Unref`.
  BT_Context* parent_ = nullptr;
  backtape::AbstractContext* target_;
};

namespace backtape::internal {

// Lends a C++ context to a callback. The callback may keep what it gets, so at the end of the loan
// that is cut off from the C++ context, and fails every op.
class ContextLoan {
 public:
  ContextLoan(std::shared_ptr<Runtime> runtime, AbstractContext* context)
      : lent_(RefPtr<BT_Context>::Adopt(new BT_Context(std::move(runtime), context))) {}
  ContextLoan(const ContextLoan&) = delete;
  ContextLoan& operator=(const ContextLoan&) = delete;
  ~ContextLoan();

  BT_Context* get() const { return lent_.get(); }

 private:
  RefPtr<BT_Context> lent_;
};

}  // namespace backtape::internal

#endif  // BACKTAPE_C_API_CONTEXT_H_
