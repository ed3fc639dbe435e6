#include "c/ops/plans/image_modes.h"

#include <algorithm>
#include <cstdint>

#include "absl/types/span.h"
#include "c/core/attribute.h"

namespace backtape::internal {

ImageSampling ImageSampling::Of(Attributes attributes) {
  const auto position = [](absl::Span<const char* const> names, const Attribute& name) {
    return static_cast<uint8_t>(std::find(names.begin(), names.end(), name.AsString()) -
                                names.begin());
  };
  const bool has_slopes = attributes.size() > 3;
  return {.interpolation = Interpolation{position(kInterpolationNames, attributes[1])},
          .fill_mode = FillMode{position(kFillModeNames, attributes[2])},
          .by_x = has_slopes && attributes[3].AsBool(),
          .by_y = has_slopes && attributes[4].AsBool()};
}

}  // namespace backtape::internal
