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

#ifndef BACKTAPE_C_EAGER_FOLLOWING_H_
#define BACKTAPE_C_EAGER_FOLLOWING_H_

#include <atomic>
#include <cstdint>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "c/core/host_allocator.h"
#include "c/eager/abstract_tensor_handle.h"
#include "c/eager/op_def.h"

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

struct Departures : Pooled {
  // Oldest first.
  DepartureList list;
};

// Whether `op` is the assignment of one tensor to one variable, in whole or as an increment. An
// optimizer's step is not: its results are constants by definition.
bool IsAssignment(const OpDef& op);

// Whether no derivative passes through `op`, whatever the registry.
inline bool GivesConstants(const OpDef& op) {
  return op.name() == "StopGradient" || op.name() == "ZerosLike" || op.name() == "OnesLike";
}

// The marks and departures of handles. The functions that add a departure throw std::bad_alloc.
class Following {
 public:
  // Never 0.
  static uint32_t ThisThread();

  // Variables get no mark: a thread that reads one starts a computation of its own.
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
  static bool IsOnlyHome() { return only_home_.load(std::memory_order_relaxed) == this_thread_; }

  // False if an op on `tensor` gives its outputs no departure.
  static bool MayBeAway(const AbstractTensorHandle& tensor) {
    const uint32_t mark = tensor.follow_mark_.load(std::memory_order_relaxed);
    return mark != 0 && mark != this_thread_;
  }

  // Whether any `Follower` exists in the process.
  static bool HasFollowers();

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
  static DepartureList DeparturesOf(const AbstractTensorHandle& tensor);
  static void AddDepartures(AbstractTensorHandle& tensor, absl::Span<const Departure> added);

  static void NoteHome(uint32_t home);

  // 0 before the first follower, and `kManyHomes` once two threads have had one.
  static inline constinit std::atomic<uint32_t> only_home_{0};
  // 0 until `ThisThread` is called.
  static inline constinit thread_local uint32_t this_thread_ = 0;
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

  // For an accumulator: an error if `tensor` comes from a departure that had a tangent.
  absl::Status CheckTangent(const AbstractTensorHandle& tensor) const;

 private:
  uint32_t home_;
  uint64_t start_;
};

}  // namespace backtape::internal

#endif  // BACKTAPE_C_EAGER_FOLLOWING_H_
