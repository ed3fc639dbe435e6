// The attributes of the convolutions and of their backward ops.

#ifndef BACKTAPE_C_OPS_PLANS_CONVOLUTION_ATTRIBUTES_H_
#define BACKTAPE_C_OPS_PLANS_CONVOLUTION_ATTRIBUTES_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/status/status.h"
#include "c/core/attribute.h"
#include "c/core/shape.h"
#include "c/eager/op_def.h"
#include "c/ops/plans/window_attributes.h"

namespace backtape {

// The order of a filter's axes.
enum class FilterFormat : uint8_t {
  // [window..., input channels, output channels], as in TensorFlow.
  kTapsFirst,
  // [output channels, input channels, window...], as in PyTorch and in the layers.
  kOutputsFirst,
};

namespace internal {

inline constexpr const char* kFilterFormatNames[] = {"TAPS_FIRST", "OUTPUTS_FIRST"};

// A convolution is bilinear in its input and its filter. Each of its three ops gives one of these
// from the other two, where the output stands for its gradient.
enum class ConvolutionPart : uint8_t { kOutput, kInput, kFilter };

// A backward op has the shape of its result first. All ops then have the window's attributes, and
// those that are not depthwise end with the filter's format.
struct ConvolutionAttributes {
  // The attributes that any of the ops has. `Select` picks those of one.
  struct Encoded {
    Attributes Select(ConvolutionPart part, bool depthwise) const;

    std::array<Attribute, 1 + WindowAttributes::kCount + 1> all;
  };

  static std::vector<AttributeDef> Schema(ConvolutionPart part, size_t rank, bool depthwise);
  static absl::Status Check(Attributes all, ConvolutionPart part, size_t rank);
  static const Shape& ResultShapeOf(Attributes all) { return all[0].AsIntList(); }

  // Requires that `Check` has passed.
  ConvolutionAttributes(Attributes all, ConvolutionPart part);
  ConvolutionAttributes(const WindowAttributes& window, FilterFormat filter_format)
      : window(window), filter_format(filter_format) {}

  Encoded Encode(const Shape& result_shape) const;

  WindowAttributes window;
  FilterFormat filter_format = FilterFormat::kTapsFirst;
};

}  // namespace internal
}  // namespace backtape

#endif  // BACKTAPE_C_OPS_PLANS_CONVOLUTION_ATTRIBUTES_H_
