// Matches a model's variables with values by name, and assigns all or none.

#ifndef BACKTAPE_C_IO_MATCHING_H_
#define BACKTAPE_C_IO_MATCHING_H_

#include <map>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "c/eager/op_def.h"
#include "c/io/catalog.h"
#include "c/io/replacement.h"
#include "c/io/safetensors.h"
#include "c/io/weights.h"
#include "c/runtime/named_variable.h"

namespace backtape::internal {

// Each variable's `resource()`. An error if one has failed, or if two share a name.
absl::StatusOr<TensorMap> ResourcesByName(const NamedVariables& model);

// The dtype and shape of each value, or why the value cannot be loaded.
using ValueTypes = std::map<std::string, absl::StatusOr<TensorSpec>>;

ValueTypes ValueTypesOf(const Catalog& catalog);

// Keeps the promises of `AssignWeights`. It fetches only the values that it assigns, and only once
// all `types` have been checked.
absl::Status AssignByName(const NamedVariables& model, const ValueTypes& types, FetchValue fetch,
                          ValuesFrom origin, const LoadOptions& options, SkippedNames* skipped);

}  // namespace backtape::internal

#endif  // BACKTAPE_C_IO_MATCHING_H_
