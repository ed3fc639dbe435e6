#include "c/api/context.h"

#include <cstdint>
#include <memory>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "c/api/attributes.h"
#include "c/api/conversions.h"
#include "c/api/status.h"
#include "c/core/status_macros.h"
#include "c/eager/owned_handles.h"
#include "c/tensor/current_context.h"

namespace backtape::internal {
namespace {

class ExpiredContext final : public AbstractContext {
 public:
  absl::Status Execute(const OpDef& op, const OpInputs& /*inputs*/, Attributes /*attributes*/,
                       absl::Span<AbstractTensorHandle*> outputs) override {
    SetAllNull(outputs);
    return absl::FailedPreconditionError(
        absl::StrCat(op.name(), ": the context was given to a callback that has returned"));
  }
};

// Never destroyed, since other threads may run ops while the process exits.
AbstractContext* Expired() {
  alignas(ExpiredContext) static char storage[sizeof(ExpiredContext)];
  static AbstractContext* const context = new (storage) ExpiredContext;
  return context;
}

absl::Status SetThreads(Runtime& runtime, int64_t num_threads) {
  if (!std::in_range<int>(num_threads)) {
    return InvalidArgument("`num_threads` is ", num_threads, ", which is out of range");
  }
  return runtime.SetNumThreads(static_cast<int>(num_threads));
}

absl::Status SetInstructions(Runtime& runtime, absl::string_view name) {
  const std::optional<InstructionSet> instruction_set = InstructionSetFromName(name);
  if (!instruction_set) return InvalidArgument("\"", name, "\" is not an instruction set");
  return runtime.SetInstructionSet(*instruction_set);
}

}  // namespace

ContextLoan::~ContextLoan() { lent_->set_target(Expired()); }

extern "C" {

BT_Status* BT_NewContext(const BT_NamedAttribute* options, int64_t num_options,
                         BT_Context** context) {
  Clear(context);
  BACKTAPE_REQUIRE_ARRAY(options, num_options);
  BACKTAPE_REQUIRE(context);
  return Guard([&] {
    BACKTAPE_ASSIGN_OR_RETURN(
        const AttributeList values,
        ConvertOptions({{"num_threads", 0}, {"seed", 0}, {"instruction_set", "best"}},
                       absl::MakeSpan(options, num_options)));
    BACKTAPE_ASSIGN_OR_RETURN(const std::shared_ptr<Runtime> runtime,
                              Runtime::Create({.seed = static_cast<uint64_t>(values[1].AsInt())}));
    BACKTAPE_RETURN_IF_ERROR(SetThreads(*runtime, values[0].AsInt()));
    BACKTAPE_RETURN_IF_ERROR(SetInstructions(*runtime, values[2].AsString()));
    *context = new BT_Context(runtime, runtime->context());
    return absl::OkStatus();
  });
}

void BT_RetainContext(BT_Context* context) {
  if (context != nullptr) context->Ref();
}

void BT_ReleaseContext(BT_Context* context) {
  if (context != nullptr) context->Unref();
}

BT_Status* BT_ContextSetNumThreads(BT_Context* context, int64_t num_threads) {
  BACKTAPE_REQUIRE(context);
  return Guard([&] { return SetThreads(*context->runtime(), num_threads); });
}

int64_t BT_ContextNumThreads(const BT_Context* context) {
  return context != nullptr ? context->runtime()->num_threads() : 0;
}

BT_Status* BT_ContextSetInstructionSet(BT_Context* context, const char* name) {
  BACKTAPE_REQUIRE(context);
  BACKTAPE_REQUIRE(name);
  return Guard([&] { return SetInstructions(*context->runtime(), name); });
}

const char* BT_ContextInstructionSet(const BT_Context* context) {
  if (context == nullptr) return nullptr;
  return CString(InstructionSetName(context->runtime()->instruction_set()));
}

BT_Status* BT_ContextSetSeed(BT_Context* context, uint64_t seed) {
  BACKTAPE_REQUIRE(context);
  return Guard([&] {
    const ContextScope scope(context);
    return context->runtime()->generator().Seed(seed);
  });
}

BT_Tensor* BT_ContextRandomState(const BT_Context* context) {
  if (context == nullptr) return nullptr;
  return ToC(context->runtime()->generator().state().resource().handle());
}

BT_Context* BT_ContextParent(const BT_Context* context) {
  return context != nullptr ? context->parent() : nullptr;
}

BT_Status* BT_ContextSetParent(BT_Context* context, BT_Context* parent) {
  BACKTAPE_REQUIRE(context);
  BACKTAPE_REQUIRE(parent);
  return Guard([&] { return context->SetParent(*parent); });
}

BT_Status* BT_ContextSetInterruptCheck(BT_Context* context, BT_InterruptCheck check,
                                       void* user_data, BT_Destructor destructor) {
  UserData owned(user_data, destructor);
  BACKTAPE_REQUIRE(context);
  return Guard([&] {
    context->SetInterruptCheck(check, std::move(owned));
    return absl::OkStatus();
  });
}

}  // extern "C"
}  // namespace backtape::internal

void BT_Context::Unref() {
  // A loop, so that a chain of any length goes in constant stack space.
  for (BT_Context* context = this; context != nullptr && context->references_.Decrement();) {
    delete std::exchange(context, context->parent_);
  }
}

absl::Status BT_Context::CheckInterrupt() {
  if (interrupt_check_ != nullptr) {
    BACKTAPE_RETURN_IF_ERROR(backtape::internal::FromCallback(
        interrupt_check_->function(interrupt_check_->user_data.data())));
  }
  return target_->CheckInterrupt();
}

void BT_Context::SetInterruptCheck(BT_InterruptCheck check,
                                   backtape::internal::UserData user_data) {
  interrupt_check_.reset(check != nullptr ? new InterruptCheck{check, std::move(user_data)}
                                          : nullptr);
}

absl::Status BT_Context::CheckRoomForChild() const {
  using backtape::internal::kMaxContextDepth;
  int depth = 0;
  for (const BT_Context* above = this; above != nullptr; above = above->parent_) {
    if (++depth > kMaxContextDepth) {
      return absl::ResourceExhaustedError(absl::StrCat(
          "tapes, scopes and blocks are nested more than ", kMaxContextDepth, " deep"));
    }
  }
  return absl::OkStatus();
}

absl::Status BT_Context::SetParent(BT_Context& parent) {
  using backtape::internal::InvalidArgument;
  if (parent_ == nullptr) return InvalidArgument("only a tape or a device scope has a parent");
  if (parent.runtime_ != runtime_) return InvalidArgument("the parent is of another runtime");
  BACKTAPE_RETURN_IF_ERROR(parent.CheckRoomForChild());
  for (const BT_Context* above = &parent; above != nullptr; above = above->parent_) {
    if (above == this) return InvalidArgument("a context cannot be among its own parents");
  }
  parent.Ref();
  BT_Context* former = std::exchange(parent_, &parent);
  Route();
  former->Unref();
  return absl::OkStatus();
}
