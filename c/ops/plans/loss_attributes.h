// The attributes of CrossEntropy, and of CtcLoss and its derivatives.

#ifndef BACKTAPE_C_OPS_PLANS_LOSS_ATTRIBUTES_H_
#define BACKTAPE_C_OPS_PLANS_LOSS_ATTRIBUTES_H_

#include <array>
#include <cstdint>
#include <vector>

#include "c/core/attribute.h"
#include "c/eager/op_def.h"
#include "c/ops/plans/choice_names.h"

namespace backtape {

// What becomes of the examples' losses: each is kept, or they give their sum or their mean.
enum class LossReduction : uint8_t { kNone, kSum, kMean };

namespace internal {

inline constexpr const char* kLossReductionNames[] = {"NONE", "SUM", "MEAN"};

// The label with which PyTorch's data sets mark the examples to leave out.
inline constexpr int64_t kDefaultIgnoreIndex = -100;

struct CrossEntropyAttributes {
  static std::vector<AttributeDef> Schema() {
    return {{"ignore_index", kDefaultIgnoreIndex,
             "The class index of the examples to leave out, whatever their logits."},
            {"label_smoothing", 0.0,
             "The part of each label, from 0 to 1, that is spread evenly over the classes."},
            AttributeDef("reduction", "MEAN",
                         "MEAN divides the sum by `total_weight`, and gives 0 if that is 0.")
                .OneOf(kLossReductionNames)};
  }

  explicit CrossEntropyAttributes(Attributes all)
      : CrossEntropyAttributes(all[0].AsInt(), all[1].AsFloat(),
                               DecodeChoice<LossReduction, kLossReductionNames>(all[2])) {}
  CrossEntropyAttributes(int64_t ignore_index, double label_smoothing, LossReduction reduction)
      : ignore_index(ignore_index), label_smoothing(label_smoothing), reduction(reduction) {}

  std::array<Attribute, 3> Encode() const {
    return {ignore_index, label_smoothing, EncodeChoice<kLossReductionNames>(reduction)};
  }

  // Smoothing turns a class's label into `KeptPart() * label + SpreadPart(classes)`.
  double KeptPart() const { return 1 - label_smoothing; }
  double SpreadPart(int64_t classes) const {
    return classes == 0 ? 0 : label_smoothing / static_cast<double>(classes);
  }

  int64_t ignore_index;
  double label_smoothing;
  LossReduction reduction;
};

struct CtcAttributes {
  static std::vector<AttributeDef> Schema() {
    return {{"logits_time_major", true,
             "Whether `logits` is [frames, batch, classes], and not [batch, frames, classes]."},
            {"blank_index", 0, "The class of the blank. A negative one counts from the end."}};
  }

  explicit CtcAttributes(Attributes all) : CtcAttributes(all[0].AsBool(), all[1].AsInt()) {}
  CtcAttributes(bool logits_time_major, int64_t blank_index)
      : logits_time_major(logits_time_major), blank_index(blank_index) {}

  std::array<Attribute, 2> Encode() const { return {logits_time_major, blank_index}; }

  // Axes of the logits.
  int frame_axis() const { return logits_time_major ? 0 : 1; }
  int batch_axis() const { return logits_time_major ? 1 : 0; }

  bool logits_time_major;
  int64_t blank_index;
};

// The positions of the inputs of CtcLoss and CtcLossDerivative. Only the latter has directions.
enum CtcInput : uint8_t {
  kCtcLogits,
  kCtcLabels,
  kCtcLogitLength,
  kCtcLabelLength,
  kCtcDirections
};

// Each direction doubles the time and the memory that CtcLossDerivative takes.
inline constexpr int kMaxCtcDirections = 4;

}  // namespace internal
}  // namespace backtape

#endif  // BACKTAPE_C_OPS_PLANS_LOSS_ATTRIBUTES_H_
