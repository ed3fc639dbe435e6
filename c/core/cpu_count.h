// How many CPUs the process may really use.

#ifndef BACKTAPE_C_CORE_CPU_COUNT_H_
#define BACKTAPE_C_CORE_CPU_COUNT_H_

#include <string>

namespace backtape::internal {

// The CPUs in the affinity mask, or fewer if a control group's quota (version 1 or 2) allows
// fewer. At least one. `root` is put before /proc and the mount points, for tests.
int UsableCpuCount(const std::string& root = "");

}  // namespace backtape::internal

#endif  // BACKTAPE_C_CORE_CPU_COUNT_H_
