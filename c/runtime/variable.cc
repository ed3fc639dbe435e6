#include "c/runtime/variable.h"

#include <ostream>
#include <utility>

#include "c/core/status_macros.h"
#include "c/eager/dense_tensor.h"
#include "c/ops/array_ops.h"
#include "c/ops/variable_ops.h"
#include "c/tensor/device_scope.h"

namespace backtape {
namespace {

Tensor NewResource(const Tensor& value, bool trainable) {
  if (!value.ok()) return Tensor(value.status());
  return internal::CatchOutOfMemory([&] {
    absl::StatusOr<HandlePtr> handle = internal::VariableHandle::Create(*value.handle(), trainable);
    return handle.ok() ? Tensor(*std::move(handle)) : Tensor(handle.status());
  });
}

}  // namespace

Variable::Variable(const Tensor& initial_value, bool trainable)
    : resource_(NewResource(initial_value, trainable)) {}

Variable internal::VariableOf(Tensor resource) {
  Variable variable;
  variable.resource_ = std::move(resource);
  return variable;
}

Tensor Variable::Read() const { return internal::ReadVariable(resource_); }

absl::Status Variable::Assign(Operand value) const {
  return internal::AssignVariable(resource_, Expand(std::move(value)));
}

absl::Status Variable::AssignAdd(Operand value) const {
  return internal::AssignAddVariable(resource_, Expand(std::move(value)));
}

absl::Status Variable::AssignSub(Operand value) const {
  return internal::AssignSubVariable(resource_, Expand(std::move(value)));
}

bool Variable::trainable() const {
  return ok() && internal::IsTrainableVariable(*resource_.handle());
}

absl::Status Variable::SetTrainable(bool trainable) const {
  return internal::CatchOutOfMemory([&] {
    BACKTAPE_RETURN_IF_ERROR(status());
    return static_cast<internal::VariableHandle*>(resource_.handle())->SetTrainable(trainable);
  });
}

bool Variable::frozen() const { return ok() && internal::IsFrozenVariable(*resource_.handle()); }

Operand Variable::Expand(Operand value) const {
  if (!value.is_number() || shape().empty()) return value;
  const DeviceScope beside(device());
  return Fill(shape(), std::move(value).ToTensor(dtype()));
}

std::ostream& operator<<(std::ostream& stream, const Variable& variable) {
  return stream << "variable " << variable.resource();
}

}  // namespace backtape
