#include "c/eager/following.h"

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <new>
#include <utility>

#include "c/core/status_macros.h"
#include "c/eager/dense_tensor.h"

namespace backtape::internal {
namespace {

// A handle keeps this many departures, which bounds the cost of an op.
constexpr size_t kMaxDepartures = 16;

constinit std::atomic<uint32_t> num_threads = 0;

struct alignas(uint64_t) Census {
  uint32_t num_followers;
  // That of all followers since there was last none, or `kManyHomes`.
  uint32_t home;
};
constinit std::atomic<Census> census = Census{0, 0};

constinit std::atomic<uint64_t> departure_clock = 0;
// No follower that exists was made before this time, so departures up to it concern nobody.
constinit std::atomic<uint64_t> horizon = 0;

// A variable's departures change with its value. Those of a tensor are set before it is shared.
auto LockDepartures(const AbstractTensorHandle& handle) {
  using Lock = decltype(std::unique_lock(std::declval<const VariableHandle&>().mutex()));
  if (handle.kind() != HandleKind::kVariable) return Lock();
  return Lock(static_cast<const VariableHandle&>(handle).mutex());
}

// A trip through a storage dtype is still a cut, unlike one through integers.
bool CarriesDepartures(const AbstractTensorHandle* tensor) {
  return IsDifferentiable(tensor->dtype()) || kHalfTypes.Contains(tensor->dtype());
}

bool IsUpdatedVariable(const InputDef& input) { return input.kind == InputKind::kUpdatedVariable; }

VariableReads Union(const VariableReads& a, const VariableReads& b) {
  if (b.list == nullptr || a.list == b.list) return a;
  if (a.list == nullptr) return b;
  auto list = std::make_shared<VariableReadList>();
  list->reserve(a.list->size() + b.list->size());
  const uint64_t oldest = horizon;
  auto x = a.list->begin();
  auto y = b.list->begin();
  while (x != a.list->end() || y != b.list->end()) {
    const bool takes_x =
        y == b.list->end() || (x != a.list->end() && x->variable_id <= y->variable_id);
    const VariableRead& read = takes_x ? *x++ : *y++;
    if (read.time <= oldest) continue;
    if (list->empty() || list->back().variable_id != read.variable_id) {
      list->push_back(read);
      continue;
    }
    VariableRead& same = list->back();
    same.time = std::max(same.time, read.time);
    if (same.thread != read.thread) same.thread = 0;
    same.is_by_trainer = same.is_by_trainer && read.is_by_trainer;
  }
  return {.list = std::move(list), .latest = std::max(a.latest, b.latest)};
}

// Those of `reads` that `variable` inherits when a thread that is no trainer assigns it their
// result. The others make the assignment an update, such as `w -= rate * gradient` or `w *= 0.99`.
VariableReads ReadsToAssign(const VariableReads& reads, const AbstractTensorHandle& variable) {
  if (reads.list == nullptr) return {};
  auto list = std::make_shared<VariableReadList>(*reads.list);
  std::erase_if(*list, [&](const VariableRead& read) {
    return read.is_by_trainer || read.variable_id == variable.id();
  });
  if (list->empty()) return {};
  return {.list = std::move(list), .latest = reads.latest};
}

}  // namespace

absl::Status CutDerivative(Route route) {
  switch (route) {
    case Route::kThread:
      return absl::FailedPreconditionError(
          "the derivative passes through a result that another thread computed without recording; "
          "share the tape with that thread, or apply StopGradient if a constant is meant");
    case Route::kVariable:
      return absl::FailedPreconditionError(
          "the derivative passes through a value that was assigned to a variable or kept in a "
          "key-value cache; use the value itself, or apply StopGradient to what is assigned if a "
          "constant is meant");
    case Route::kRecomputedBlock:
      break;
  }
  return absl::FailedPreconditionError(
      "a tensor has left a recomputed block without being returned, and has no derivative; "
      "return it and use that result, or apply StopGradient if a constant is meant");
}

uint32_t Following::ThisThread() {
  if (thread_state.number == 0) thread_state.number = 1 + num_threads++ % (kManyHomes - 1);
  return thread_state.number;
}

void Following::NoteHome(uint32_t home, bool moves) {
  Census old = census.load(std::memory_order_relaxed);
  Census changed{};
  do {
    const uint32_t others = old.num_followers - (moves ? 1 : 0);
    changed = {others + 1, others == 0 || old.home == home ? home : kManyHomes};
  } while (!census.compare_exchange_weak(old, changed));

  uint32_t known = only_home_.load(std::memory_order_relaxed);
  if (known == 0 && only_home_.compare_exchange_strong(known, home)) return;
  if (known != home && known != kManyHomes) only_home_ = kManyHomes;
}

bool Following::HasFollowers() { return census.load(std::memory_order_relaxed).num_followers != 0; }

bool Following::HasFollowersElsewhere() {
  const Census now = census.load(std::memory_order_relaxed);
  return now.num_followers != 0 && now.home != thread_state.number;
}

void Following::AddMark(const AbstractTensorHandle& tensor, uint32_t mark) {
  uint32_t old = tensor.follow_mark_.load(std::memory_order_relaxed);
  uint32_t merged = 0;
  do {
    const uint32_t old_home = old & kManyHomes;
    const bool has_other_home = old_home != 0 && old_home != (mark & kManyHomes);
    merged = old | mark | (has_other_home ? kManyHomes : 0);
  } while (!tensor.follow_mark_.compare_exchange_weak(old, merged, std::memory_order_relaxed));
}

void Following::MarkTangent(const AbstractTensorHandle& tensor, uint32_t home) {
  Mark(tensor, home | kHasTangent);
}

Departure Following::Depart(const AbstractTensorHandle& tensor, uint32_t away, Route route) {
  const uint32_t mark = tensor.follow_mark_.load(std::memory_order_relaxed);
  return {.first_id = tensor.id(),
          .last_id = tensor.id(),
          .time = ++departure_clock,
          .home = mark & kManyHomes,
          .away = away,
          .route = route,
          .has_tangent = (mark & kHasTangent) != 0};
}

DepartureList Following::DeparturesOf(const AbstractTensorHandle& tensor) {
  DepartureList current;
  if (!HasDepartures(tensor)) return current;
  const auto lock = LockDepartures(tensor);
  if (tensor.departures_ == nullptr) return current;
  for (const Departure& departure : tensor.departures_->list) {
    if (departure.time > horizon) current.push_back(departure);
  }
  // Later reads of a variable then take the fast path again.
  if (current.empty() && tensor.departures_->reads.latest <= horizon) {
    tensor.follow_mark_ &= ~kHasDepartures;
  }
  return current;
}

VariableReads Following::SharedReadsOf(const AbstractTensorHandle& tensor) {
  if (!HasDepartures(tensor)) return {};
  const auto lock = LockDepartures(tensor);
  if (tensor.departures_ == nullptr || tensor.departures_->reads.latest <= horizon) return {};
  return tensor.departures_->reads;
}

VariableReadList Following::VariableReadsOf(const AbstractTensorHandle& tensor) {
  const VariableReads reads = SharedReadsOf(tensor);
  return reads.list != nullptr ? *reads.list : VariableReadList();
}

VariableReads Following::ReadsBehind(HandleSpan inputs) {
  VariableReads reads;
  for (const AbstractTensorHandle* input : inputs) {
    reads = Union(reads, SharedReadsOf(*input));
    if (input->kind() != HandleKind::kVariable || !IsDifferentiable(input->dtype()) ||
        !HasFollowersElsewhere()) {
      continue;
    }
    const VariableRead read{.variable_id = input->id(),
                            .time = ++departure_clock,
                            .thread = ThisThread(),
                            .is_trainable = IsTrainableVariable(*input),
                            .is_by_trainer = thread_state.has_had_tape};
    reads =
        Union(reads, {.list = std::make_shared<VariableReadList>(1, read), .latest = read.time});
  }
  reads.computed_on = ThisThread();
  return reads;
}

void Following::AddDepartures(AbstractTensorHandle& tensor, absl::Span<const Departure> added,
                              const VariableReads& reads) {
  if (added.empty() && reads.list == nullptr) return;
  const auto lock = LockDepartures(tensor);
  auto departures = std::make_unique<Departures>();
  DepartureList& list = departures->list;
  if (tensor.departures_ != nullptr) *departures = *tensor.departures_;
  departures->reads = Union(departures->reads, reads);
  std::erase_if(list, [](const Departure& departure) { return departure.time <= horizon; });
  for (const Departure& departure : added) {
    const auto same = std::ranges::find_if(list, [&](const Departure& other) {
      return other.first_id == departure.first_id && other.last_id == departure.last_id &&
             other.away == departure.away;
    });
    if (same == list.end()) {
      list.push_back(departure);
    } else if (same->time < departure.time) {
      *same = departure;
    }
  }
  std::ranges::sort(list, {}, &Departure::time);
  for (; list.size() > kMaxDepartures; list.erase(list.begin())) {
    const Departure& oldest = list[0];
    Departure& merged = list[1];
    merged.first_id = std::min(merged.first_id, oldest.first_id);
    merged.last_id = std::max(merged.last_id, oldest.last_id);
    if (merged.home != oldest.home) merged.home = kManyHomes;
    if (merged.away != oldest.away) merged.away = 0;
    merged.has_tangent = merged.has_tangent || oldest.has_tangent;
  }
  delete std::exchange(tensor.departures_, departures.release());
  tensor.follow_mark_ |= kHasDepartures;
}

void Following::ForgetDepartures(AbstractTensorHandle& tensor) {
  if (!HasDepartures(tensor)) return;
  const auto lock = LockDepartures(tensor);
  tensor.follow_mark_ &= ~kHasDepartures;
  delete std::exchange(tensor.departures_, nullptr);
}

void Following::ShareDepartures(HandleSpan variables) {
  DepartureList all;
  VariableReads reads;
  for (const AbstractTensorHandle* variable : variables) {
    for (const Departure& departure : DeparturesOf(*variable)) all.push_back(departure);
    reads = Union(reads, SharedReadsOf(*variable));
  }
  for (AbstractTensorHandle* variable : variables) AddDepartures(*variable, all, reads);
}

void Following::PassOn(const OpDef& op, HandleSpan inputs, HandleSpan outputs) {
  if (outputs.empty() && std::ranges::all_of(op.schema().inputs, IsUpdatedVariable)) {
    return ShareDepartures(inputs);
  }
  HandleSpan receivers = outputs;
  const bool is_assignment = op.assigns_variable();
  if (is_assignment) {
    if (op.schema().inputs[0].kind == InputKind::kVariable) ForgetDepartures(*inputs[0]);
    receivers = inputs.first(1);
    inputs.remove_prefix(1);
  }
  if (op.gives_constants() || std::ranges::none_of(receivers, CarriesDepartures)) return;

  const uint32_t here = ThisThread();
  DepartureList carried;
  for (const AbstractTensorHandle* input : inputs) {
    // At home, an op either passes through the follower or is meant to be a constant.
    for (const Departure& departure : DeparturesOf(*input)) {
      if (departure.home != here) carried.push_back(departure);
    }
    const uint32_t home = input->follow_mark_.load(std::memory_order_relaxed) & kManyHomes;
    if (home != 0 && home != here && HasFollowers()) {
      carried.push_back(Depart(*input, here, Route::kThread));
    }
  }
  VariableReads reads = ReadsBehind(inputs);
  if (is_assignment)
    reads = thread_state.has_had_tape ? VariableReads() : ReadsToAssign(reads, *receivers[0]);
  for (AbstractTensorHandle* receiver : receivers) {
    if (CarriesDepartures(receiver)) AddDepartures(*receiver, carried, reads);
  }
}

void Following::NoteAssignment(AbstractTensorHandle& variable, const AbstractTensorHandle& value) {
  Departure departure = Depart(value, /*away=*/0, Route::kVariable);
  departure.has_tangent =
      departure.has_tangent || std::ranges::any_of(DeparturesOf(value), &Departure::has_tangent);
  AddDepartures(variable, {departure});
}

void Following::NoteFirstValue(AbstractTensorHandle& variable, const AbstractTensorHandle& value) {
  if (!HasFollowers()) return;
  AddDepartures(variable, DeparturesOf(value), SharedReadsOf(value));
  if ((value.follow_mark_.load(std::memory_order_relaxed) & kManyHomes) != 0) {
    NoteAssignment(variable, value);
  }
}

Follower::Follower(uint32_t home) : home_(home) {
  Following::NoteHome(home, /*moves=*/false);
  start_ = departure_clock;
}

Follower::~Follower() {
  // Read first: a follower that is made after the count has dropped needs later departures.
  const uint64_t now = departure_clock;
  Census old = census.load(std::memory_order_relaxed);
  while (!census.compare_exchange_weak(old, {old.num_followers - 1, old.home})) {
  }
  if (old.num_followers == 1 && horizon < now) horizon = now;
}

void Follower::set_home(uint32_t home) {
  if (home != home_) Following::NoteHome(home, /*moves=*/true);
  home_ = home;
}

DepartureList Follower::DeparturesOf(const AbstractTensorHandle& tensor) const {
  DepartureList departures = Following::DeparturesOf(tensor);
  std::erase_if(departures, [&](const Departure& departure) {
    return departure.time <= start_ || departure.away == home_;
  });
  return departures;
}

VariableReadList Follower::VariableReadsOf(const AbstractTensorHandle& tensor) const {
  const VariableReads reads = Following::SharedReadsOf(tensor);
  if (reads.latest <= start_ || reads.computed_on == home_) return {};
  VariableReadList list = *reads.list;
  std::erase_if(
      list, [&](const VariableRead& read) { return read.time <= start_ || read.thread == home_; });
  return list;
}

absl::Status Follower::CheckTangent(const AbstractTensorHandle& tensor) const {
  if (!Following::HasDepartures(tensor)) return absl::OkStatus();
  return CatchOutOfMemory([&] {
    for (const Departure& departure : DeparturesOf(tensor)) {
      const bool is_own = departure.home == home_ || departure.home == Following::kManyHomes;
      if (is_own && departure.has_tangent) return CutDerivative(departure.route);
    }
    return absl::OkStatus();
  });
}

}  // namespace backtape::internal
