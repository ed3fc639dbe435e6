#include "c/distributed/communicator.h"

#include <algorithm>

#include "c/core/status_macros.h"
#include "c/distributed/collective_ops.h"
#include "c/distributed/group.h"

namespace backtape {
namespace internal {
namespace {

absl::StatusOr<std::shared_ptr<Group>> Join(const CommunicatorOptions& options) {
  if (!(options.timeout > 0)) {
    return InvalidArgument("`timeout` is ", options.timeout, ", but must be positive");
  }
  Runtime& runtime = options.runtime != nullptr ? *options.runtime : Runtime::Default();
  BACKTAPE_RETURN_IF_ERROR(RegisterCollectiveOps(runtime));
  BACKTAPE_ASSIGN_OR_RETURN(std::unique_ptr<Channel> channel,
                            Channel::Open(options.mpi_comm, Seconds(options.timeout)));
  BACKTAPE_ASSIGN_OR_RETURN(std::shared_ptr<Group> group,
                            Group::Create(std::move(channel), runtime));
  const MachineShare& share = group->share();
  if (options.share_cores && share.local_size > 1 && share.num_threads < runtime.num_threads()) {
    BACKTAPE_RETURN_IF_ERROR(runtime.SetNumThreads(share.num_threads));
  }
  return group;
}

}  // namespace

const std::shared_ptr<Group>& GroupOf(const Communicator& communicator) {
  return communicator.group_;
}

}  // namespace internal

using internal::CatchOutOfMemory;

absl::StatusOr<Communicator> Communicator::Create(const CommunicatorOptions& options) {
  return CatchOutOfMemory([&]() -> absl::StatusOr<Communicator> {
    absl::StatusOr<std::shared_ptr<internal::Group>> group = internal::Join(options);
    if (!group.ok()) return internal::WithPrefix("Communicator", group.status());
    return Communicator(*std::move(group));
  });
}

int Communicator::rank() const { return group_->channel().rank(); }
int Communicator::size() const { return group_->channel().size(); }
int Communicator::local_rank() const { return group_->share().local_rank; }
int Communicator::local_size() const { return group_->share().local_size; }

Shard Communicator::ShardOf(int64_t count) const {
  if (count <= 0) return {};
  const int64_t least = count / size();
  const int64_t extra = count % size();
  return {rank() * least + std::min<int64_t>(rank(), extra), least + (rank() < extra ? 1 : 0)};
}

absl::Status Communicator::Agree(const absl::Status& status) const {
  return CatchOutOfMemory([&] { return group_->Agree("Agree", "", status); });
}

Tensor Communicator::AllReduce(Operand input, Reduction reduction) const {
  return CatchOutOfMemory([&] {
    return internal::AllReduce(*group_, std::move(input), reduction == Reduction::kMean);
  });
}

Tensor Communicator::Broadcast(Operand input, int root) const {
  return CatchOutOfMemory([&] { return internal::BroadcastFrom(*group_, std::move(input), root); });
}

Tensor Communicator::AllGather(Operand input) const {
  return CatchOutOfMemory([&] { return internal::AllGather(*group_, std::move(input)); });
}

}  // namespace backtape
