// What a tape does with a call whose op is not in its registry.

#ifndef BACKTAPE_C_EXPERIMENTAL_GRADIENTS_TAPE_UNREGISTERED_GRADIENTS_H_
#define BACKTAPE_C_EXPERIMENTAL_GRADIENTS_TAPE_UNREGISTERED_GRADIENTS_H_

#include <memory>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "c/eager/gradients.h"
#include "c/eager/op_def.h"

namespace backtape::internal {

// A gradient that gives `error` if a backward pass reaches it.
std::unique_ptr<GradientFunction> FailingGradient(absl::Status error);

// For an op that carries a function, that function's gradient. For any other op an error, or a
// gradient that gives that error if missing gradients are deferred.
absl::StatusOr<GradientRegistry::Entry> UnregisteredGradient(const OpDef& op,
                                                             const GradientRegistry& registry);

}  // namespace backtape::internal

#endif  // BACKTAPE_C_EXPERIMENTAL_GRADIENTS_TAPE_UNREGISTERED_GRADIENTS_H_
