// The attributes of the attention ops, and of RotaryEmbedding.

#ifndef BACKTAPE_C_OPS_PLANS_ATTENTION_ATTRIBUTES_H_
#define BACKTAPE_C_OPS_PLANS_ATTENTION_ATTRIBUTES_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "c/core/attribute.h"
#include "c/core/shape.h"
#include "c/eager/op_def.h"
#include "c/ops/plans/choice_names.h"

namespace backtape {

// Which query and which key are at one position, where their numbers differ.
enum class CausalAlignment : uint8_t {
  // As kStart, but refused if there are fewer queries than keys, where both ends make sense.
  kUnspecified,
  // The first ones: query i sees no key after key i.
  kStart,
  // The last ones, as when new tokens attend to a cache of earlier keys and to their own.
  kEnd,
};

namespace internal {

inline constexpr const char* kCausalAlignmentNames[] = {"", "START", "END"};

struct AttentionAttributes {
  static std::vector<AttributeDef> Schema() {
    return {
        {"scale", AttributeKind::kFloat, "The scores' finite factor, commonly 1 / sqrt(depth)."},
        {"causal", false, "Whether a query sees no key after its own position."},
        {"positions_first", false,
         "Whether the inputs and the result are [..., positions, heads, depth]."},
        AttributeDef("causal_alignment", "",
                     "Where queries and keys line up, which `causal` needs if queries are fewer.")
            .OneOf(kCausalAlignmentNames)};
  }

  explicit AttentionAttributes(Attributes all)
      : AttentionAttributes(all[0].AsFloat(), all[1].AsBool(), all[2].AsBool(),
                            DecodeChoice<CausalAlignment, kCausalAlignmentNames>(all[3])) {}
  AttentionAttributes(double scale, bool causal, bool positions_first,
                      CausalAlignment causal_alignment)
      : scale(scale),
        causal(causal),
        positions_first(positions_first),
        causal_alignment(causal_alignment) {}

  std::array<Attribute, 4> Encode() const {
    return {scale, causal, positions_first, EncodeChoice<kCausalAlignmentNames>(causal_alignment)};
  }

  double scale;
  bool causal, positions_first;
  CausalAlignment causal_alignment;
};

// Those of KeyedDropoutAttention and of its backward op.
struct DropoutAttentionAttributes {
  static std::vector<AttributeDef> Schema() {
    std::vector<AttributeDef> all = AttentionAttributes::Schema();
    all.emplace_back("rate", 0.0, "The probability of dropping a weight, from 0 to 1.");
    return all;
  }

  explicit DropoutAttentionAttributes(Attributes all) : common(all), rate(all[4].AsFloat()) {}
  DropoutAttentionAttributes(const AttentionAttributes& common, double rate)
      : common(common), rate(rate) {}

  std::array<Attribute, 5> Encode() const {
    const std::array<Attribute, 4> first = common.Encode();
    return {first[0], first[1], first[2], first[3], rate};
  }

  AttentionAttributes common;
  double rate;
};

// The axis of positions in a tensor of this rank.
constexpr size_t PositionAxis(size_t rank, bool positions_first) {
  return rank - (positions_first ? 3 : 2);
}

struct RotaryAttributes {
  static constexpr int64_t kNaturalWidth = -1;

  static std::vector<AttributeDef> Schema() {
    return {{"base", 10000.0, "Positive. With 1, the `factors` are the frequencies themselves."},
            {"width", kNaturalWidth,
             "How many leading features turn; with -1, two for each of `factors`, or else all."},
            {"interleaved", false,
             "Whether pair i is the features 2i and 2i + 1, and not i and i + width / 2."},
            {"positions_first", false, "Whether `x` is [..., positions, heads, depth]."}};
  }

  explicit RotaryAttributes(Attributes all)
      : RotaryAttributes(all[0].AsFloat(), all[1].AsInt(), all[2].AsBool(), all[3].AsBool()) {}
  RotaryAttributes(double base, int64_t width, bool interleaved, bool positions_first)
      : base(base), width(width), interleaved(interleaved), positions_first(positions_first) {}

  std::array<Attribute, 4> Encode() const { return {base, width, interleaved, positions_first}; }

  // How many features turn, for inputs of these shapes.
  int64_t WidthFor(const Shape& x, const Shape& factors) const {
    if (width != kNaturalWidth) return width;
    return factors.empty() ? x.back() : 2 * factors.back();
  }

  double base;
  int64_t width;
  bool interleaved, positions_first;
};

}  // namespace internal
}  // namespace backtape

#endif  // BACKTAPE_C_OPS_PLANS_ATTENTION_ATTRIBUTES_H_
