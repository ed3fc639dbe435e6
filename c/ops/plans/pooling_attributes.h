// The attributes of the poolings and of their backward ops.

#ifndef BACKTAPE_C_OPS_PLANS_POOLING_ATTRIBUTES_H_
#define BACKTAPE_C_OPS_PLANS_POOLING_ATTRIBUTES_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/status/status.h"
#include "c/core/attribute.h"
#include "c/core/shape.h"
#include "c/eager/op_def.h"
#include "c/ops/plans/window_attributes.h"

namespace backtape::internal {

// Each exists for sliding windows and for adaptive ones.
enum class PoolingOp : uint8_t { kMax, kMaxGrad, kMaxGradGrad, kAverage, kAverageGrad };

// An average's gradient has the shape of the tensor that was pooled first. An adaptive op then has
// only `output_size`. Any other has `ksize`, the window's attributes and `ceil_mode`, and an
// average also `count_include_pad`.
struct PoolingAttributes {
  // The attributes that any of the ops has. `Select` picks those of one.
  struct Encoded {
    Attributes Select(PoolingOp op, bool is_adaptive) const;

    std::array<Attribute, 2 + WindowAttributes::kCount + 2> all;
  };

  static std::vector<AttributeDef> Schema(PoolingOp op, bool is_adaptive);
  static absl::Status Check(Attributes all, PoolingOp op);
  static const Shape& InputShapeOf(Attributes all) { return all[0].AsIntList(); }

  // Requires that `Check` has passed.
  PoolingAttributes(Attributes all, PoolingOp op);
  PoolingAttributes(const WindowSteps& ksize, const WindowAttributes& window, bool ceil_mode,
                    bool count_include_pad)
      : sizes(ksize), window(window), ceil_mode(ceil_mode), count_include_pad(count_include_pad) {}

  Encoded Encode(const Shape& input_shape) const;

  bool is_adaptive = false;
  // Of the window, or if that is adaptive, of the output.
  WindowSteps sizes;
  // For an adaptive op, only its rank counts.
  WindowAttributes window;
  bool ceil_mode = false;
  bool count_include_pad = false;
};

}  // namespace backtape::internal

#endif  // BACKTAPE_C_OPS_PLANS_POOLING_ATTRIBUTES_H_
