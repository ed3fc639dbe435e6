#include "c/distributed/machine.h"

#include <sys/utsname.h>

#include <algorithm>
#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "c/core/cpu_count.h"
#include "c/core/linux.h"

namespace backtape::internal {

Seat OwnSeat() {
  // Two machines may have one name, and two clones of a running machine one boot id.
  std::string identity = BootId();
  if (utsname names; uname(&names) == 0) identity += names.nodename;
  Seat seat = {.machine = std::hash<std::string>()(identity), .usable_cpus = UsableCpuCount()};

  if (const std::optional<CpuSet> affinity = CpuAffinity()) {
    seat.cpus = *affinity;
  } else {
    for (size_t cpu = 0; cpu < seat.cpus.size(); ++cpu) {
      seat.cpus[cpu] = cpu < static_cast<size_t>(seat.usable_cpus);
    }
  }
  return seat;
}

MachineShare ShareOf(absl::Span<const Seat> seats, int rank) {
  const Seat& own = seats[rank];
  MachineShare share;
  std::vector<int> users(own.cpus.size());
  for (int other = 0; other < std::ssize(seats); ++other) {
    if (seats[other].machine != own.machine) continue;
    ++share.local_size;
    if (other < rank) ++share.local_rank;
    for (size_t cpu = 0; cpu < users.size(); ++cpu) users[cpu] += seats[other].cpus[cpu] ? 1 : 0;
  }
  // It starts above 0 so that rounding cannot make three thirds less than 1.
  double cpus = 1e-6;
  for (size_t cpu = 0; cpu < users.size(); ++cpu) {
    if (own.cpus[cpu]) cpus += 1.0 / users[cpu];
  }
  if (static_cast<size_t>(own.usable_cpus) < own.cpus.count()) {
    cpus = std::min(cpus, static_cast<double>(own.usable_cpus) / share.local_size);
  }
  share.num_threads = std::max(1, static_cast<int>(cpus));
  return share;
}

}  // namespace backtape::internal
