// What a tape needs in order to differentiate the library's ops.

#ifndef BACKTAPE_C_EXPERIMENTAL_GRADIENTS_STANDARD_GRADIENTS_H_
#define BACKTAPE_C_EXPERIMENTAL_GRADIENTS_STANDARD_GRADIENTS_H_

#include "absl/status/status.h"
#include "c/eager/gradients.h"
#include "c/eager/tape.h"

namespace backtape {

// Gives each of the library's ops its gradient, or its opt-out.
absl::Status RegisterStandardGradients(GradientRegistry* registry);

// Made of Add, OnesLike, Sum and Reshape.
const internal::TapeOps& StandardTapeOps();

}  // namespace backtape

#endif  // BACKTAPE_C_EXPERIMENTAL_GRADIENTS_STANDARD_GRADIENTS_H_
