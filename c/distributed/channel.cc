#include "c/distributed/channel.h"

#include <utility>

#include "c/core/status_macros.h"
#include "c/distributed/transfers.h"

namespace backtape::internal {
namespace {

absl::StatusOr<MpiComm> FromHandle(const Mpi* mpi, int handle) {
  if (mpi == nullptr) {
    return absl::FailedPreconditionError("`mpi_comm` is given, but MPI has not been started");
  }
  const MpiComm comm = mpi->comm_f2c(handle);
  int joins_two_groups = 0;
  if (comm != nullptr && comm != mpi->comm_null) {
    mpi->comm_test_inter(comm, &joins_two_groups);
    if (joins_two_groups == 0) return comm;
  }
  return InvalidArgument("`mpi_comm` is ", handle, ", which is no intracommunicator's handle");
}

}  // namespace

Channel::Channel(const Mpi* mpi, Seconds timeout, std::shared_ptr<Health> health)
    : mpi_(mpi), timeout_(timeout), health_(std::move(health)) {}

Channel::~Channel() {
  if (comm_ != nullptr && CatchOutOfMemory([&] { return status(); }).ok()) mpi_->comm_free(&comm_);
}

absl::StatusOr<std::unique_ptr<Channel>> Channel::Open(int mpi_comm, Seconds timeout) {
  BACKTAPE_ASSIGN_OR_RETURN(const Mpi* mpi, JoinJob(timeout));
  MpiComm original = mpi != nullptr ? mpi->comm_world : nullptr;
  if (mpi_comm >= 0) {
    BACKTAPE_ASSIGN_OR_RETURN(original, FromHandle(mpi, mpi_comm));
  }
  std::unique_ptr<Channel> channel(new Channel(mpi, timeout, std::make_shared<Health>()));
  BACKTAPE_RETURN_IF_ERROR(channel->Connect(original));
  return channel;
}

absl::StatusOr<std::unique_ptr<Channel>> Channel::Duplicate() {
  std::unique_ptr<Channel> channel(new Channel(mpi_, timeout_, health_));
  channel->max_message_bytes_ = max_message_bytes_;
  BACKTAPE_RETURN_IF_ERROR(channel->Connect(comm_));
  return channel;
}

absl::Status Channel::Connect(MpiComm original) {
  if (mpi_ == nullptr) return absl::OkStatus();
  const Block copy = NewBlock(sizeof(void*));
  Transfers transfers(*this);
  transfers.Duplicate(original, copy);
  BACKTAPE_RETURN_IF_ERROR(transfers.Wait());
  comm_ = *ElementsOf<MpiComm>(copy);
  mpi_->comm_set_errhandler(comm_, mpi_->errors_return);
  mpi_->comm_rank(comm_, &rank_);
  mpi_->comm_size(comm_, &size_);
  return absl::OkStatus();
}

absl::Status Channel::status() const {
  if (mpi_ == nullptr) return absl::OkStatus();
  if (getpid() != health_->process) {
    return absl::FailedPreconditionError(
        "the child of a fork cannot use its parent's communicator");
  }
  if (Mpi::Ask(mpi_->finalized) != 0)
    return absl::FailedPreconditionError("MPI has been finalized");
  const std::scoped_lock lock(health_->mutex);
  return health_->status;
}

absl::Status Channel::Break(const absl::Status& error) {
  MarkJobFailed();
  const std::scoped_lock lock(health_->mutex);
  health_->status.Update(error);
  return health_->status;
}

Lockstep::~Lockstep() {
  if (std::uncaught_exceptions() > exceptions_) channel_.Break(OutOfMemory()).IgnoreError();
}

}  // namespace backtape::internal
