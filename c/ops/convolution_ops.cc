#include "c/ops/convolution_ops.h"

#include <array>
#include <cstdint>
#include <utility>

#include "c/core/status_macros.h"
#include "c/ops/window_ops.h"

namespace backtape {
namespace {

using internal::CatchOutOfMemory;

IntList ForEachAxis(std::array<int64_t, 2> steps) { return {1, steps[0], steps[1], 1}; }

const char* NameOf(Padding padding) {
  if (padding == Padding::kValid) return "VALID";
  return padding == Padding::kSame ? "SAME" : "EXPLICIT";
}

// Amounts that would have no effect are passed on, for the op to refuse.
IntList Amounts(Padding padding, std::array<int64_t, 4> amounts) {
  if (padding != Padding::kExplicit && amounts == std::array<int64_t, 4>{}) return {};
  return {0, 0, amounts[0], amounts[1], amounts[2], amounts[3], 0, 0};
}

internal::Convolution Bind(const ConvOptions& options, bool depthwise = false) {
  return {
      {ForEachAxis(options.strides), NameOf(options.padding),
       Amounts(options.padding, options.explicit_paddings), "NHWC", ForEachAxis(options.dilations)},
      depthwise};
}

internal::Pooling Bind(std::array<int64_t, 2> window, const PoolOptions& options) {
  return {{ForEachAxis(window), ForEachAxis(options.strides.value_or(window)),
           NameOf(options.padding), Amounts(options.padding, options.explicit_paddings), "NHWC"}};
}

}  // namespace

Tensor Conv2D(Operand input, Operand filter, const ConvOptions& options) {
  return CatchOutOfMemory(
      [&] { return Bind(options).Output(std::move(input), std::move(filter)); });
}

Tensor Conv2DTranspose(Operand input, Operand filter, const Shape& output_shape,
                       const ConvOptions& options) {
  return CatchOutOfMemory(
      [&] { return Bind(options).Input(output_shape, std::move(filter), std::move(input)); });
}

Tensor DepthwiseConv2dNative(Operand input, Operand filter, const ConvOptions& options) {
  return CatchOutOfMemory([&] {
    return Bind(options, /*depthwise=*/true).Output(std::move(input), std::move(filter));
  });
}

Tensor MaxPool(Operand input, std::array<int64_t, 2> window, const PoolOptions& options) {
  return CatchOutOfMemory([&] { return Bind(window, options).Max(std::move(input)); });
}

Tensor AvgPool(Operand input, std::array<int64_t, 2> window, const PoolOptions& options) {
  return CatchOutOfMemory([&] { return Bind(window, options).Average(std::move(input)); });
}

}  // namespace backtape
