// Blocks of code whose gradient is not the one that a tape would record.
//
// Tensors come back as from an op with several outputs: each of them holds any error.

#ifndef BACKTAPE_C_AUTODIFF_BLOCKS_BLOCKS_H_
#define BACKTAPE_C_AUTODIFF_BLOCKS_BLOCKS_H_

#include <functional>
#include <vector>

#include "absl/types/span.h"
#include "c/runtime/variable.h"
#include "c/tensor/tensor.h"

namespace backtape {

// What a block with a custom gradient returns.
struct CustomGradientResult {
  std::vector<Tensor> values;
  // Gets a gradient per value, with zeros where none arrived. Returns one per input of the block,
  // null for zero, and then one per entry of `variables`. It runs after the block has returned, so
  // it must own what it captures. If it is written in ops, it is differentiable in turn. If it
  // uses values that it or the block has read on the host, higher derivatives fail.
  std::function<std::vector<Tensor>(absl::Span<const Tensor> upstream)> gradient;
  // It is an error to leave out a trainable variable that the block reads.
  std::vector<Variable> variables;
};

// Runs `block`, and gives its values the gradient that it returns with them.
//
//   Tensor y = CustomGradient([](absl::Span<const Tensor> x) -> CustomGradientResult {
//     return {{Round(x[0])}, [](absl::Span<const Tensor> g) { return std::vector{g[0]}; }};
//   }, {x})[0];
//
// The block may run ops that have no gradient. If it uses a tensor from outside that is not among
// `inputs`, a backward pass that needs the gradient of that fails.
std::vector<Tensor> CustomGradient(
    const std::function<CustomGradientResult(absl::Span<const Tensor>)>& block,
    absl::Span<const Tensor> inputs);

// Runs `block` once, so that tapes keep only what goes into it. Its gradient replays its ops.
//
// Variables and tensors from outside get their gradients, at the values that they had. A replay has
// the same random draws, and updates no variable. A derivative through a tensor that leaves the
// block other than by being returned is an error.
std::vector<Tensor> RecomputeGrad(
    std::function<std::vector<Tensor>(absl::Span<const Tensor>)> block,
    absl::Span<const Tensor> inputs);

// For a block with one input and one output.
Tensor RecomputeGrad(std::function<Tensor(const Tensor&)> block, const Tensor& input);

}  // namespace backtape

#endif  // BACKTAPE_C_AUTODIFF_BLOCKS_BLOCKS_H_
