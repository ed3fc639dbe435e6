// Matches a model's variables with values by name, and assigns all or none.

#ifndef BACKTAPE_C_IO_MATCHING_H_
#define BACKTAPE_C_IO_MATCHING_H_

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "c/autodiff/named_variable.h"
#include "c/io/byte_source.h"
#include "c/io/safetensors.h"
#include "c/io/safetensors_header.h"
#include "c/io/weights.h"

namespace backtape::internal {

// Each variable's `resource()`. An error if one has failed, or if two share a name.
absl::StatusOr<TensorMap> ResourcesByName(const NamedVariables& model);

// These keep the promises of `AssignWeights`.
absl::Status AssignFromTensors(const NamedVariables& model, const TensorMap& values,
                               const LoadOptions& options);
absl::Status AssignFromFile(const NamedVariables& model, const ByteSource& source,
                            const SafetensorsHeader& header, const LoadOptions& options);

}  // namespace backtape::internal

#endif  // BACKTAPE_C_IO_MATCHING_H_
