// All that the library keeps per thread about the calls that are in progress.
//
// A context cannot hold these facts, because the code that needs them has no context at hand: the
// constructor of a variable must know that a function is being traced, and so must a read on the
// host. Each field belongs to the class that its comment names, which sets it for the length of a
// scope. No thread looks at another's state, and a new thread inherits nothing.
//
// Three other things are per thread, but are stores and not scopes: the allocator's cache
// (c/core/thread_cache.h), the next ids of handles (abstract_tensor_handle.h), and the errors that
// nobody has looked at (failure.h).

#ifndef BACKTAPE_C_EAGER_THREAD_STATE_H_
#define BACKTAPE_C_EAGER_THREAD_STATE_H_

#include <cstdint>
#include <source_location>

namespace backtape::internal {

class ContextEntry;
class HostReads;
class TraceRecording;
struct BlockReadListener;
struct GradientStep;

// It has no destructor, so that ops may run while their thread exits.
struct ThreadState {
  // The top of the stack of contexts in which functions on `Tensor` run: `ContextEntry`.
  ContextEntry* top_context = nullptr;
  // The innermost function that is being traced: `TraceRecording`.
  TraceRecording* recording = nullptr;

  // Who learns of reads on the host: the gradient rule that is running, `HostReads`, and a list of
  // the blocks that are, `BlockHostReads`.
  const HostReads* host_reads = nullptr;
  BlockReadListener* block_listeners = nullptr;

  // Above 0, an op without a gradient may run under a tape: `DeferMissingGradients`.
  int missing_gradient_deferrals = 0;
  // Above 0, a GPU may not round float32 to TensorFloat-32: `ExactFloat32Scope`.
  int exact_float32_scopes = 0;
  // False inside a backward pass that must not be interrupted: `BackwardPass`.
  bool is_interruptible = true;
  // True while the library registers its own gradients: `RegisteringLibraryRules`.
  bool registers_library_rules = false;

  // These two belong to `Following`, and last once they are set. The number is 0 until then.
  bool has_had_tape = false;
  uint32_t number = 0;

  // How many collective ops the thread has run, so that a replica can tell whether a step ran any.
  int64_t collectives_run = 0;

  // The rest is kept only while something is being diagnosed. The user's line: `CallerScope`.
  std::source_location caller;
  // The op whose gradient is running: `BackwardScope`.
  GradientStep* gradient_step = nullptr;
  // Room for the `OriginPtr` of the op call that is open, if there is one: `OpCallScope`.
  bool has_open_call = false;
  alignas(void*) char origin[2 * sizeof(void*)] = {};
};

inline constinit thread_local ThreadState thread_state;

}  // namespace backtape::internal

#endif  // BACKTAPE_C_EAGER_THREAD_STATE_H_
