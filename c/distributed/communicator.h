// The processes of a job, which are called ranks, and the ops that combine their tensors.
//
//   absl::StatusOr<Communicator> world = Communicator::Create();
//   Tensor mean_loss = world->AllReduce(loss, Reduction::kMean);
//
// A function that is marked collective must be called by every rank, in the same order. It succeeds
// on all of them or fails on all of them, and one rank's error reaches the rest. If the ranks make
// different calls (Aborted), or one is late by more than the timeout (DeadlineExceeded), every
// later call fails at once: report the error and exit, and the launcher ends the job.

#ifndef BACKTAPE_C_DISTRIBUTED_COMMUNICATOR_H_
#define BACKTAPE_C_DISTRIBUTED_COMMUNICATOR_H_

#include <cstdint>
#include <memory>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "c/runtime/runtime.h"
#include "c/tensor/operand.h"
#include "c/tensor/tensor.h"

namespace backtape {

class Communicator;

namespace internal {
class Group;
const std::shared_ptr<Group>& GroupOf(const Communicator& communicator);
}  // namespace internal

struct CommunicatorOptions {
  // The seconds that a rank waits for the others, in any one call. It may be infinite.
  double timeout = 600;
  // Lowers the runtime's number of threads to this rank's share of its machine's cores.
  bool share_cores = true;
  // `MPI_Comm_c2f` of a communicator of your own, which is duplicated. Negative for the whole job.
  int mpi_comm = -1;
  // Where the ops run. Borrowed; null stands for the default runtime.
  Runtime* runtime = nullptr;
};

enum class Reduction : uint8_t { kSum, kMean };

// A run of consecutive items.
struct Shard {
  int64_t begin = 0;
  int64_t size = 0;
};

// Copies refer to the same communicator, which one thread at a time may use. The last one to go
// waits for the other ranks to drop theirs.
class Communicator {
 public:
  // Collective. It uses MPI if the application has started that, and otherwise starts it, to be
  // finalized at exit. Without a launcher it is a world of one, and loads no MPI. It fails in a
  // process that is one of several which Open MPI cannot connect, such as those of torchrun.
  static absl::StatusOr<Communicator> Create(const CommunicatorOptions& options = {});

  // There is no moving, which would leave one that refers to nothing.
  Communicator(const Communicator&) = default;
  Communicator& operator=(const Communicator&) = default;

  int rank() const;
  int size() const;
  // Likewise among the ranks on this machine: a way to give each its own GPU.
  int local_rank() const;
  int local_size() const;

  // This rank's part of `count` items. Sizes differ by 1 at most, and may be 0.
  Shard ShardOf(int64_t count) const;

  // Collective: waits for all ranks, and fails on all if any passes an error.
  absl::Status Agree(const absl::Status& status = absl::OkStatus()) const;

  // The ops, all collective. A rank's gradient is that of the sum of all ranks' targets, so every
  // rank must watch the input and run the backward pass. A GPU's tensors go through the host.

  // The sum or the mean of the ranks' inputs. int32 and int64 have only a sum.
  Tensor AllReduce(Operand input, Reduction reduction = Reduction::kSum) const;

  // The input of the rank `root`. The others' inputs have its dtype and shape.
  Tensor Broadcast(Operand input, int root = 0) const;

  // The inputs joined along the first axis, whose size may differ. A scalar counts as one row.
  Tensor AllGather(Operand input) const;

 private:
  friend const std::shared_ptr<internal::Group>& internal::GroupOf(const Communicator&);

  explicit Communicator(std::shared_ptr<internal::Group> group) : group_(std::move(group)) {}

  std::shared_ptr<internal::Group> group_;
};

}  // namespace backtape

#endif  // BACKTAPE_C_DISTRIBUTED_COMMUNICATOR_H_
