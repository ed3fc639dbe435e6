#include "c/io/matching.h"

#include <map>
#include <set>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "c/core/status_macros.h"
#include "c/eager/dense_tensor.h"
#include "c/eager/op_def.h"
#include "c/eager/traced_handle.h"
#include "c/io/elements.h"
#include "c/io/errors.h"

namespace backtape::internal {
namespace {

bool Fits(const TensorSpec& value, const Tensor& variable) {
  const bool widens = (kFloatTypes | kHalfTypes).Contains(value.dtype) &&
                      kFloatTypes.Contains(variable.dtype()) &&
                      DTypeSize(value.dtype) < DTypeSize(variable.dtype());
  return value.shape == variable.shape() && (value.dtype == variable.dtype() || widens);
}

absl::Status NoNameMatches(const TensorMap& variables, const ValueTypes& types) {
  const auto describe = [](const auto& map) {
    if (map.empty()) return std::string("none");
    return absl::StrCat(map.size(), ", such as ", Quoted(map.begin()->first));
  };
  return InvalidArgument("no name matches, so nothing would be loaded: of variables there are ",
                         describe(variables), ", and of values ", describe(types));
}

absl::StatusOr<SkippedNames> CheckMatch(const TensorMap& variables, const ValueTypes& types,
                                        const LoadOptions& options) {
  std::set<const AbstractTensorHandle*> given;
  for (const auto& [name, variable] : variables) {
    if (types.contains(name)) given.insert(variable.handle());
  }
  SkippedNames skipped;
  std::string problems;
  for (const auto& [name, variable] : variables) {
    if (const auto entry = types.find(name); entry != types.end()) {
      const absl::StatusOr<TensorSpec>& type = entry->second;
      if (!type.ok()) return WithPrefix(Quoted(name), type.status());
      if (Fits(*type, variable)) continue;
      absl::StrAppend(&problems, "\n  mismatched: ", Quoted(name), " is ", DTypeName(type->dtype),
                      type->shape.ToString(), ", but its variable is ",
                      variable.handle()->TypeString());
    } else if (!given.contains(variable.handle())) {
      skipped.missing.push_back(name);
      if (!options.allow_missing) absl::StrAppend(&problems, "\n  missing: ", Quoted(name));
    }
  }
  for (const auto& [name, type] : types) {
    if (variables.contains(name)) continue;
    skipped.extra.push_back(name);
    if (!options.allow_extra) absl::StrAppend(&problems, "\n  extra: ", Quoted(name));
  }
  if (!problems.empty()) return InvalidArgument("the values do not match the variables:", problems);
  if (given.empty() && !(variables.empty() && types.empty()))
    return NoNameMatches(variables, types);
  return skipped;
}

}  // namespace

absl::Status AssignByName(const NamedVariables& model, const ValueTypes& types, FetchValue fetch,
                          ValuesFrom origin, const LoadOptions& options, SkippedNames* skipped) {
  if (TraceRecording::Current() != nullptr) {
    return absl::FailedPreconditionError(
        "cannot load weights while tracing, since a replay would not; load them outside the "
        "traced function, or assign each variable");
  }
  BACKTAPE_ASSIGN_OR_RETURN(const TensorMap variables, ResourcesByName(model));
  BACKTAPE_ASSIGN_OR_RETURN(SkippedNames passed_over, CheckMatch(variables, types, options));

  Replacement replacement(fetch, origin);
  for (const auto& [name, variable] : variables) {
    const auto type = types.find(name);
    if (type == types.end()) continue;
    replacement.Add(*static_cast<VariableHandle*>(variable.handle()), name, type->second->dtype);
  }
  BACKTAPE_RETURN_IF_ERROR(replacement.Run());
  if (skipped != nullptr) *skipped = std::move(passed_over);
  return absl::OkStatus();
}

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

ValueTypes ValueTypesOf(const Catalog& catalog) {
  ValueTypes types;
  for (const auto& [name, stored] : catalog.tensors) {
    const StoredArray& array = stored.array;
    if (array.unsupported.ok()) {
      types.emplace(name, TensorSpec{array.encoding->dtype, array.shape});
    } else {
      types.emplace(name, array.unsupported);
    }
  }
  return types;
}

}  // namespace backtape::internal
