#include "c/eager/announcement.h"

#include <algorithm>
#include <cstdint>
#include <mutex>
#include <utility>

#include "c/eager/following.h"

namespace backtape::internal {
namespace {

constinit ForkSafeMutex announcements_mutex;
constinit Announcement* newest_announcement = nullptr;

}  // namespace

ForkSafeMutex& Announcement::Mutex() { return announcements_mutex; }

void Announcement::Make() {
  const uint32_t here = Following::ThisThread();
  if (thread_ == here) return;
  const std::scoped_lock lock(Mutex());
  if (std::exchange(thread_, here) == 0) older_ = std::exchange(newest_announcement, this);
}

void Announcement::Withdraw() {
  if (thread_ == 0) return;
  const std::scoped_lock lock(Mutex());
  Announcement** link = &newest_announcement;
  while (*link != this) link = &(*link)->older_;
  *link = older_;
  thread_ = 0;
}

bool Announcement::IsFollowedElsewhere(const AbstractTensorHandle& tensor) {
  if (tensor.kind() == HandleKind::kVariable || !Following::MayBeAway(tensor)) return false;
  const DepartureList departures = Following::DeparturesOf(tensor);
  const uint32_t here = Following::ThisThread();
  const std::scoped_lock lock(Mutex());
  for (const Announcement* entry = newest_announcement; entry != nullptr; entry = entry->older_) {
    if (entry->thread_ == here) continue;
    const auto is_held = [&](const Departure& departure) {
      return entry->index_.Holds(departure.first_id) || entry->index_.Holds(departure.last_id);
    };
    if (entry->index_.Holds(tensor.id()) || std::ranges::any_of(departures, is_held)) return true;
  }
  return false;
}

}  // namespace backtape::internal
