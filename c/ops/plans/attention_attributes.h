// The attributes of ScaledDotProductAttention and of its backward op.

#ifndef BACKTAPE_C_OPS_PLANS_ATTENTION_ATTRIBUTES_H_
#define BACKTAPE_C_OPS_PLANS_ATTENTION_ATTRIBUTES_H_

#include <array>
#include <cstdint>
#include <vector>

#include "c/core/attribute.h"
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

}  // namespace internal
}  // namespace backtape

#endif  // BACKTAPE_C_OPS_PLANS_ATTENTION_ATTRIBUTES_H_
