// A user's gradient rule may read tensors on the host, itself or through other threads. A registry
// wraps each such rule in code that listens for those reads. The library's rules make none, and so
// pay nothing.

#ifndef BACKTAPE_C_EAGER_USERS_RULES_H_
#define BACKTAPE_C_EAGER_USERS_RULES_H_

#include <utility>

#include "c/eager/gradients.h"
#include "c/eager/thread_state.h"

namespace backtape::internal {

// While one lasts, the rules that its thread registers are the library's.
class RegisteringLibraryRules {
 public:
  RegisteringLibraryRules()
      : was_active_(std::exchange(thread_state.registers_library_rules, true)) {}
  RegisteringLibraryRules(const RegisteringLibraryRules&) = delete;
  RegisteringLibraryRules& operator=(const RegisteringLibraryRules&) = delete;
  ~RegisteringLibraryRules() { thread_state.registers_library_rules = was_active_; }

  static bool active() { return thread_state.registers_library_rules; }

 private:
  const bool was_active_;
};

// What a registry keeps for `registerer`. Throws std::bad_alloc.
GradientFunctionFactory WrapIfUsers(GradientFunctionFactory registerer);

// Undoes `WrapIfUsers`.
const GradientFunctionFactory& AsRegistered(const GradientFunctionFactory& kept);
const GradientFunctionFactory& AsRegistered(GradientFunctionFactory&& kept) = delete;

}  // namespace backtape::internal

#endif  // BACKTAPE_C_EAGER_USERS_RULES_H_
