// An application that links, starts and finalizes MPI by itself.

#include <mpi.h>

#include "c/backtape.h"
#include "c/distributed/communicator.h"
#include "c/distributed/data_parallel.h"
#include "c/distributed/mpi_library.h"
#include "c/testing/tensor_matchers.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace backtape {
namespace {

static_assert(internal::kMpiSuccess == MPI_SUCCESS);
static_assert(internal::kMpiThreadMultiple == MPI_THREAD_MULTIPLE);
static_assert(internal::kMpiMaxErrorString == MPI_MAX_ERROR_STRING);

// The comparisons compile only if the types are the same too.
TEST(OwnMpiTest, OurDeclarationsAreThoseOfTheHeader) {
  const internal::Mpi& mpi = *internal::LoadMpi().value();
#define BACKTAPE_COMPARE(member, name, ...) EXPECT_TRUE(mpi.member == (name)) << #member;
  BACKTAPE_MPI_FUNCTIONS(BACKTAPE_COMPARE)
  BACKTAPE_MPI_CONSTANTS(BACKTAPE_COMPARE)
#undef BACKTAPE_COMPARE
}

TEST(OwnMpiTest, AdoptsACommunicatorAndLeavesItUsable) {
  const Communicator world = Communicator::Create().value();
  ASSERT_EQ(world.size(), 3);
  MPI_Comm part = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, world.rank() % 2, world.rank(), &part);
  {
    const Communicator own = Communicator::Create({.mpi_comm = MPI_Comm_c2f(part)}).value();
    const Variable w(Constant(1.0));
    DataParallel parallel = DataParallel::Create(own, {{"w", w}}).value();
    GradientTape tape;
    EXPECT_THAT(parallel.Gradient(tape, w * world.rank() * world.rank(), 1).value()[0],
                HasValues({world.rank() == 1 ? 1.0 : 2.0}));
  }
  EXPECT_EQ(MPI_Barrier(part), MPI_SUCCESS);
  MPI_Comm_free(&part);
  EXPECT_THAT(Communicator::Create({.mpi_comm = MPI_Comm_c2f(MPI_COMM_NULL)}).status(),
              IsInvalid("no intracommunicator"));
}

}  // namespace
}  // namespace backtape

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  testing::InitGoogleTest(&argc, argv);
  const int result = RUN_ALL_TESTS();
  // One that outlives MPI fails, and goes quietly.
  const backtape::Communicator late = backtape::Communicator::Create().value();
  MPI_Finalize();
  return absl::IsFailedPrecondition(late.Agree()) ? result : 1;
}
