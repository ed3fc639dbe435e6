#include "c/autodiff/tensor_lists.h"

#include <cstddef>
#include <utility>
#include <vector>

#include "c/eager/owned_handles.h"
#include "c/runtime/runtime.h"

namespace backtape::internal {

absl::StatusOr<HandleList> HandlesOf(const Sources& tensors) {
  HandleList handles(tensors.size());
  for (size_t i = 0; i < handles.size(); ++i) {
    if (!tensors[i].ok() && !tensors[i].is_null()) return tensors[i].status();
    handles[i] = tensors[i].handle();
  }
  return handles;
}

absl::StatusOr<HandleList> ValuesOf(absl::string_view what, absl::Span<const Tensor> tensors) {
  BACKTAPE_ASSIGN_OR_RETURN(HandleList handles, HandlesOf(tensors));
  for (size_t i = 0; i < handles.size(); ++i) {
    if (handles[i] == nullptr) return InvalidArgument(what, " ", i, " is null");
    if (handles[i]->kind() == HandleKind::kVariable) {
      return InvalidArgument(what, " ", i, " must be a tensor: read the variable first");
    }
  }
  return handles;
}

std::vector<Tensor> AdoptAll(absl::Span<AbstractTensorHandle*> handles) {
  const ReleaseGuard guard(handles);
  return ShareAll(handles);
}

std::vector<Tensor> ShareAll(HandleSpan handles) {
  std::vector<Tensor> tensors;
  tensors.reserve(handles.size());
  for (AbstractTensorHandle* handle : handles) tensors.emplace_back(HandlePtr::Share(handle));
  return tensors;
}

absl::StatusOr<std::vector<Tensor>> GradientsOn(Tape& tape, AbstractContext* ctx,
                                                HandleSpan targets, HandleSpan sources,
                                                HandleSpan output_gradients) {
  HandleList results(sources.size());
  BACKTAPE_RETURN_IF_ERROR(
      tape.ComputeGradient(ctx, targets, sources, output_gradients, absl::MakeSpan(results)));
  return AdoptAll(absl::MakeSpan(results));
}

absl::StatusOr<std::vector<Tensor>> RunBlock(AbstractContext* ctx, HandleSpan inputs,
                                             HandleSpan values,
                                             const RefPtr<CarriedFunction>& gradient) {
  HandleList outputs(values.size());
  BACKTAPE_RETURN_IF_ERROR(ExecuteBlock(ctx, inputs, values, *gradient, absl::MakeSpan(outputs)));
  return AdoptAll(absl::MakeSpan(outputs));
}

const GradientRegistry& RegistryOrDefault(const GradientRegistry* registry) {
  return registry != nullptr ? *registry : Runtime::Default().gradients();
}

}  // namespace backtape::internal
