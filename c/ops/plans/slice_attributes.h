// The attributes of the ops in slice_ops.h. A struct that cannot be copied refers to the call's own
// values, so a gradient rule captures copies of its members.

#ifndef BACKTAPE_C_OPS_PLANS_SLICE_ATTRIBUTES_H_
#define BACKTAPE_C_OPS_PLANS_SLICE_ATTRIBUTES_H_

#include <array>
#include <cstdint>
#include <vector>

#include "c/core/attribute.h"
#include "c/core/shape.h"
#include "c/eager/op_def.h"
#include "c/ops/plans/slice_modes.h"

namespace backtape::internal {

struct SliceAttributes {
  static std::vector<AttributeDef> Schema() {
    return {AttributeDef("begin", AttributeKind::kIntList,
                         "The first position along each axis, from 0 to its size."),
            AttributeDef("size", AttributeKind::kIntList,
                         "How many to take along each axis, or -1 for all that are left.")};
  }
  explicit SliceAttributes(Attributes all) : begin(all[0].AsIntList()), size(all[1].AsIntList()) {}
  SliceAttributes(const SliceAttributes&) = delete;

  const IntList& begin;
  const IntList& size;
};

// For StridedSlice and its adjoint, TensorStridedSliceAdd.
struct StridedSliceAttributes {
  static std::vector<AttributeDef> Schema() {
    return {AttributeDef("begin", AttributeKind::kIntList,
                         "Where each entry starts; a negative position counts from the end."),
            AttributeDef("end", AttributeKind::kIntList,
                         "The position that each entry stops short of."),
            AttributeDef("strides", AttributeKind::kIntList,
                         "Each entry's step, which may be negative but not 0."),
            AttributeDef("begin_mask", 0, "Bit i leaves the start of entry i open, as in `:stop`."),
            AttributeDef("end_mask", 0, "Bit i leaves the end of entry i open, as in `start:`."),
            AttributeDef("ellipsis_mask", 0,
                         "Bit i, of at most one, makes entry i stand for all axes left over."),
            AttributeDef("new_axis_mask", 0, "Bit i makes entry i add an axis of size 1."),
            AttributeDef("shrink_axis_mask", 0,
                         "Bit i makes entry i pick position `begin[i]` and drop the axis.")};
  }
  static std::array<Attribute, 8> Encode(const IntList& begin, const IntList& end,
                                         const IntList& strides, const StridedSliceMasks& masks) {
    return {begin,          end,
            strides,        masks.begin,
            masks.end,      masks.ellipsis,
            masks.new_axis, masks.shrink_axis};
  }
  explicit StridedSliceAttributes(Attributes all)
      : begin(all[0].AsIntList()),
        end(all[1].AsIntList()),
        strides(all[2].AsIntList()),
        masks{all[3].AsInt(), all[4].AsInt(), all[5].AsInt(), all[6].AsInt(), all[7].AsInt()} {}
  StridedSliceAttributes(const StridedSliceAttributes&) = delete;

  const IntList& begin;
  const IntList& end;
  const IntList& strides;
  StridedSliceMasks masks;
};

// For Pad and PadV2.
struct PadAttributes {
  static std::vector<AttributeDef> Schema() {
    return {AttributeDef("paddings", AttributeKind::kIntList,
                         "For each axis in turn, how many elements go before and how many after.")};
  }
  explicit PadAttributes(Attributes all) : paddings(all[0].AsIntList()) {}
  PadAttributes(const PadAttributes&) = delete;

  const IntList& paddings;
};

// For MirrorPad and its adjoint, MirrorPadGrad.
struct MirrorPadAttributes {
  static const char* NameOf(MirrorMode mode) {
    return mode == MirrorMode::kReflect ? "REFLECT" : "SYMMETRIC";
  }
  static std::vector<AttributeDef> Schema() {
    return {AttributeDef("paddings", AttributeKind::kIntList,
                         "For each axis in turn, how many elements go before and how many after."),
            AttributeDef("mode", AttributeKind::kString,
                         "SYMMETRIC repeats the edge in the mirror image, and REFLECT does not.")
                .OneOf({NameOf(MirrorMode::kReflect), NameOf(MirrorMode::kSymmetric)})};
  }
  static std::array<Attribute, 2> Encode(const IntList& paddings, MirrorMode mode) {
    return {paddings, NameOf(mode)};
  }
  explicit MirrorPadAttributes(Attributes all)
      : paddings(all[0].AsIntList()),
        mode(all[1].AsString() == NameOf(MirrorMode::kReflect) ? MirrorMode::kReflect
                                                               : MirrorMode::kSymmetric) {}
  MirrorPadAttributes(const MirrorPadAttributes&) = delete;

  // How many elements at the edge have no mirror image.
  int64_t skip() const { return mode == MirrorMode::kReflect ? 1 : 0; }

  const IntList& paddings;
  MirrorMode mode;
};

struct TileAttributes {
  static std::vector<AttributeDef> Schema() {
    return {AttributeDef("multiples", AttributeKind::kIntList,
                         "The number of copies along each axis, 0 or more.")};
  }
  explicit TileAttributes(Attributes all) : multiples(all[0].AsIntList()) {}
  TileAttributes(const TileAttributes&) = delete;

  const IntList& multiples;
};

struct RepeatAttributes {
  static std::vector<AttributeDef> Schema() {
    return {
        AttributeDef("axis", 0, "The axis whose slices are repeated.").As(AttributeRole::kAxis)};
  }
  explicit RepeatAttributes(Attributes all) : axis(all[0].AsInt()) {}

  int64_t axis;
};

struct ReverseAttributes {
  static std::vector<AttributeDef> Schema() {
    return {AttributeDef("axis", AttributeKind::kIntList, "The distinct axes to reverse.")
                .As(AttributeRole::kAxis)};
  }
  explicit ReverseAttributes(Attributes all) : axis(all[0].AsIntList()) {}
  ReverseAttributes(const ReverseAttributes&) = delete;

  const IntList& axis;
};

}  // namespace backtape::internal

#endif  // BACKTAPE_C_OPS_PLANS_SLICE_ATTRIBUTES_H_
