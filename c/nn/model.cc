#include "c/nn/model.h"

#include <initializer_list>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "c/nn/distinct_variables.h"

namespace backtape::nn {

Part::Part(absl::string_view name, const Variable& variable) {
  if (!variable.resource().is_null()) variables_.push_back({std::string(name), variable});
}

Part::Part(absl::string_view name, NamedVariables variables) { Add(name, std::move(variables)); }

void Part::Add(absl::string_view prefix, NamedVariables variables) {
  for (NamedVariable& entry : variables) {
    if (!prefix.empty()) entry.name = absl::StrCat(prefix, ".", entry.name);
    variables_.push_back(std::move(entry));
  }
}

NamedVariables Collect(std::initializer_list<Part> parts) {
  NamedVariables all;
  for (const Part& part : parts) {
    all.insert(all.end(), part.variables_.begin(), part.variables_.end());
  }
  return all;
}

std::vector<Variable> Trainable(const NamedVariables& variables) {
  std::vector<Variable> trainable;
  for (const NamedVariable& entry : variables) {
    if (entry.variable.trainable() || !entry.variable.ok()) trainable.push_back(entry.variable);
  }
  return internal::DistinctVariables(trainable);
}

}  // namespace backtape::nn
