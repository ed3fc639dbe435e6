// The context that carries a tangent along with each tensor.
//
// It has no rules of its own. It records each call on a tape that lasts for that call, and a
// `Transposer` turns the call's gradient into the tangents of its outputs.

#ifndef BACKTAPE_C_AUTODIFF_FORWARD_CONTEXT_H_
#define BACKTAPE_C_AUTODIFF_FORWARD_CONTEXT_H_

#include <cstddef>
#include <memory>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "c/eager/abstract_context.h"
#include "c/eager/gradients.h"
#include "c/tensor/tensor.h"

namespace backtape::internal {

// Tangents are computed in the parent, so contexts further out can differentiate them. One thread
// at a time, though tensors may die on any.
class ForwardContext final : public WrappingContext {
 public:
  // Both are borrowed.
  ForwardContext(AbstractContext* parent, const GradientRegistry& registry)
      : WrappingContext(parent), registry_(registry) {}

  // Gives distinct tensors or variables their tangents. Call it once, before any op.
  absl::Status SetPrimals(HandleSpan primals, absl::Span<const Tensor> tangents);

  // Null if `tensor` does not depend on a primal. A rule that failed leaves its error here, in the
  // tangent of all that depends on it.
  Tensor TangentOf(const AbstractTensorHandle* tensor) const;

  // While it is announced, other threads can learn what it follows; see announcement.h. Call this
  // after `SetPrimals`.
  void SetAnnounced(bool is_announced);

  // Those of the primals, and of the tensors that depend on them and are still alive.
  size_t num_tangents() const;

  bool keeps_results() const override { return true; }

  absl::Status Execute(const OpDef& op, const OpInputs& inputs, Attributes attributes,
                       absl::Span<AbstractTensorHandle*> outputs) override;
  Tracking TrackingOf(const AbstractTensorHandle& tensor) const override;
  absl::Status RefuseDerivative(const EscapedTensor& escaped) override;

 private:
  class Table;

  const GradientRegistry& registry_;
  // Kept, not observed: a variable would collect an observer from every accumulator.
  std::vector<Tensor> primals_;
  std::shared_ptr<Table> table_;
};

}  // namespace backtape::internal

#endif  // BACKTAPE_C_AUTODIFF_FORWARD_CONTEXT_H_
