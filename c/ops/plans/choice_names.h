// Converts between an enumeration and the string attribute that spells it. `kNames` has the strings
// in the enumeration's order, and is also the argument of `AttributeDef::OneOf`.
//
//   inline constexpr const char* kSideNames[] = {"LEFT", "RIGHT"};
//   const Side side = DecodeChoice<Side, kSideNames>(all[0]);

#ifndef BACKTAPE_C_OPS_PLANS_CHOICE_NAMES_H_
#define BACKTAPE_C_OPS_PLANS_CHOICE_NAMES_H_

#include <cstddef>
#include <iterator>

#include "c/core/attribute.h"

namespace backtape::internal {

template <size_t kCount>
constexpr bool HaveDistinctInitials(const char* const (&names)[kCount]) {
  for (size_t i = 0; i < kCount; ++i) {
    for (size_t j = 0; j < i; ++j) {
      if (names[i][0] == names[j][0]) return false;
    }
  }
  return true;
}

// `OpDef::Infer` has checked that `name` is among `kNames`, so its first letter tells which it is.
template <typename Enum, const auto& kNames>
Enum DecodeChoice(const Attribute& name) {
  static_assert(HaveDistinctInitials(kNames));
  const char initial = name.AsString().c_str()[0];
  size_t position = 0;
  while (position + 1 < std::size(kNames) && kNames[position][0] != initial) ++position;
  return static_cast<Enum>(position);
}

// A value that is no enumerator gets a name that `OpDef::Infer` refuses.
template <const auto& kNames, typename Enum>
const char* EncodeChoice(Enum value) {
  const auto position = static_cast<size_t>(value);
  return position < std::size(kNames) ? kNames[position] : "(out of range)";
}

}  // namespace backtape::internal

#endif  // BACKTAPE_C_OPS_PLANS_CHOICE_NAMES_H_
