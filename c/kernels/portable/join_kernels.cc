// Joining, cutting and rolling, as a move of one box per part.

#include <cstddef>
#include <cstdint>

#include "c/kernels/plans/box.h"
#include "c/kernels/portable/box_moves.h"
#include "c/kernels/portable/build.h"
#include "c/kernels/portable/families.h"
#include "c/ops/plans/join_attributes.h"
#include "c/ops/plans/shape_rules.h"

namespace backtape::internal::BACKTAPE_BUILD {
namespace {

// The boxes of the parts that make up a tensor along an axis, one after another.
class PartBoxes {
 public:
  PartBoxes(const Shape& whole, int64_t axis)
      : whole_(Box::Of(whole)), axis_(WrapAxis(axis, whole.size())) {}

  // A part that is stacked lacks the axis.
  Box Next(const Shape& part) {
    const int64_t size = part.size() == whole_.sizes.size() ? part[axis_] : 1;
    begin_ += size;
    return Box(whole_).Narrow(axis_, begin_ - size, size);
  }

 private:
  Box whole_;
  size_t axis_;
  int64_t begin_ = 0;
};

void JoinKernel(DeviceCall& call) {
  const JoinAttributes attributes(call.attributes());
  PartBoxes parts(call.output(0).shape(), attributes.axis);
  for (size_t i = 0; i < call.num_inputs(); ++i) Insert(call, parts.Next(call.input(i).shape()), i);
}

void CutKernel(DeviceCall& call) {
  const CutAttributes attributes(call.attributes());
  PartBoxes parts(call.input(0).shape(), attributes.axis);
  for (size_t i = 0; i < call.num_outputs(); ++i) {
    Extract(call, call.input_data<void>(0), parts.Next(call.output(i).shape()), i);
  }
}

// Cuts the boxes in two along each shifted axis from `axis` on, and swaps the parts.
void RollBox(DeviceCall& call, const IntList& shifts, size_t axis, const Box& from, const Box& to) {
  while (axis < shifts.size() && shifts[axis] == 0) ++axis;
  if (axis == shifts.size()) {
    return CopyBox(call, call.input(0).dtype(), call.input_data<void>(0), from,
                   call.output_data<void>(0), to);
  }
  const int64_t shift = shifts[axis];
  const int64_t rest = from.sizes[axis] - shift;
  RollBox(call, shifts, axis + 1, Box(from).Narrow(axis, rest, shift),
          Box(to).Narrow(axis, 0, shift));
  RollBox(call, shifts, axis + 1, Box(from).Narrow(axis, 0, rest),
          Box(to).Narrow(axis, shift, rest));
}

void RollKernel(DeviceCall& call) {
  if (call.input(0).num_elements() == 0) return;
  const Box whole = Box::Of(call.input(0).shape());
  RollBox(call, RollAttributes(call.attributes()).ShiftsIn(whole.sizes), 0, whole, whole);
}

}  // namespace

void AddJoinKernels(PortableKernelSet& kernels) {
  for (const char* name : {"ConcatV2", "Pack"}) kernels.Add(name, JoinKernel);
  for (const char* name : {"Split", "SplitV", "Unpack"}) kernels.Add(name, CutKernel);
  kernels.Add("Roll", RollKernel);
}

}  // namespace backtape::internal::BACKTAPE_BUILD
