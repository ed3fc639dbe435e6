// The exchange with which every collective call starts. MPI's own collectives hang, or mix up data,
// unless all ranks make the same call. This one has a fixed size, so it matches any other.

#ifndef BACKTAPE_C_DISTRIBUTED_AGREEMENT_H_
#define BACKTAPE_C_DISTRIBUTED_AGREEMENT_H_

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "c/distributed/channel.h"

namespace backtape::internal {

// The call of a rank that will make no more.
inline constexpr absl::string_view kLeaving = "leaving";

// OK on every rank, or an error on every rank. In order of precedence:
//
// - If the ranks name different calls, they are out of step, and the channel breaks.
// - If a rank's `status` is an error, that rank gets it back, and the others get a copy.
// - If the ranks' `facts` differ, the error quotes the first line that does.
absl::Status Agree(Channel& channel, absl::string_view call, absl::string_view facts,
                   const absl::Status& status);

// Every rank's `bytes`. The ranks must have agreed on the call.
absl::StatusOr<std::vector<std::string>> GatherBytes(Channel& channel, absl::string_view bytes);

}  // namespace backtape::internal

#endif  // BACKTAPE_C_DISTRIBUTED_AGREEMENT_H_
