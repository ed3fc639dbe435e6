// Keeps transfers moving during a backward pass. Open MPI advances them only inside its own calls.

#ifndef BACKTAPE_C_DISTRIBUTED_PROGRESS_THREAD_H_
#define BACKTAPE_C_DISTRIBUTED_PROGRESS_THREAD_H_

#include <memory>

#include "c/distributed/channel.h"
#include "c/distributed/transfers.h"

namespace backtape::internal {

// It does nothing if there is one rank, if MPI allows no second thread, or if none can be started.
class ProgressThread {
 public:
  explicit ProgressThread(const Channel& channel);
  ProgressThread(const ProgressThread&) = delete;
  ProgressThread& operator=(const ProgressThread&) = delete;
  ~ProgressThread();

  // Polls `transfers` until they are done or this is called again. Null stands for none.
  void Watch(Transfers* transfers);

 private:
  struct State;

  std::unique_ptr<State> state_;
};

}  // namespace backtape::internal

#endif  // BACKTAPE_C_DISTRIBUTED_PROGRESS_THREAD_H_
