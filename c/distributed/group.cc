#include "c/distributed/group.h"

#include <cstddef>
#include <cstring>
#include <map>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "c/core/fork.h"
#include "c/core/status_macros.h"
#include "c/distributed/agreement.h"

namespace backtape::internal {
namespace {

struct Directory {
  ForkSafeMutex mutex;
  std::map<int64_t, std::weak_ptr<Group>> groups;
  std::atomic<int64_t> last_id{0};
};

Directory& AllGroups() {
  static auto* const directory = new Directory;
  return *directory;
}

absl::StatusOr<std::vector<Seat>> GatherSeats(Channel& channel) {
  const Seat own = OwnSeat();
  BACKTAPE_ASSIGN_OR_RETURN(
      const std::vector<std::string> all,
      GatherBytes(channel, {reinterpret_cast<const char*>(&own), sizeof(own)}));
  std::vector<Seat> seats(all.size());
  for (size_t i = 0; i < all.size(); ++i) std::memcpy(&seats[i], all[i].data(), sizeof(Seat));
  return seats;
}

}  // namespace

Group::Group(std::unique_ptr<Channel> channel, Runtime& runtime)
    : id_(++AllGroups().last_id), channel_(std::move(channel)), runtime_(runtime) {}

Group::~Group() {
  // A rank that has stalled in another group would not come to this one either.
  if (!HasJobFailed()) CatchOutOfMemory([&] { return Agree(kLeaving, ""); }).IgnoreError();
  const std::scoped_lock lock(AllGroups().mutex);
  AllGroups().groups.erase(id_);
}

absl::StatusOr<std::shared_ptr<Group>> Group::Create(std::unique_ptr<Channel> channel,
                                                     Runtime& runtime) {
  std::shared_ptr<Group> group(new Group(std::move(channel), runtime));
  BACKTAPE_RETURN_IF_ERROR(group->Agree("Communicator", ""));
  BACKTAPE_ASSIGN_OR_RETURN(const std::vector<Seat> seats, GatherSeats(group->channel()));
  group->share_ = ShareOf(seats, group->channel().rank());
  const std::scoped_lock lock(AllGroups().mutex);
  AllGroups().groups[group->id_] = group;
  return group;
}

absl::StatusOr<std::shared_ptr<Group>> Group::Find(int64_t id) {
  const std::scoped_lock lock(AllGroups().mutex);
  if (const auto entry = AllGroups().groups.find(id); entry != AllGroups().groups.end()) {
    if (std::shared_ptr<Group> group = entry->second.lock()) return group;
  }
  return absl::FailedPreconditionError("the communicator no longer exists");
}

absl::Status Group::Agree(absl::string_view call, absl::string_view facts,
                          const absl::Status& status) {
  ++num_agreements_;
  return internal::Agree(*channel_, call, facts, status);
}

}  // namespace backtape::internal
