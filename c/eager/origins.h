// Which line of the user's an op belongs to, and whose gradient it computes.
//
// A diagnostic context may be above or below a tape, and ops reach it from inside the library's own
// functions and gradient rules. So those tell it what they know through the scopes here, which are
// per thread and last no longer than a call. While nothing is being diagnosed, each costs one load.

#ifndef BACKTAPE_C_EAGER_ORIGINS_H_
#define BACKTAPE_C_EAGER_ORIGINS_H_

#include <atomic>
#include <cstddef>
#include <functional>
#include <memory>
#include <source_location>
#include <string>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "c/eager/abstract_tensor_handle.h"

namespace backtape::internal {

// The scopes are kept while any of these exists in the process.
class Diagnosis {
 public:
  Diagnosis() { ++count_; }
  Diagnosis(const Diagnosis&) = delete;
  Diagnosis& operator=(const Diagnosis&) = delete;
  ~Diagnosis() { --count_; }

  static bool IsOn() { return count_.load(std::memory_order_relaxed) != 0; }

 private:
  static inline constinit std::atomic<int> count_{0};
};

// Whether `place` is known, and is in neither this library nor the standard one.
bool IsUsersPlace(const std::source_location& place);

struct Origin {
  // Such as "at model.cc:12".
  std::string place;
  // For an op that a gradient rule ran: the forward op, which is the one that `place` is of.
  std::string gradient_of;
};
using OriginPtr = std::shared_ptr<const Origin>;

// A library function that runs several ops opens one with the place of an operand, so that they
// all belong to the line that called it.
class CallerScope {
 public:
  explicit CallerScope(const std::source_location& place) {
    if (Diagnosis::IsOn()) [[unlikely]] {
      Open(place);
    }
  }
  CallerScope(const CallerScope&) = delete;
  CallerScope& operator=(const CallerScope&) = delete;
  ~CallerScope() {
    if (is_open_) [[unlikely]] {
      Close();
    }
  }

  // The innermost place of the user's. Its line is 0 if there is none.
  static std::source_location Current();

 private:
  void Open(const std::source_location& place);
  void Close();

  bool is_open_ = false;
  std::source_location outer_;
};

// One call of an op on its way down a chain of contexts. Those that open one share its origin.
class OpCallScope {
 public:
  OpCallScope() : is_outermost_(Diagnosis::IsOn() && Open()) {}
  OpCallScope(const OpCallScope&) = delete;
  OpCallScope& operator=(const OpCallScope&) = delete;
  ~OpCallScope() {
    if (is_outermost_) [[unlikely]] {
      Close();
    }
  }

  // Null until a context has set it. It may be set only while a scope is open.
  static OriginPtr origin();
  static void set_origin(OriginPtr origin);

 private:
  static bool Open();
  static void Close();

  const bool is_outermost_;
};

// What a backward pass is doing for one recorded op.
struct GradientStep {
  // Empty between steps.
  absl::string_view op_name;
  // What the tape knows of where that op ran: either may be missing.
  OriginPtr origin;
  std::source_location place;
  // Whether the op's rule is running. Afterwards the tape sums up what that gave.
  bool in_rule = false;
  // A context may set this while the rule runs. It then gets each gradient that the tape wanted
  // from the rule, and an error ends the pass.
  std::function<absl::Status(size_t input, const AbstractTensorHandle& gradient)> judge;
};

// A backward pass. It hides the `CallerScope` that it began in.
class BackwardScope {
 public:
  BackwardScope();
  BackwardScope(const BackwardScope&) = delete;
  BackwardScope& operator=(const BackwardScope&) = delete;
  ~BackwardScope();

  // That of this thread's innermost pass, or null.
  static GradientStep* CurrentStep();

  GradientStep& step() { return step_; }

 private:
  GradientStep step_;
  GradientStep* const outer_step_;
  const std::source_location outer_caller_;
};

}  // namespace backtape::internal

#endif  // BACKTAPE_C_EAGER_ORIGINS_H_
