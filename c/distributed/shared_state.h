// Makes the ranks' variables equal, and describes them so that `Group::Agree` can compare them.

#ifndef BACKTAPE_C_DISTRIBUTED_SHARED_STATE_H_
#define BACKTAPE_C_DISTRIBUTED_SHARED_STATE_H_

#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "c/distributed/group.h"
#include "c/io/safetensors.h"
#include "c/runtime/named_variable.h"

namespace backtape::internal {

// The error of the first variable that failed to be made, or OK.
absl::Status CheckVariables(const NamedVariables& variables);

// A line per variable: its name, dtype and shape, its kind of device, and what it is tied to.
std::string DescribeLayout(const NamedVariables& variables);

// A line per trainable variable, with a checksum of its value.
absl::StatusOr<std::string> DescribeWeights(const NamedVariables& variables);

// Collective. Gives `variables` the values that they have on rank 0, and each rank a random stream
// of its own that follows from rank 0's. The ranks must have agreed on the layout.
absl::Status CopyFromRankZero(Group& group, absl::string_view call,
                              const NamedVariables& variables);

// Collective. Rank 0's metadata.
absl::StatusOr<FileMetadata> MetadataOfRankZero(Group& group, const FileMetadata& metadata);

}  // namespace backtape::internal

#endif  // BACKTAPE_C_DISTRIBUTED_SHARED_STATE_H_
