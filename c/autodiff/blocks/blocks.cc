#include "c/autodiff/blocks/blocks.h"

#include <algorithm>
#include <cstddef>
#include <utility>
#include <vector>

#include "c/autodiff/blocks/custom_block.h"
#include "c/autodiff/blocks/recomputed_block.h"
#include "c/autodiff/tensor_lists.h"
#include "c/core/status_macros.h"
#include "c/tensor/current_context.h"
#include "c/tensor/run_op.h"

namespace backtape {
namespace {

template <typename Block>
auto RunIn(WrappingContext& context, const Block& block, absl::Span<const Tensor> inputs) {
  const WrappingScope scope(context);
  return block(inputs);
}

template <typename Finish>
std::vector<Tensor> OrErrors(size_t count, const Finish& finish) {
  absl::StatusOr<std::vector<Tensor>> outputs = internal::CatchOutOfMemory(finish);
  if (outputs.ok()) return *std::move(outputs);
  return std::vector<Tensor>(std::max<size_t>(count, 1), Tensor(outputs.status()));
}

}  // namespace

std::vector<Tensor> CustomGradient(
    const std::function<CustomGradientResult(absl::Span<const Tensor>)>& block,
    absl::Span<const Tensor> inputs) {
  return internal::CatchOutOfMemoryInList(1, [&] {
    if (!block)
      return std::vector{Tensor(internal::InvalidArgument("CustomGradient: `block` is null"))};
    internal::CustomBlock context(CurrentContext(), inputs);
    CustomGradientResult result = RunIn(context, block, inputs);
    return OrErrors(result.values.size(), [&] {
      return context.Finish(result.values, result.variables, std::move(result.gradient));
    });
  });
}

std::vector<Tensor> RecomputeGrad(
    // NOLINTNEXTLINE(performance-unnecessary-value-param): the signature is a released one.
    std::function<std::vector<Tensor>(absl::Span<const Tensor>)> block,
    absl::Span<const Tensor> inputs) {
  return internal::CatchOutOfMemoryInList(1, [&] {
    if (!block)
      return std::vector{Tensor(internal::InvalidArgument("RecomputeGrad: `block` is null"))};
    internal::RecomputedBlock context(CurrentContext(), inputs);
    const std::vector<Tensor> values = RunIn(context, block, inputs);
    return OrErrors(values.size(), [&] { return context.Finish(values); });
  });
}

Tensor RecomputeGrad(std::function<Tensor(const Tensor&)> block, const Tensor& input) {
  return internal::CatchOutOfMemory([&] {
    internal::ListFunction list_block;
    if (block) {
      list_block = [block = std::move(block)](absl::Span<const Tensor> inputs) {
        return std::vector{block(inputs[0])};
      };
    }
    const std::vector<Tensor> outputs = RecomputeGrad(std::move(list_block), {&input, 1});
    return outputs.empty() ? Tensor(internal::OutOfMemory()) : outputs[0];
  });
}

}  // namespace backtape
