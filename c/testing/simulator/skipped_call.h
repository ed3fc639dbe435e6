// Leaves out one barrier, shuffle or wait of the backend, as if its line had been deleted. That
// shows, without a rebuild, that some test needs it; see mutation_test.sh.

#ifndef BACKTAPE_C_TESTING_SIMULATOR_SKIPPED_CALL_H_
#define BACKTAPE_C_TESTING_SIMULATOR_SKIPPED_CALL_H_

#include <cuda_runtime_api.h>

#include <string>

namespace backtape::internal::simulator {

// Such as "cuda_team.h:40".
std::string NameOf(const Site& site);

// Whether the environment variable BACKTAPE_SKIPPED_CALL names the site.
bool IsSkipped(const Site& site);

}  // namespace backtape::internal::simulator

#endif  // BACKTAPE_C_TESTING_SIMULATOR_SKIPPED_CALL_H_
