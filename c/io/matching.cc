#include "c/io/matching.h"

#include <map>
#include <mutex>
#include <set>
#include <string>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/strings/str_cat.h"
#include "c/core/status_macros.h"
#include "c/eager/dense_tensor.h"
#include "c/eager/op_def.h"
#include "c/eager/traced_handle.h"
#include "c/io/elements.h"
#include "c/io/errors.h"
#include "c/ops/array_ops.h"
#include "c/ops/device_scope.h"
#include "c/ops/elementwise_ops.h"

namespace backtape::internal {
namespace {

using Types = std::map<std::string, TensorSpec>;
using Fetch = absl::FunctionRef<absl::StatusOr<Tensor>(const std::string& name)>;

bool Fits(const TensorSpec& value, const Tensor& variable) {
  const bool widens = (kFloatTypes | kHalfTypes).Contains(value.dtype) &&
                      kFloatTypes.Contains(variable.dtype()) &&
                      DTypeSize(value.dtype) < DTypeSize(variable.dtype());
  return value.shape == variable.shape() && (value.dtype == variable.dtype() || widens);
}

absl::Status CheckMatch(const TensorMap& variables, const Types& types,
                        const LoadOptions& options) {
  std::set<const AbstractTensorHandle*> given;
  for (const auto& [name, variable] : variables) {
    if (types.contains(name)) given.insert(variable.handle());
  }
  std::string problems;
  for (const auto& [name, variable] : variables) {
    const auto type = types.find(name);
    if (type != types.end() && !Fits(type->second, variable)) {
      absl::StrAppend(&problems, "\n  mismatched: ", Quoted(name), " is ",
                      DTypeName(type->second.dtype), type->second.shape.ToString(),
                      ", but its variable is ", variable.handle()->TypeString());
    } else if (!options.allow_missing && !given.contains(variable.handle())) {
      absl::StrAppend(&problems, "\n  missing: ", Quoted(name));
    }
  }
  for (const auto& [name, type] : types) {
    if (!options.allow_extra && !variables.contains(name)) {
      absl::StrAppend(&problems, "\n  extra: ", Quoted(name));
    }
  }
  if (problems.empty()) return absl::OkStatus();
  return InvalidArgument("the values do not match the variables:", problems);
}

// The value of `name`, with the dtype of `variable` and on its device.
absl::StatusOr<RefPtr<DenseTensor>> Prepare(const std::string& name, const Tensor& variable,
                                            Fetch fetch) {
  const DeviceScope beside(variable.device());
  BACKTAPE_ASSIGN_OR_RETURN(Tensor value, fetch(name));
  if (value.dtype() != variable.dtype()) value = Cast(StopGradient(value), variable.dtype());
  return ValueOn(variable.device(), value);
}

absl::StatusOr<bool> AreEqual(const RefPtr<DenseTensor>& a, const RefPtr<DenseTensor>& b) {
  BACKTAPE_ASSIGN_OR_RETURN(const auto x, ValueOn(CpuDevice(), Tensor(HandlePtr::Share(a.get()))));
  BACKTAPE_ASSIGN_OR_RETURN(const auto y, ValueOn(CpuDevice(), Tensor(HandlePtr::Share(b.get()))));
  return BytesOf(*x) == BytesOf(*y);
}

absl::Status Assign(const NamedVariables& model, const Types& types, Fetch fetch,
                    const LoadOptions& options) {
  if (TraceRecording::Current() != nullptr) {
    return absl::FailedPreconditionError(
        "cannot load weights while tracing, since a replay would not; load them outside the "
        "traced function, or assign each variable");
  }
  BACKTAPE_ASSIGN_OR_RETURN(const TensorMap variables, ResourcesByName(model));
  BACKTAPE_RETURN_IF_ERROR(CheckMatch(variables, types, options));

  struct Update {
    const std::string* name;
    RefPtr<DenseTensor> value;
  };
  std::map<VariableHandle*, Update> updates;
  for (const auto& [name, variable] : variables) {
    if (!types.contains(name)) continue;
    const absl::StatusOr<RefPtr<DenseTensor>> value = Prepare(name, variable, fetch);
    if (!value.ok()) return WithPrefix(Quoted(name), value.status());
    const auto [earlier, is_first] =
        updates.emplace(static_cast<VariableHandle*>(variable.handle()), Update{&name, *value});
    if (is_first) continue;
    BACKTAPE_ASSIGN_OR_RETURN(const bool equal, AreEqual(earlier->second.value, *value));
    if (!equal) {
      return InvalidArgument(Quoted(*earlier->second.name), " and ", Quoted(name),
                             " are one variable, but their values differ");
    }
  }
  // Unlike AssignVariableOp, which allocates on a GPU, this cannot fail halfway through the model.
  for (const auto& [variable, update] : updates) {
    // Its last release may run a user's deleter, so it outlasts the lock.
    RefPtr<Buffer> old_buffer;
    const std::scoped_lock lock(variable->mutex());
    old_buffer = variable->buffer();
    variable->set_buffer(update.value->buffer());
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<TensorMap> ResourcesByName(const NamedVariables& model) {
  TensorMap resources;
  for (const auto& [name, variable] : model) {
    if (!variable.ok()) return WithPrefix(Quoted(name), variable.status());
    const auto entry = resources.emplace(name, variable.resource()).first;
    if (entry->second.handle() != variable.resource().handle()) {
      return InvalidArgument("two variables have the name ", Quoted(name));
    }
  }
  return resources;
}

absl::Status AssignFromTensors(const NamedVariables& model, const TensorMap& values,
                               const LoadOptions& options) {
  Types types;
  for (const auto& [name, value] : values) {
    if (!value.ok()) return WithPrefix(Quoted(name), value.status());
    types[name] = {value.dtype(), value.shape()};
  }
  const auto fetch = [&](const std::string& name) -> absl::StatusOr<Tensor> {
    // The C API's values may be variables.
    const Tensor& value = values.at(name);
    BACKTAPE_ASSIGN_OR_RETURN(HandlePtr snapshot, ValueOn(value.device(), value));
    return Tensor(std::move(snapshot));
  };
  return Assign(model, types, fetch, options);
}

absl::Status AssignFromFile(const NamedVariables& model, const ByteSource& source,
                            const SafetensorsHeader& header, const LoadOptions& options) {
  Types types;
  for (const auto& [name, array] : header.arrays)
    types[name] = {array.encoding->dtype, array.shape};
  const auto fetch = [&](const std::string& name) {
    return ReadArray(source, header.arrays.at(name));
  };
  return Assign(model, types, fetch, options);
}

}  // namespace backtape::internal
