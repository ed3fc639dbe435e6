#include "c/nn/convolution_layers.h"

#include <array>
#include <cstdint>
#include <utility>

#include "absl/status/status.h"
#include "c/core/status_macros.h"
#include "c/eager/origins.h"
#include "c/nn/layer_variables.h"
#include "c/nn/model.h"
#include "c/ops/convolution_ops.h"
#include "c/ops/elementwise_ops.h"
#include "c/ops/transpose_ops.h"

namespace backtape::nn {
namespace {

using internal::CheckFeatures;
using internal::InvalidArgument;
using internal::IsLeftOut;
using internal::NewBias;
using internal::NewVariable;
using internal::NewWeight;

Variable NewFilter(int64_t inputs, int64_t outputs, std::array<int64_t, 2> window,
                   const Conv2DOptions& options) {
  if (options.groups < 1 || inputs % options.groups != 0 || outputs % options.groups != 0) {
    return NewVariable(
        "Conv2D",
        Tensor(InvalidArgument("`groups` is ", options.groups, ", but must be positive and divide ",
                               inputs, " inputs and ", outputs, " outputs")));
  }
  return NewWeight("Conv2D", {outputs, inputs / options.groups, window[0], window[1]}, options);
}

}  // namespace

Conv2D::Conv2D(int64_t inputs, int64_t outputs, std::array<int64_t, 2> window,
               const Conv2DOptions& options)
    : weight(NewFilter(inputs, outputs, window, options)),
      bias(NewBias("Conv2D", outputs, options)),
      channels(inputs),
      geometry{options.strides, options.padding, options.explicit_paddings, options.dilations} {}

Tensor Conv2D::operator()(Operand input) const {
  const internal::CallerScope caller(input.place());
  const Tensor x = std::move(input).ToTensor();
  return internal::CatchOutOfMemory([&] {
    const Tensor filter = Transpose(weight, {2, 3, 1, 0});
    // The op would take a multiple of the channels for more groups.
    if (absl::Status status = CheckFeatures("Conv2D", "input", x, filter, channels); !status.ok()) {
      return Tensor(std::move(status));
    }
    Tensor output = backtape::Conv2D(x, filter, geometry);
    return IsLeftOut(bias) ? std::move(output) : BiasAdd(std::move(output), bias);
  });
}

NamedVariables Conv2D::State() const { return Collect({{"weight", weight}, {"bias", bias}}); }

}  // namespace backtape::nn
