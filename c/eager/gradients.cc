#include "c/eager/gradients.h"

#include <cstddef>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "c/core/status_macros.h"
#include "c/eager/host_reads.h"
#include "c/eager/op_names.h"

namespace backtape {
namespace {

absl::Status CheckRegistration(absl::string_view op_name,
                               const GradientFunctionFactory& registerer) {
  if (op_name.empty()) return internal::InvalidArgument("a gradient needs an op name");
  if (!registerer) return internal::InvalidArgument("the registerer for ", op_name, " is null");
  return absl::OkStatus();
}

// A function whose registerer read tensors on the host. It counts as reading them whenever it runs.
class FunctionOfHostValues final : public GradientFunction {
 public:
  FunctionOfHostValues(std::unique_ptr<GradientFunction> function,
                       absl::Span<const HandlePtr> reads)
      : function_(std::move(function)), reads_(reads.begin(), reads.end()) {}

  absl::Status Compute(AbstractContext* ctx, absl::Span<AbstractTensorHandle* const> grad_outputs,
                       absl::Span<AbstractTensorHandle*> grad_inputs) override {
    for (const HandlePtr& read : reads_) BACKTAPE_RETURN_IF_ERROR(internal::NoteHostRead(*read));
    return function_->Compute(ctx, grad_outputs, grad_inputs);
  }

 private:
  const std::unique_ptr<GradientFunction> function_;
  const std::vector<HandlePtr> reads_;
};

}  // namespace

absl::Status GradientRegistry::Register(absl::string_view op_name,
                                        GradientFunctionFactory registerer,
                                        RegistererOptions options) {
  return internal::CatchOutOfMemory([&] {
    BACKTAPE_RETURN_IF_ERROR(CheckRegistration(op_name, registerer));
    if (entries_.Insert(internal::InternOpName(op_name), {std::move(registerer), options})) {
      return absl::OkStatus();
    }
    return absl::AlreadyExistsError(absl::StrCat(op_name, " already has a gradient"));
  });
}

absl::Status GradientRegistry::Replace(absl::string_view op_name,
                                       GradientFunctionFactory registerer,
                                       RegistererOptions options) {
  return internal::CatchOutOfMemory([&] {
    BACKTAPE_RETURN_IF_ERROR(CheckRegistration(op_name, registerer));
    entries_.Replace(internal::InternOpName(op_name), {std::move(registerer), options});
    return absl::OkStatus();
  });
}

absl::Status GradientRegistry::Lookup(const ForwardOperation& op,
                                      std::unique_ptr<GradientFunction>* gradient_function) const {
  return internal::CatchOutOfMemory([&] {
    if (gradient_function == nullptr)
      return internal::InvalidArgument("`gradient_function` is null");
    const std::optional<size_t> index = internal::FindOpName(op.op_name);
    const Entry* entry = index ? entries_.Find(*index) : nullptr;
    if (entry == nullptr) return internal::MissingGradient(op.op_name);
    return internal::MakeGradientFunction(*entry, op, *gradient_function);
  });
}

namespace internal {

absl::Status MissingGradient(absl::string_view op_name) {
  return absl::NotFoundError(absl::StrCat(
      op_name, ": no gradient is registered; register one, or call RegisterNotDifferentiable"));
}

absl::Status MakeGradientFunction(const GradientRegistry::Entry& entry, const ForwardOperation& op,
                                  std::unique_ptr<GradientFunction>& function) {
  const HostReads reads;
  function.reset(entry.registerer(op));
  if (function == nullptr) [[unlikely]] {
    return InvalidArgument(op.op_name, ": the registerer returned null");
  }
  if (!reads.empty()) [[unlikely]] {
    function = std::make_unique<FunctionOfHostValues>(std::move(function), reads.tensors());
  }
  return absl::OkStatus();
}

}  // namespace internal
}  // namespace backtape
