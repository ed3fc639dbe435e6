// Lets the library look through the contexts that a binding puts between its own.

#ifndef BACKTAPE_C_EAGER_FORWARDING_CONTEXT_H_
#define BACKTAPE_C_EAGER_FORWARDING_CONTEXT_H_

#include "c/eager/abstract_context.h"

namespace backtape::internal {

// Does nothing but hand each op to another context.
class ForwardingContext : public AbstractContext {
 public:
  virtual AbstractContext* target() const = 0;
};

}  // namespace backtape::internal

#endif  // BACKTAPE_C_EAGER_FORWARDING_CONTEXT_H_
