#include "c/distributed/machine.h"

#include <cstdint>
#include <vector>

#include "gtest/gtest.h"

namespace backtape::internal {
namespace {

Seat SeatOn(uint64_t machine, int first_cpu, int cpus, int quota = 0) {
  Seat seat = {.machine = machine, .usable_cpus = quota > 0 ? quota : cpus};
  for (int i = 0; i < cpus; ++i) seat.cpus.set(first_cpu + i);
  return seat;
}

TEST(MachineTest, UnboundRanksDivideTheirMachine) {
  const std::vector<Seat> seats = {SeatOn(1, 0, 12), SeatOn(2, 0, 12), SeatOn(1, 0, 12),
                                   SeatOn(1, 0, 12)};
  EXPECT_EQ(ShareOf(seats, 2).num_threads, 4);
  EXPECT_EQ(ShareOf(seats, 2).local_rank, 1);
  EXPECT_EQ(ShareOf(seats, 2).local_size, 3);
  EXPECT_EQ(ShareOf(seats, 1).num_threads, 12);
  EXPECT_EQ(ShareOf(seats, 1).local_size, 1);
}

TEST(MachineTest, BoundRanksDivideOnlyTheCoresThatTheyShare) {
  const std::vector<Seat> seats = {SeatOn(1, 0, 8), SeatOn(1, 8, 8), SeatOn(1, 8, 8)};
  EXPECT_EQ(ShareOf(seats, 0).num_threads, 8);
  EXPECT_EQ(ShareOf(seats, 1).num_threads, 4);
}

TEST(MachineTest, AQuotaIsDividedTooAndEveryRankHasAThread) {
  EXPECT_EQ(ShareOf(std::vector(2, SeatOn(1, 0, 64, /*quota=*/6)), 0).num_threads, 3);
  EXPECT_EQ(ShareOf(std::vector(3, SeatOn(1, 0, 2)), 0).num_threads, 1);
}

}  // namespace
}  // namespace backtape::internal
