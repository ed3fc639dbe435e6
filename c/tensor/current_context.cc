#include "c/tensor/current_context.h"

#include <algorithm>
#include <new>
#include <utility>

#include "absl/strings/str_cat.h"
#include "c/core/status_macros.h"
#include "c/eager/thread_state.h"

namespace backtape {
namespace {

// Ends a chain that has grown too long.
class TooDeepContext final : public AbstractContext {
 public:
  absl::Status Execute(const OpDef& op, const OpInputs& /*inputs*/, Attributes /*attributes*/,
                       absl::Span<AbstractTensorHandle*> outputs) override {
    std::ranges::fill(outputs, nullptr);
    return internal::CatchOutOfMemory([&] {
      return absl::ResourceExhaustedError(
          absl::StrCat(op.name(), ": tapes, scopes and blocks are nested more than ",
                       internal::kMaxContextDepth, " deep"));
    });
  }
};

// Never destroyed, since other threads may run ops while the process exits.
AbstractContext* TooDeep() {
  alignas(TooDeepContext) static char storage[sizeof(TooDeepContext)];
  static AbstractContext* const context = new (storage) TooDeepContext;
  return context;
}

}  // namespace

AbstractContext* CurrentContext() {
  const internal::ContextEntry* top = internal::thread_state.top_context;
  return top != nullptr ? top->context_ : DefaultContext();
}

namespace internal {

void ContextEntry::Enter(AbstractContext* context) {
  context_ = context != nullptr ? context : DefaultContext();
  wraps_ = false;
  above_ = nullptr;
  below_ = std::exchange(thread_state.top_context, this);
  if (below_ != nullptr) below_->above_ = this;
}

void ContextEntry::Wrap(WrappingContext* context) {
  Enter(context);
  wraps_ = true;
  Attach();
}

void ContextEntry::Attach() const {
  int depth = 0;
  for (const ContextEntry* entry = below_; entry != nullptr && entry->wraps_;
       entry = entry->below_) {
    if (++depth == kMaxContextDepth) break;
  }
  // Those above may have crossed the limit, in either direction.
  for (const ContextEntry* entry = this; entry != nullptr && entry->wraps_; entry = entry->above_) {
    auto* const context = static_cast<WrappingContext*>(entry->context_);
    if (++depth > kMaxContextDepth) return context->set_parent(TooDeep());
    context->set_parent(entry->below_ != nullptr ? entry->below_->context_ : DefaultContext());
  }
}

void ContextEntry::Leave() {
  if (std::exchange(context_, nullptr) == nullptr) return;
  if (below_ != nullptr) below_->above_ = above_;
  if (above_ == nullptr) {
    thread_state.top_context = below_;
    return;
  }
  above_->below_ = below_;
  if (above_->wraps_) above_->Attach();
}

}  // namespace internal
}  // namespace backtape
