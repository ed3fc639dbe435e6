// One sweep over a tape's records, from the last to the first.

#ifndef BACKTAPE_C_EAGER_BACKWARD_PASS_H_
#define BACKTAPE_C_EAGER_BACKWARD_PASS_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/status/status.h"
#include "absl/types/span.h"
#include "c/core/host_allocator.h"
#include "c/eager/abstract_context.h"
#include "c/eager/deferred_gradient.h"
#include "c/eager/host_reads.h"
#include "c/eager/origins.h"
#include "c/eager/placing_context.h"
#include "c/eager/tape.h"
#include "c/eager/tape_records.h"

namespace backtape::internal {

// It covers the records that exist when it is made: `ctx` may add more to the same tape.
class BackwardPass {
 public:
  // A pass that does not allow interrupts keeps the passes inside it from being interrupted too.
  // Forward mode runs such passes, and would bury the interrupt in a tangent.
  BackwardPass(TapeRecords& records, const TapeOps& ops, AbstractContext* ctx, bool frees_records,
               bool allows_interrupts);
  BackwardPass(const BackwardPass&) = delete;
  BackwardPass& operator=(const BackwardPass&) = delete;
  ~BackwardPass();

  // As `Tape::ComputeGradient`, whose checks the arguments have passed. `result` arrives null.
  absl::Status Run(HandleSpan targets, absl::Span<const NodeId> target_nodes, HandleSpan sources,
                   HandleSpan output_gradients, absl::Span<AbstractTensorHandle*> result,
                   const SourceCallback& on_source);

  // Calls `function` as the rule of `step`, which may be null.
  static absl::Status RunRule(GradientFunction& function, const BackwardStep* step,
                              AbstractContext* ctx, HandleSpan grad_outputs,
                              absl::Span<AbstractTensorHandle*> grad_inputs) {
    const absl::Cleanup restore = [&function, outer = std::exchange(function.step_, step)] {
      function.step_ = outer;
    };
    return function.Compute(ctx, grad_outputs, grad_inputs);
  }

 private:
  // Whether a node depends on a source. `kVariable` is a source that is a variable, or a read of
  // one, and may get a row-sparse gradient.
  enum Path : uint8_t { kOffPath, kOnPath, kVariable };

  // A source's gradient is complete once only `records_left` records remain.
  struct PendingSource {
    size_t records_left;
    size_t position;
    NodeId node;
  };

  // Marks the nodes that depend on a source, and returns the sources, first to complete last.
  PooledVector<PendingSource> MarkPathsFrom(HandleSpan sources);
  absl::Status Seed(HandleSpan targets, absl::Span<const NodeId> target_nodes,
                    HandleSpan output_gradients);
  absl::Status CheckInterrupt();
  absl::Status Step(size_t record_index);
  // `Step`, which also tells `scope_` what it is doing.
  absl::Status DiagnosedStep(size_t record_index);
  // Ends the rule of a diagnosed step, and shows what it gave to a context that has asked for that.
  absl::Status Judge(absl::Span<AbstractTensorHandle*> grad_inputs);
  // Makes `gradient` match its node, summing what the op broadcast, or says why it cannot.
  absl::Status Conform(size_t record_index, size_t input, HandlePtr& gradient);
  absl::Status Accumulate(NodeId node, HandlePtr gradient);
  absl::Status MakeDense(HandlePtr& gradient);
  // Leaves a rule's results without a derivative by what the rule has read on the host.
  absl::Status TieToHostReads(absl::Span<AbstractTensorHandle*> grad_inputs);

  // `ctx_`, made to put new tensors on `device`. Valid until the next call.
  AbstractContext* ContextOn(const Device& device);

  bool IsOnPath(NodeId node) const { return node < on_path_.size() && on_path_[node] != kOffPath; }
  absl::StatusOr<HandlePtr> AddDeferred(NodeId node, const DeferredGradient& gradient,
                                        HandlePtr sum);

  TapeRecords& records_;
  const TapeOps& ops_;
  AbstractContext* const ctx_;
  // Null if the context has none.
  const Device* const ctx_device_;
  PlacingContext placing_;
  const bool frees_records_;
  const size_t num_records_;
  // What may still be done before the next `CheckInterrupt`, counted in elements of gradients.
  int64_t work_left_ = 0;
  // The thread's state before this pass.
  bool was_interruptible_;
  // Only while something is being diagnosed.
  std::optional<BackwardScope> scope_;
  // Those of the rule that is running.
  HostReads host_reads_;

  // Per node.
  PooledVector<Path> on_path_;
  PooledVector<HandlePtr> gradients_;

  // Per input or output of the current record, with room for the widest.
  PooledVector<uint8_t> wanted_;
  PooledVector<AbstractTensorHandle*> grad_inputs_;
  PooledVector<AbstractTensorHandle*> grad_outputs_;
};

}  // namespace backtape::internal

#endif  // BACKTAPE_C_EAGER_BACKWARD_PASS_H_
