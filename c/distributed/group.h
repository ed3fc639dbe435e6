// The state behind a `Communicator`, which ops find by a number in their attributes.

#ifndef BACKTAPE_C_DISTRIBUTED_GROUP_H_
#define BACKTAPE_C_DISTRIBUTED_GROUP_H_

#include <atomic>
#include <cstdint>
#include <memory>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "c/distributed/channel.h"
#include "c/distributed/machine.h"
#include "c/runtime/runtime.h"

namespace backtape::internal {

class Group {
 public:
  // Collective. `runtime` is borrowed.
  static absl::StatusOr<std::shared_ptr<Group>> Create(std::unique_ptr<Channel> channel,
                                                       Runtime& runtime);

  // An error once the group has gone.
  static absl::StatusOr<std::shared_ptr<Group>> Find(int64_t id);

  Group(const Group&) = delete;
  Group& operator=(const Group&) = delete;
  // Waits for the other ranks, so that any that are still at work learn that this one has left.
  ~Group();

  int64_t id() const { return id_; }
  Channel& channel() const { return *channel_; }
  Runtime& runtime() const { return runtime_; }
  const MachineShare& share() const { return share_; }

  // As in agreement.h.
  absl::Status Agree(absl::string_view call, absl::string_view facts,
                     const absl::Status& status = absl::OkStatus());

  // The calls of `Agree` so far, which is the same number on all ranks.
  int64_t num_agreements() const { return num_agreements_; }

  // Numbers the models that are trained over the group, from 1.
  int64_t CountModel() { return ++num_models_; }

 private:
  Group(std::unique_ptr<Channel> channel, Runtime& runtime);

  const int64_t id_;
  const std::unique_ptr<Channel> channel_;
  Runtime& runtime_;
  MachineShare share_;
  std::atomic<int64_t> num_agreements_{0};
  std::atomic<int64_t> num_models_{0};
};

}  // namespace backtape::internal

#endif  // BACKTAPE_C_DISTRIBUTED_GROUP_H_
