#include "c/eager/gradients.h"

#include <cstddef>
#include <memory>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "c/core/status_macros.h"
#include "c/eager/op_names.h"
#include "c/eager/users_rules.h"

namespace backtape {
namespace {

absl::Status CheckRegistration(absl::string_view op_name,
                               const GradientFunctionFactory& registerer) {
  if (op_name.empty()) return internal::InvalidArgument("a gradient needs an op name");
  if (!registerer) return internal::InvalidArgument("the registerer for ", op_name, " is null");
  return absl::OkStatus();
}

}  // namespace

absl::Status GradientRegistry::Register(absl::string_view op_name,
                                        GradientFunctionFactory registerer,
                                        RegistererOptions options) {
  return internal::CatchOutOfMemory([&] {
    BACKTAPE_RETURN_IF_ERROR(CheckRegistration(op_name, registerer));
    if (entries_.Insert(internal::InternOpName(op_name),
                        {internal::WrapIfUsers(std::move(registerer)), options})) {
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
    entries_.Replace(internal::InternOpName(op_name),
                     {internal::WrapIfUsers(std::move(registerer)), options});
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
  function.reset(entry.registerer(op));
  if (function == nullptr) [[unlikely]] {
    return InvalidArgument(op.op_name, ": the registerer returned null");
  }
  return absl::OkStatus();
}

}  // namespace internal
}  // namespace backtape
