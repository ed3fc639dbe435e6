// A private MPI communicator, and the state that all transfers over it share.

#ifndef BACKTAPE_C_DISTRIBUTED_CHANNEL_H_
#define BACKTAPE_C_DISTRIBUTED_CHANNEL_H_

#include <sys/types.h>
#include <unistd.h>

#include <cstddef>
#include <exception>
#include <memory>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "c/core/fork.h"
#include "c/distributed/mpi_library.h"
#include "c/distributed/mpi_session.h"

namespace backtape::internal {

// In a world of one without MPI, transfers are copies. Thread-safe, but transfers must be started
// in the same order on every rank.
class Channel {
 public:
  // Over the communicator with this Fortran handle, or over the whole job if it is negative.
  static absl::StatusOr<std::unique_ptr<Channel>> Open(int mpi_comm, Seconds timeout);

  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;
  ~Channel();

  // A channel between the same ranks, with an order of its own. The two break together.
  absl::StatusOr<std::unique_ptr<Channel>> Duplicate();

  int rank() const { return rank_; }
  int size() const { return size_; }
  Seconds timeout() const { return timeout_; }
  // Null without MPI.
  const Mpi* mpi() const { return mpi_; }
  MpiComm comm() const { return comm_; }

  // MPI counts in an int, so longer transfers are split. Tests lower the limit.
  size_t max_message_bytes() const { return max_message_bytes_; }
  void set_max_message_bytes(size_t bytes) { max_message_bytes_ = bytes; }

  // Why nothing can be sent any more, or OK.
  absl::Status status() const;

  // Makes `error` the status for good, unless there is one, and returns the status.
  absl::Status Break(const absl::Status& error);

 private:
  struct Health {
    const pid_t process = getpid();
    ForkSafeMutex mutex;
    absl::Status status;
  };

  Channel(const Mpi* mpi, Seconds timeout, std::shared_ptr<Health> health);

  absl::Status Connect(MpiComm original);

  const Mpi* const mpi_;
  const Seconds timeout_;
  const std::shared_ptr<Health> health_;
  MpiComm comm_ = nullptr;
  int rank_ = 0;
  int size_ = 1;
  size_t max_message_bytes_ = size_t{1} << 30;
};

// Breaks the channel if std::bad_alloc ends its scope. A rank that skipped a part of a collective
// call, and went on, would pair its later transfers with the wrong ones of the other ranks.
class Lockstep {
 public:
  explicit Lockstep(Channel& channel) : channel_(channel) {}
  Lockstep(const Lockstep&) = delete;
  Lockstep& operator=(const Lockstep&) = delete;
  ~Lockstep();

 private:
  Channel& channel_;
  const int exceptions_ = std::uncaught_exceptions();
};

}  // namespace backtape::internal

#endif  // BACKTAPE_C_DISTRIBUTED_CHANNEL_H_
