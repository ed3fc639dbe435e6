#include "c/nn/convolution_layers.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "c/core/shape.h"
#include "c/core/status_macros.h"
#include "c/eager/origins.h"
#include "c/nn/layer_variables.h"
#include "c/nn/model.h"
#include "c/ops/convolution_ops.h"
#include "c/ops/elementwise_ops.h"
#include "c/ops/plans/window_attributes.h"
#include "c/ops/plans/window_placement.h"
#include "c/ops/slice_ops.h"

namespace backtape {
namespace internal {
namespace {

const char* ConvolutionName(size_t rank, bool transposed) {
  constexpr const char* kNames[2][kMaxWindowRank] = {
      {"Conv1D", "Conv2D", "Conv3D"}, {"Conv1DTranspose", "Conv2DTranspose", "Conv3DTranspose"}};
  return kNames[transposed ? 1 : 0][rank - 1];
}

absl::Status CheckListLength(const char* name, absl::Span<const int64_t> list, size_t length) {
  if (list.empty() || list.size() == length) return absl::OkStatus();
  return InvalidArgument("`", name, "` is ", IntList(list).ToString(), ", but must have ", length,
                         length == 1 ? " number" : " numbers");
}

absl::Status CheckGeometry(const ConvolutionLayer& layer) {
  const WindowAttributes& geometry = layer.geometry;
  BACKTAPE_RETURN_IF_ERROR(geometry.Check());
  for (size_t i = 0; i < geometry.rank; ++i) {
    const int64_t amount = layer.output_padding[i];
    const bool is_allowed = layer.transposed && geometry.padding != Padding::kSame;
    const int64_t limit = is_allowed ? std::max(geometry.strides[i], geometry.dilations[i]) : 1;
    if (amount >= 0 && amount < limit) continue;
    return InvalidArgument(
        "`output_padding` holds ", amount, ", but must be ",
        is_allowed ? "at least 0, and less than its axis's stride or dilation"
                   : "0 unless the layer is transposed and its padding is VALID or EXPLICIT");
  }
  return absl::OkStatus();
}

// Checks the options, and sets the members of `layer` that follow from them.
absl::Status Configure(ConvolutionLayer& layer, int64_t inputs, int64_t outputs,
                       absl::Span<const int64_t> window, const ConvolutionLayerOptions& options) {
  const size_t rank = window.size();
  if (rank != layer.geometry.rank || !std::ranges::all_of(window, IsWindowStep)) {
    return InvalidArgument("`window` is ", IntList(window).ToString(),
                           ", but must be one to three sizes, each from 1 to ", kMaxWindowStep);
  }
  if (options.groups < 1 || inputs % options.groups != 0 || outputs % options.groups != 0) {
    return InvalidArgument("`groups` is ", options.groups, ", but must be positive and divide ",
                           inputs, " inputs and ", outputs, " outputs");
  }
  BACKTAPE_RETURN_IF_ERROR(CheckListLength("strides", options.strides, rank));
  BACKTAPE_RETURN_IF_ERROR(
      CheckListLength("explicit_paddings", options.explicit_paddings, 2 * rank));
  BACKTAPE_RETURN_IF_ERROR(CheckListLength("dilations", options.dilations, rank));
  BACKTAPE_RETURN_IF_ERROR(CheckListLength("output_padding", options.output_padding, rank));
  layer.geometry = {rank, options.strides, options.padding, options.explicit_paddings,
                    options.dilations};
  std::ranges::copy(options.output_padding, layer.output_padding.begin());
  return CheckGeometry(layer);
}

// What a transposed layer asks of the op.
struct TransposedCall {
  WindowAttributes geometry;
  Shape shape;
  // For `RunPad`, or empty: zeros that follow the op's result.
  IntList zeros;
};

absl::StatusOr<TransposedCall> PlanTransposedCall(const ConvolutionLayer& layer, const Shape& input,
                                                  const Shape& filter) {
  const size_t rank = layer.geometry.rank;
  BACKTAPE_RETURN_IF_ERROR(CheckGeometry(layer));
  BACKTAPE_RETURN_IF_ERROR(CheckSpatialAxes({"input", input}, rank));
  BACKTAPE_RETURN_IF_ERROR(
      CheckSpatialAxes({"weight", filter}, rank, "inputs, outputs / groups, ", ""));
  TransposedCall call = {layer.geometry, input};
  call.shape[rank + 1] = layer.channels;
  for (size_t i = 0; i < rank; ++i) {
    const int64_t stride = layer.geometry.strides[i];
    const int64_t taps = filter[i + 2];
    if (input[i + 1] > kMaxElements / stride || taps > kMaxWindowStep) {
      return InvalidArgument("`input` (", input.ToString(), ") gives too large an output");
    }
    int64_t& size = call.shape[i + 1];
    size *= stride;
    if (layer.geometry.padding == Padding::kSame) continue;
    int64_t& after = call.geometry.explicit_paddings[2 * i + 1];
    size += (taps - 1) * layer.geometry.dilations[i] + 1 - stride -
            layer.geometry.explicit_paddings[2 * i] - after + layer.output_padding[i];
    if (size < 0) {
      return InvalidArgument("`input` (", input.ToString(), ") is too small: axis ", i + 1,
                             " of the output would have size ", size);
    }
    // The op takes only a shape whose convolution has the input's, and a further stride would make
    // one more window. So output padding first cancels padding. No tap reaches the rest of it.
    const int64_t cancelled = std::min(after, layer.output_padding[i]);
    after -= cancelled;
    if (const int64_t rest = layer.output_padding[i] - cancelled; rest >= stride) {
      call.zeros.resize(2 * (rank + 2));
      call.zeros[2 * i + 3] = rest;
      size -= rest;
    }
  }
  return call;
}

Tensor ConvolveTransposed(const ConvolutionLayer& layer, const char* name, const Tensor& input,
                          const Tensor& filter) {
  const absl::StatusOr<TransposedCall> call =
      PlanTransposedCall(layer, input.shape(), filter.shape());
  if (!call.ok()) return Tensor(WithPrefix(name, call.status()));
  const Convolution convolution = {{call->geometry, FilterFormat::kOutputsFirst}};
  Tensor output = convolution.Input(call->shape, filter, input);
  return call->zeros.empty() ? std::move(output) : RunPad(std::move(output), call->zeros);
}

}  // namespace

ConvolutionLayer ConvolutionLayer::Make(int64_t inputs, int64_t outputs,
                                        absl::Span<const int64_t> window,
                                        const ConvolutionLayerOptions& options) {
  const bool transposed = options.transposed;
  const size_t rank = std::clamp<size_t>(window.size(), 1, kMaxWindowRank);
  const char* const name = ConvolutionName(rank, transposed);
  ConvolutionLayer layer = {.channels = transposed ? outputs : inputs,
                            .geometry = WindowAttributes(rank),
                            .transposed = transposed};
  if (const absl::Status status = Configure(layer, inputs, outputs, window, options); status.ok()) {
    Shape shape = {transposed ? inputs : outputs, layer.channels / options.groups};
    shape.append(window);
    layer.weight = NewWeight(name, shape, options);
  } else {
    layer.weight = NewVariable(name, Tensor(status));
  }
  layer.bias = NewBias(name, outputs, options);
  return layer;
}

Tensor ConvolutionLayer::operator()(Operand input) const {
  const CallerScope caller(input.place());
  const Tensor x = std::move(input).ToTensor();
  return CatchOutOfMemory([&] {
    const char* const name = ConvolutionName(geometry.rank, transposed);
    const Tensor filter = weight.Read();
    // The op would take a multiple of the channels for more groups.
    const int64_t inputs = transposed ? filter.size(0) : channels;
    if (absl::Status status = CheckFeatures(name, "input", x, filter, inputs); !status.ok()) {
      return Tensor(std::move(status));
    }
    Tensor output = transposed
                        ? ConvolveTransposed(*this, name, x, filter)
                        : Convolution{{geometry, FilterFormat::kOutputsFirst}}.Output(x, filter);
    return IsLeftOut(bias) ? std::move(output) : BiasAdd(std::move(output), bias);
  });
}

NamedVariables ConvolutionLayer::State() const {
  return nn::Collect({{"weight", weight}, {"bias", bias}});
}

}  // namespace internal

namespace nn {
namespace {

template <typename Layer>
constexpr bool kIsTransposed = requires(Layer layer) { layer.output_padding; };

template <typename Layer, typename Options>
void BuildConvolution(Layer& layer, int64_t inputs, int64_t outputs,
                      absl::Span<const int64_t> window, const Options& options) {
  absl::Span<const int64_t> output_padding;
  if constexpr (kIsTransposed<Layer>)
    output_padding = layer.output_padding = options.output_padding;
  internal::ConvolutionLayer made = internal::ConvolutionLayer::Make(
      inputs, outputs, window,
      {kIsTransposed<Layer>, options.strides, options.padding, options.explicit_paddings,
       options.dilations, output_padding, options.groups, options.bias, options.initializer,
       options.dtype, options.generator});
  layer.weight = std::move(made.weight);
  layer.bias = std::move(made.bias);
  layer.channels = made.channels;
  layer.geometry = {options.strides, options.padding, options.explicit_paddings, options.dilations};
}

// It follows the members as they are now, since a user may assign them.
template <typename Layer>
internal::ConvolutionLayer AsGeneric(const Layer& layer) {
  internal::ConvolutionLayer generic = {layer.weight, layer.bias, layer.channels,
                                        internal::WindowAttributes::Of(layer.geometry),
                                        kIsTransposed<Layer>};
  if constexpr (kIsTransposed<Layer>) {
    std::ranges::copy(layer.output_padding, generic.output_padding.begin());
  }
  return generic;
}

}  // namespace

Conv1D::Conv1D(int64_t inputs, int64_t outputs, int64_t window, const Conv1DOptions& options) {
  BuildConvolution(*this, inputs, outputs, {window}, options);
}
Tensor Conv1D::operator()(Operand input) const { return AsGeneric(*this)(std::move(input)); }
NamedVariables Conv1D::State() const { return AsGeneric(*this).State(); }

Conv2D::Conv2D(int64_t inputs, int64_t outputs, std::array<int64_t, 2> window,
               const Conv2DOptions& options) {
  BuildConvolution(*this, inputs, outputs, window, options);
}
Tensor Conv2D::operator()(Operand input) const { return AsGeneric(*this)(std::move(input)); }
NamedVariables Conv2D::State() const { return AsGeneric(*this).State(); }

Conv3D::Conv3D(int64_t inputs, int64_t outputs, std::array<int64_t, 3> window,
               const Conv3DOptions& options) {
  BuildConvolution(*this, inputs, outputs, window, options);
}
Tensor Conv3D::operator()(Operand input) const { return AsGeneric(*this)(std::move(input)); }
NamedVariables Conv3D::State() const { return AsGeneric(*this).State(); }

Conv1DTranspose::Conv1DTranspose(int64_t inputs, int64_t outputs, int64_t window,
                                 const Conv1DTransposeOptions& options) {
  BuildConvolution(*this, inputs, outputs, {window}, options);
}
Tensor Conv1DTranspose::operator()(Operand input) const {
  return AsGeneric(*this)(std::move(input));
}
NamedVariables Conv1DTranspose::State() const { return AsGeneric(*this).State(); }

Conv2DTranspose::Conv2DTranspose(int64_t inputs, int64_t outputs, std::array<int64_t, 2> window,
                                 const Conv2DTransposeOptions& options) {
  BuildConvolution(*this, inputs, outputs, window, options);
}
Tensor Conv2DTranspose::operator()(Operand input) const {
  return AsGeneric(*this)(std::move(input));
}
NamedVariables Conv2DTranspose::State() const { return AsGeneric(*this).State(); }

Conv3DTranspose::Conv3DTranspose(int64_t inputs, int64_t outputs, std::array<int64_t, 3> window,
                                 const Conv3DTransposeOptions& options) {
  BuildConvolution(*this, inputs, outputs, window, options);
}
Tensor Conv3DTranspose::operator()(Operand input) const {
  return AsGeneric(*this)(std::move(input));
}
NamedVariables Conv3DTranspose::State() const { return AsGeneric(*this).State(); }

}  // namespace nn
}  // namespace backtape
