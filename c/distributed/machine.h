// Which ranks run on one machine, and how they divide its cores.

#ifndef BACKTAPE_C_DISTRIBUTED_MACHINE_H_
#define BACKTAPE_C_DISTRIBUTED_MACHINE_H_

#include <cstdint>

#include "absl/types/span.h"
#include "c/core/linux.h"

namespace backtape::internal {

// Where a rank runs. Ranks exchange it as bytes.
struct Seat {
  uint64_t machine = 0;
  // Its affinity.
  CpuSet cpus;
  // Fewer than `cpus` under a control group's quota.
  int64_t usable_cpus = 1;
};

Seat OwnSeat();

struct MachineShare {
  int local_rank = 0;
  int local_size = 0;
  int num_threads = 1;
};

// Each CPU counts in equal parts for the ranks that may run on it, and a quota for all of them.
MachineShare ShareOf(absl::Span<const Seat> seats, int rank);

}  // namespace backtape::internal

#endif  // BACKTAPE_C_DISTRIBUTED_MACHINE_H_
