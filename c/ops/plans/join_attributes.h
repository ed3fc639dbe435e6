// The attributes of the ops in join_ops.h. A struct that cannot be copied refers to the call's own
// values, so a gradient rule captures copies of its members.

#ifndef BACKTAPE_C_OPS_PLANS_JOIN_ATTRIBUTES_H_
#define BACKTAPE_C_OPS_PLANS_JOIN_ATTRIBUTES_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "c/core/attribute.h"
#include "c/core/shape.h"
#include "c/eager/op_def.h"
#include "c/ops/plans/shape_rules.h"

namespace backtape::internal {

// For ConcatV2 and Pack. The ops that cut start with `axis` too, so this also decodes theirs.
struct JoinAttributes {
  static std::vector<AttributeDef> ConcatSchema() {
    return {AttributeDef("axis", AttributeKind::kInt, "The axis to join along.")
                .As(AttributeRole::kAxis)};
  }
  static std::vector<AttributeDef> PackSchema() {
    return {AttributeDef("axis", 0, "The new axis's position in the output; -1 puts it last.")
                .As(AttributeRole::kNewAxis)};
  }
  explicit JoinAttributes(Attributes all) : axis(all[0].AsInt()) {}

  int64_t axis;
};

// For Split and Unpack. SplitV starts with the same two attributes, so this also decodes those.
struct CutAttributes {
  static std::vector<AttributeDef> SplitSchema() {
    return {AttributeDef("axis", AttributeKind::kInt, "The axis to cut along.")
                .As(AttributeRole::kAxis),
            AttributeDef("num_split", AttributeKind::kInt,
                         "The number of parts, which must divide the size of `axis`.")};
  }
  static std::vector<AttributeDef> UnpackSchema() {
    return {AttributeDef("axis", 0, "The axis to take apart.").As(AttributeRole::kAxis),
            AttributeDef("num", AttributeKind::kInt,
                         "The number of parts, which must be the size of `axis`.")};
  }
  explicit CutAttributes(Attributes all) : axis(all[0].AsInt()), num_parts(all[1].AsInt()) {}

  int64_t axis;
  int64_t num_parts;
};

struct SplitVAttributes {
  static std::vector<AttributeDef> Schema() {
    return {AttributeDef("axis", AttributeKind::kInt, "The axis to cut along.")
                .As(AttributeRole::kAxis),
            AttributeDef("num_split", AttributeKind::kInt,
                         "The number of entries in `size_splits`, at least 1."),
            AttributeDef("size_splits", AttributeKind::kIntList,
                         "Each part's size along `axis`; one may be -1 for the rest.")};
  }
  explicit SplitVAttributes(Attributes all)
      : axis(all[0].AsInt()), size_splits(all[2].AsIntList()) {}
  SplitVAttributes(const SplitVAttributes&) = delete;

  int64_t axis;
  const IntList& size_splits;
};

struct RollAttributes {
  static std::vector<AttributeDef> Schema() {
    return {AttributeDef("shift", AttributeKind::kIntList,
                         "For each entry of `axis`, how far elements move toward its end."),
            AttributeDef("axis", AttributeKind::kIntList,
                         "The axes to roll along. The shifts of one that is repeated add up.")
                .As(AttributeRole::kAxis)};
  }
  explicit RollAttributes(Attributes all) : shift(all[0].AsIntList()), axis(all[1].AsIntList()) {}
  RollAttributes(const RollAttributes&) = delete;

  // For a checked call: the whole shift along each axis of `shape`, in [0, size) unless that is 0.
  IntList ShiftsIn(const Shape& shape) const {
    IntList shifts;
    shifts.resize(shape.size(), 0);
    for (size_t i = 0; i < axis.size(); ++i) {
      const size_t rolled = WrapAxis(axis[i], shape.size());
      const int64_t size = shape[rolled];
      if (size > 0) shifts[rolled] = (shifts[rolled] + shift[i] % size + size) % size;
    }
    return shifts;
  }

  const IntList& shift;
  const IntList& axis;
};

}  // namespace backtape::internal

#endif  // BACKTAPE_C_OPS_PLANS_JOIN_ATTRIBUTES_H_
