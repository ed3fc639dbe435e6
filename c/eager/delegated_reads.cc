#include "c/eager/delegated_reads.h"

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "c/core/fork.h"
#include "c/core/status_macros.h"
#include "c/eager/following.h"
#include "c/eager/host_reads.h"

namespace backtape::internal {

struct DelegatedReads::Listener {
  // What a read may give away.
  struct Read {
    explicit Read(const AbstractTensorHandle& tensor) : id(tensor.id()) {
      // The reader of a variable holds its lock.
      if (tensor.kind() == HandleKind::kVariable) return;
      is_followed = Following::IsMarkedElsewhere(tensor);
      departures = Following::DeparturesOf(tensor);
      variables = Following::VariableReadsOf(tensor);
    }

    uint64_t id;
    bool is_followed = false;
    DepartureList departures;
    VariableReadList variables;
  };

  bool IsListed(uint64_t id) const { return std::ranges::count(ids, id) > 0; }

  bool MayHaveAny(uint64_t first, uint64_t last) const {
    return first < made_before || last > start ||
           std::ranges::any_of(ids, [&](uint64_t id) { return first <= id && id <= last; });
  }

  bool Awaits(const Read& read) const {
    const auto is_own = [&](const Departure& d) { return MayHaveAny(d.first_id, d.last_id); };
    const auto is_listed = [&](const VariableRead& v) { return IsListed(v.variable_id); };
    return IsListed(read.id) || (read.is_followed && MayHaveAny(read.id, read.id)) ||
           std::ranges::any_of(read.departures, is_own) ||
           std::ranges::any_of(read.variables, is_listed);
  }

  // Guards the list, and `heard`.
  static inline constinit ForkSafeMutex mutex;
  static inline constinit std::atomic<Listener*> newest = nullptr;

  const std::vector<uint64_t> ids;
  const uint64_t made_before;
  const uint64_t start = IdWatermark();
  const uint32_t thread = Following::ThisThread();
  Listener* older = nullptr;
  std::vector<HandlePtr> heard = {};
};

DelegatedReads::DelegatedReads(std::vector<uint64_t> ids, uint64_t made_before)
    : listener_(new Listener{std::move(ids), made_before}) {
  const std::scoped_lock lock(Listener::mutex);
  listener_->older = Listener::newest.exchange(listener_.get());
}

DelegatedReads::~DelegatedReads() { Stop(); }

std::vector<HandlePtr> DelegatedReads::Stop() {
  const std::unique_ptr<Listener> stopped = std::move(listener_);
  if (stopped == nullptr) return {};
  const std::scoped_lock lock(Listener::mutex);
  if (Listener* newer = Listener::newest; newer == stopped.get()) {
    Listener::newest = stopped->older;
  } else {
    while (newer->older != stopped.get()) newer = newer->older;
    newer->older = stopped->older;
  }
  return std::move(stopped->heard);
}

absl::Status DelegatedReads::Adopt() {
  for (const HandlePtr& read : Stop()) BACKTAPE_RETURN_IF_ERROR(NoteHostRead(*read));
  return absl::OkStatus();
}

absl::Status DelegatedReads::Note(const AbstractTensorHandle& tensor) {
  if (Listener::newest == nullptr || !IsDifferentiable(tensor.dtype())) return absl::OkStatus();
  return CatchOutOfMemory([&] {
    const Listener::Read read(tensor);
    const uint32_t here = Following::ThisThread();
    const std::scoped_lock lock(Listener::mutex);
    for (Listener* listener = Listener::newest; listener != nullptr; listener = listener->older) {
      if (listener->thread == here || !listener->Awaits(read) ||
          std::ranges::count(listener->heard, &tensor, &HandlePtr::get) > 0) {
        continue;
      }
      listener->heard.push_back(HandlePtr::Share(const_cast<AbstractTensorHandle*>(&tensor)));
    }
    return absl::OkStatus();
  });
}

bool DelegatedReads::IsAwaited(const AbstractTensorHandle& tensor) {
  const Listener::Read read(tensor);
  const std::scoped_lock lock(Listener::mutex);
  for (const Listener* listener = Listener::newest; listener != nullptr;
       listener = listener->older) {
    if (listener->Awaits(read)) return true;
  }
  return false;
}

void AppendIds(HandleSpan handles, std::vector<uint64_t>& ids) {
  for (const AbstractTensorHandle* handle : handles) {
    if (handle != nullptr) ids.push_back(handle->id());
  }
}

}  // namespace backtape::internal
