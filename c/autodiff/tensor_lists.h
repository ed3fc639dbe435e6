// Lists of tensors on their way to and from the layer of handles.

#ifndef BACKTAPE_C_AUTODIFF_TENSOR_LISTS_H_
#define BACKTAPE_C_AUTODIFF_TENSOR_LISTS_H_

#include <functional>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "c/autodiff/gradient_tape.h"
#include "c/core/host_allocator.h"
#include "c/core/status_macros.h"
#include "c/eager/block_call.h"
#include "c/eager/following.h"
#include "c/eager/tape.h"
#include "c/tensor/tensor.h"

namespace backtape::internal {

using HandleList = PooledVector<AbstractTensorHandle*>;
using ListFunction = std::function<std::vector<Tensor>(absl::Span<const Tensor>)>;

// Borrowed handles, or the first error among the tensors. Null tensors become null handles.
absl::StatusOr<HandleList> HandlesOf(const Sources& tensors);

// Likewise, but refuses null tensors and variables, naming them as "`what` 2".
absl::StatusOr<HandleList> ValuesOf(absl::string_view what, absl::Span<const Tensor> tensors);

// These take over the references, and add their own.
std::vector<Tensor> AdoptAll(absl::Span<AbstractTensorHandle*> handles);
std::vector<Tensor> ShareAll(HandleSpan handles);

// `Tape::ComputeGradient`, with results that own themselves.
absl::StatusOr<std::vector<Tensor>> GradientsOn(Tape& tape, AbstractContext* ctx,
                                                HandleSpan targets, HandleSpan sources,
                                                HandleSpan output_gradients);

// `ExecuteBlock`, likewise.
absl::StatusOr<std::vector<Tensor>> RunBlock(AbstractContext* ctx, HandleSpan inputs,
                                             HandleSpan values,
                                             const RefPtr<CarriedFunction>& gradient);

// The default runtime's, if `registry` is null.
const GradientRegistry& RegistryOrDefault(const GradientRegistry* registry);

}  // namespace backtape::internal

#endif  // BACKTAPE_C_AUTODIFF_TENSOR_LISTS_H_
