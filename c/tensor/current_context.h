// The context in which functions on `Tensor` run. Each thread has its own.

#ifndef BACKTAPE_C_TENSOR_CURRENT_CONTEXT_H_
#define BACKTAPE_C_TENSOR_CURRENT_CONTEXT_H_

#include "c/eager/abstract_context.h"

namespace backtape {

// The default runtime's context. The autodiff layer defines this.
AbstractContext* DefaultContext();

// That of this thread's newest scope or recording tape, or else the default one.
AbstractContext* CurrentContext();

namespace internal {

// One entry of this thread's stack of contexts. Entries may leave in any order.
class ContextEntry {
 public:
  ContextEntry() = default;
  ContextEntry(const ContextEntry&) = delete;
  ContextEntry& operator=(const ContextEntry&) = delete;
  ~ContextEntry() { Leave(); }

  // Makes `context` current.
  void Enter(AbstractContext* context);

  // Makes `context` current, and keeps its parent set to the context of the entry below it.
  void Wrap(WrappingContext* context);

  // Does nothing unless entered.
  void Leave();

  bool entered() const { return context_ != nullptr; }

 private:
  friend AbstractContext* backtape::CurrentContext();

  // Sets the parent of the context that it wraps with.
  void Attach() const;

  AbstractContext* context_ = nullptr;
  bool wraps_ = false;
  ContextEntry* below_ = nullptr;
  ContextEntry* above_ = nullptr;
};

}  // namespace internal

// Makes a context current on this thread while the scope lasts, in place of any recording tapes.
class ContextScope {
 public:
  // `context` is borrowed. Null stands for the default context.
  explicit ContextScope(AbstractContext* context) { entry_.Enter(context); }

 private:
  internal::ContextEntry entry_;
};

// Puts a context of your own on top of this thread's while the scope lasts, so that recording tapes
// go on recording. Its parent is set to the context below it, also when a tape stops meanwhile.
class WrappingScope {
 public:
  // `context` is borrowed.
  explicit WrappingScope(WrappingContext& context) { entry_.Wrap(&context); }

 private:
  internal::ContextEntry entry_;
};

}  // namespace backtape

#endif  // BACKTAPE_C_TENSOR_CURRENT_CONTEXT_H_
