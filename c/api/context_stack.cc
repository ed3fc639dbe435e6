// The stack of contexts that a binding keeps for each thread.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "c/api/context.h"
#include "c/api/status.h"
#include "c/c_api.h"
#include "c/core/ref_counted.h"
#include "c/core/status_macros.h"

// Releasing a context may run a destructor of the binding's, so that is always done once the stack
// is in order again.
struct BT_ContextStack {
 public:
  explicit BT_ContextStack(BT_Context& root) : root_(ContextPtr::Share(&root)) {}

  BT_Context* top() const { return entries_.empty() ? root_.get() : entries_.back().context.get(); }

  bool Contains(const BT_Context* context) const {
    return std::ranges::any_of(entries_,
                               [&](const Entry& entry) { return entry.context.get() == context; });
  }

  absl::Status Enter(BT_Context& context) {
    if (Contains(&context)) {
      return backtape::internal::InvalidArgument("the context is in the stack already");
    }
    // It has only one parent, so the other stack would lose the contexts below it.
    if (!context.ClaimForStack()) {
      return backtape::internal::InvalidArgument("the context is in another stack already");
    }
    Claim claim(&context);
    BT_Context& parent = *top();
    entries_.push_back({ContextPtr::Share(&context), std::move(claim)});
    absl::Status status = context.SetParent(parent);
    if (!status.ok()) entries_.pop_back();
    return status;
  }

  absl::Status Leave(BT_Context& context) {
    const auto found = std::find_if(entries_.rbegin(), entries_.rend(), [&](const Entry& entry) {
      return entry.is_callback || entry.context.get() == &context;
    });
    if (found == entries_.rend() || found->is_callback) {
      return absl::FailedPreconditionError(
          "a tape or a device scope must be left by the thread, or the callback, that entered it");
    }
    const auto above = found.base();
    if (above != entries_.end()) {
      BACKTAPE_RETURN_IF_ERROR(above->context->SetParent(*context.parent()));
    }
    const Entry left = std::move(*found);
    entries_.erase(above - 1);
    return context.SetParent(*root_);
  }

  void BeginCallback(BT_Context& context) {
    entries_.push_back({ContextPtr::Share(&context), nullptr, /*is_callback=*/true});
  }

  void EndCallback() {
    if (std::ranges::none_of(entries_, &Entry::is_callback)) return;
    for (bool ended = false; !ended;) {
      const Entry dropped = std::move(entries_.back());
      entries_.pop_back();
      ended = dropped.is_callback;
    }
  }

 private:
  using ContextPtr = backtape::RefPtr<BT_Context>;

  struct EndClaim {
    void operator()(BT_Context* context) const { context->EndClaimForStack(); }
  };
  using Claim = std::unique_ptr<BT_Context, EndClaim>;

  struct Entry {
    ContextPtr context;
    // Null for a callback's context, which keeps its parent. It ends before the reference does.
    Claim claim;
    // The entries up to this one belong to ops that are running, and must stay as they are.
    bool is_callback = false;
  };

  const ContextPtr root_;
  std::vector<Entry> entries_;
};

namespace backtape::internal {
extern "C" {

BT_Status* BT_NewContextStack(BT_Context* root, BT_ContextStack** stack) {
  Clear(stack);
  BACKTAPE_REQUIRE(root);
  BACKTAPE_REQUIRE(stack);
  return Guard([&] {
    *stack = new BT_ContextStack(*root);
    return absl::OkStatus();
  });
}

void BT_ReleaseContextStack(BT_ContextStack* stack) { delete stack; }

BT_Context* BT_ContextStackTop(const BT_ContextStack* stack) {
  return stack != nullptr ? stack->top() : nullptr;
}

int32_t BT_ContextStackContains(const BT_ContextStack* stack, const BT_Context* context) {
  return stack != nullptr && stack->Contains(context);
}

BT_Status* BT_ContextStackEnter(BT_ContextStack* stack, BT_Context* context) {
  BACKTAPE_REQUIRE(stack);
  BACKTAPE_REQUIRE(context);
  return Guard([&] { return stack->Enter(*context); });
}

BT_Status* BT_ContextStackLeave(BT_ContextStack* stack, BT_Context* context) {
  BACKTAPE_REQUIRE(stack);
  BACKTAPE_REQUIRE(context);
  return Guard([&] { return stack->Leave(*context); });
}

BT_Status* BT_ContextStackBeginCallback(BT_ContextStack* stack, BT_Context* context) {
  BACKTAPE_REQUIRE(stack);
  BACKTAPE_REQUIRE(context);
  return Guard([&] {
    stack->BeginCallback(*context);
    return absl::OkStatus();
  });
}

void BT_ContextStackEndCallback(BT_ContextStack* stack) {
  if (stack != nullptr) stack->EndCallback();
}

}  // extern "C"
}  // namespace backtape::internal
