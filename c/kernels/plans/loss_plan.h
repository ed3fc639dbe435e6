// What the kernels of the losses share on every device: the layout of a checked call of CTC, and
// the words for bad values.

#ifndef BACKTAPE_C_KERNELS_PLANS_LOSS_PLAN_H_
#define BACKTAPE_C_KERNELS_PLANS_LOSS_PLAN_H_

#include <cstdint>

#include "c/core/shape.h"
#include "c/ops/plans/loss_attributes.h"

namespace backtape::internal {

inline constexpr const char* kBadClassIndex = "which is neither a class nor `ignore_index`";
inline constexpr const char* kBadLogitLength = "which is not from 0 to the frames of `logits`";
inline constexpr const char* kBadLabelLength = "which is not from 0 to the width of `labels`";
inline constexpr const char* kBlankLabel = "which is the blank";

struct CtcPlan {
  CtcPlan(const Shape& logits, const Shape& labels, const CtcAttributes& attributes)
      : batch(logits[attributes.batch_axis()]),
        max_frames(logits[attributes.frame_axis()]),
        max_labels(labels[1]),
        classes(logits[2]),
        blank(attributes.blank_index + (attributes.blank_index < 0 ? classes : 0)),
        sequence_stride(attributes.logits_time_major ? classes : max_frames * classes),
        frame_stride(attributes.logits_time_major ? batch * classes : classes) {}

  int64_t batch, max_frames, max_labels, classes, blank;
  // Among the logits.
  int64_t sequence_stride, frame_stride;
};

}  // namespace backtape::internal

#endif  // BACKTAPE_C_KERNELS_PLANS_LOSS_PLAN_H_
