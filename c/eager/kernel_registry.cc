#include "c/eager/kernel_registry.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "c/core/status_macros.h"

namespace backtape::internal {

absl::Status KernelRegistry::Register(const OpDef& op, Kernel kernel, KernelOptions options,
                                      Author author) {
  return CatchOutOfMemory([&] {
    if (!kernel) return InvalidArgument("the kernel for ", op.name(), " is null");
    if (kernels_.Insert(op.index(), {&op, std::move(kernel), options, author}))
      return absl::OkStatus();
    return absl::AlreadyExistsError(absl::StrCat(op.name(), " already has a kernel"));
  });
}

absl::Status KernelRegistry::Prepend(const OpDef& op, KernelFilter accepts, Kernel kernel,
                                     KernelOptions options, Author author) {
  return CatchOutOfMemory([&] {
    if (!kernel) return InvalidArgument("the kernel for ", op.name(), " is null");
    if (!accepts) return InvalidArgument("the filter of a kernel for ", op.name(), " is null");
    if (Find(op) == nullptr) return absl::NotFoundError(absl::StrCat(op.name(), " has no kernel"));
    kernels_.ReplaceFrom(op.index(), [&](const Entry* next) {
      return Entry{nullptr, std::move(kernel), options, author, std::move(accepts), next};
    });
    ++version_;
    return absl::OkStatus();
  });
}

const KernelRegistry::Entry* KernelRegistry::Find(const OpDef& op) const {
  const Entry* entry = kernels_.Find(op.index());
  while (entry != nullptr && entry->next != nullptr) entry = entry->next;
  return entry != nullptr && entry->op == &op ? entry : nullptr;
}

const KernelRegistry::Entry* KernelRegistry::Choose(const OpDef& op,
                                                    absl::Span<const TensorSpec> inputs,
                                                    Attributes attributes) const {
  if (Find(op) == nullptr) return nullptr;
  const Entry* entry = kernels_.Find(op.index());
  while (entry->next != nullptr && !entry->accepts(inputs, attributes)) entry = entry->next;
  return entry;
}

}  // namespace backtape::internal
