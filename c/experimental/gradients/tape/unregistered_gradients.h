// What a tape does with a call whose op is not in its registry.

#ifndef BACKTAPE_C_EXPERIMENTAL_GRADIENTS_TAPE_UNREGISTERED_GRADIENTS_H_
#define BACKTAPE_C_EXPERIMENTAL_GRADIENTS_TAPE_UNREGISTERED_GRADIENTS_H_

#include "absl/status/statusor.h"
#include "c/eager/gradients.h"
#include "c/eager/op_def.h"

namespace backtape::internal {

// For the call of a block, the gradient that the call carries; see block_call.h. For any other op
// an error, or a gradient that gives that error if missing gradients are deferred.
absl::StatusOr<GradientRegistry::Entry> UnregisteredGradient(const OpDef& op,
                                                             const GradientRegistry& registry);

}  // namespace backtape::internal

#endif  // BACKTAPE_C_EXPERIMENTAL_GRADIENTS_TAPE_UNREGISTERED_GRADIENTS_H_
