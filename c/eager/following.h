// Notices when a tensor that a tape or an accumulator follows is used where they cannot see it.
//
// A tape sees only the ops that pass through its context. Say that it follows `h`, and another
// thread computes `y = h * 2`. The tape would take `y` for a constant. So:
//
//   1. The tape marks `h` with the number of its home thread.
//   2. The eager context finds that mark on another thread, and gives `y` a *departure*, which
//      names `h`. Results of `y` inherit the departure until they are computed at home again.
//   3. When the tape meets `y`, it ties `y` to `h` with a gradient that fails.
//
// So only a derivative that does pass through `y` is refused. A variable gets a departure in the
// same way when it is assigned a followed tensor, and loses it when it is assigned a constant.
//
// A variable cannot be marked in time, since a tape watches it only at its first read. So while a
// follower exists on another thread, the read of any variable gives the result a `VariableRead`,
// which names the variable and is inherited likewise. A follower takes no notice of the reads that
// are older than itself. These lists are never merged into ranges: a worker may well run a frozen
// model of hundreds of variables, beside which a tape trains others.

#ifndef BACKTAPE_C_EAGER_FOLLOWING_H_
#define BACKTAPE_C_EAGER_FOLLOWING_H_

#include <atomic>
#include <cstdint>
#include <memory>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "c/core/host_allocator.h"
#include "c/eager/abstract_tensor_handle.h"
#include "c/eager/op_def.h"
#include "c/eager/thread_state.h"

namespace backtape::internal {

// The way by which a tensor has left the sight of its followers.
enum class Route : uint8_t { kThread, kVariable, kRecomputedBlock };

// The error for a derivative along such a way.
absl::Status CutDerivative(Route route);

struct Departure {
  bool is_merged() const { return first_id != last_id; }

  // The id of the followed tensor, twice. A long list of departures is kept short by merging the
  // oldest ones into one, which stands for every tensor in a range of ids.
  uint64_t first_id;
  uint64_t last_id;
  // By a clock that counts departures.
  uint64_t time;
  // The thread that follows the tensor, and the one that used it. `away` is 0 for an assignment
  // that a follower saw.
  uint32_t home;
  uint32_t away;
  Route route;
  // An accumulator had a tangent for the tensor.
  bool has_tangent;
};
using DepartureList = PooledVector<Departure>;

struct VariableRead {
  uint64_t variable_id;
  // Of the latest read, by the clock of departures.
  uint64_t time;
  // 0 if several threads have read it.
  uint32_t thread;
  bool is_trainable;
  // Only threads that have had tapes have read it.
  bool is_by_trainer;
};
// In the order of the ids, with one entry for each variable.
using VariableReadList = PooledVector<VariableRead>;

// The reads that a value comes from.
struct VariableReads {
  // Null for none. Results share the list of their input where they can.
  std::shared_ptr<const VariableReadList> list;
  // No read is later.
  uint64_t latest = 0;
  // The thread that computed the value, or 0.
  uint32_t computed_on = 0;
};

struct Departures : Pooled {
  // Oldest first.
  DepartureList list;
  VariableReads reads;
};

// The marks and departures of handles. The functions that add a departure throw std::bad_alloc.
class Following {
 public:
  // Never 0.
  static uint32_t ThisThread();

  // A thread that has had a tape is a *trainer*. What a trainer computes from variables and assigns
  // counts as an optimizer's step to the followers on other threads.
  static void NoteTrainer() { thread_state.has_had_tape = true; }

  // Variables get no mark.
  static void Mark(const AbstractTensorHandle& tensor, uint32_t home) {
    if (tensor.kind() == HandleKind::kVariable) return;
    if (tensor.follow_mark_.load(std::memory_order_relaxed) != home) AddMark(tensor, home);
  }
  // For an op's output, which no other thread has yet.
  static void MarkNew(const AbstractTensorHandle& tensor, uint32_t home) {
    const uint32_t mark = tensor.follow_mark_.load(std::memory_order_relaxed);
    if (mark != 0 && mark != home) [[unlikely]] {
      return AddMark(tensor, home);
    }
    tensor.follow_mark_.store(home, std::memory_order_relaxed);
  }
  static void MarkTangent(const AbstractTensorHandle& tensor, uint32_t home);

  static bool HasDepartures(const AbstractTensorHandle& tensor) {
    return (tensor.follow_mark_.load(std::memory_order_relaxed) & kHasDepartures) != 0;
  }

  // Whether no other thread has ever been a follower's home. Then no tensor departs on this one.
  static bool IsOnlyHome() {
    return only_home_.load(std::memory_order_relaxed) == thread_state.number;
  }

  // False if an op on `tensor` gives its outputs no departure.
  static bool MayBeAway(const AbstractTensorHandle& tensor) {
    const uint32_t mark = tensor.follow_mark_.load(std::memory_order_relaxed);
    return mark != 0 && mark != thread_state.number;
  }

  // Whether a follower on another thread has marked `tensor`.
  static bool IsMarkedElsewhere(const AbstractTensorHandle& tensor) {
    const uint32_t home = tensor.follow_mark_.load(std::memory_order_relaxed) & kManyHomes;
    return home != 0 && home != thread_state.number;
  }

  // Whether any `Follower` exists in the process.
  static bool HasFollowers();

  // False if none has its home on another thread.
  static bool HasFollowersElsewhere();

  // Those that may still concern a follower.
  static DepartureList DeparturesOf(const AbstractTensorHandle& tensor);
  static VariableReadList VariableReadsOf(const AbstractTensorHandle& tensor);

  // Step 2, for an op that has just run in the eager context.
  [[gnu::cold]] static void PassOn(const OpDef& op, HandleSpan inputs, HandleSpan outputs);

  // For an assignment of `value` that a follower of it has seen.
  static void NoteAssignment(AbstractTensorHandle& variable, const AbstractTensorHandle& value);

  static void NoteFirstValue(AbstractTensorHandle& variable, const AbstractTensorHandle& value);

  // For an op's output that is a constant by the op's registration.
  static void ForgetDepartures(AbstractTensorHandle& tensor);

 private:
  friend class Follower;

  // A mark is the number of a thread, or `kManyHomes`, and these flags.
  static constexpr uint32_t kHasDepartures = uint32_t{1} << 31;
  static constexpr uint32_t kHasTangent = uint32_t{1} << 30;
  static constexpr uint32_t kManyHomes = kHasTangent - 1;

  static void AddMark(const AbstractTensorHandle& tensor, uint32_t mark);
  static Departure Depart(const AbstractTensorHandle& tensor, uint32_t away, Route route);
  static VariableReads SharedReadsOf(const AbstractTensorHandle& tensor);
  static VariableReads ReadsBehind(HandleSpan inputs);
  static void AddDepartures(AbstractTensorHandle& tensor, absl::Span<const Departure> added,
                            const VariableReads& reads = {});
  // For an op that takes only variables to update, and so may move any one's value to any other.
  static void ShareDepartures(HandleSpan variables);

  // Adds a follower with this home, or with `moves`, gives one that exists a new home.
  static void NoteHome(uint32_t home, bool moves);

  // 0 before the first follower, and `kManyHomes` once two threads have had one.
  static inline constinit std::atomic<uint32_t> only_home_{0};
};

// Belongs to whatever follows tensors. Departures are kept only while a follower could need them.
class Follower {
 public:
  explicit Follower(uint32_t home = Following::ThisThread());
  Follower(const Follower&) = delete;
  Follower& operator=(const Follower&) = delete;
  ~Follower();

  uint32_t home() const { return home_; }
  void set_home(uint32_t home);

  // Those since this follower was made, less what its home thread has computed on purpose.
  DepartureList DeparturesOf(const AbstractTensorHandle& tensor) const;
  VariableReadList VariableReadsOf(const AbstractTensorHandle& tensor) const;

  // For an accumulator: an error if `tensor` comes from a departure that had a tangent.
  absl::Status CheckTangent(const AbstractTensorHandle& tensor) const;

 private:
  uint32_t home_;
  uint64_t start_;
};

}  // namespace backtape::internal

#endif  // BACKTAPE_C_EAGER_FOLLOWING_H_
