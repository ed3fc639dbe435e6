// Slicing, padding, tiling, repeating and reversing, mostly as moves of boxes.

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "c/core/host_allocator.h"
#include "c/kernels/plans/box.h"
#include "c/kernels/plans/strided_layout.h"
#include "c/kernels/portable/box_moves.h"
#include "c/kernels/portable/build.h"
#include "c/kernels/portable/drivers.h"
#include "c/kernels/portable/families.h"
#include "c/kernels/portable/runs.h"
#include "c/kernels/portable/words.h"
#include "c/ops/plans/shape_rules.h"
#include "c/ops/plans/slice_attributes.h"
#include "c/ops/plans/slice_plan.h"

namespace backtape::internal::BACKTAPE_BUILD {
namespace {

void CopyWithinOutput(DeviceCall& call, const Box& source, const Box& target) {
  void* output = call.output_data<void>(0);
  CopyBox(call, call.input(0).dtype(), output, source, output, target);
}

template <typename Decoded>
Box SliceBox(const DeviceCall& call) {
  const Shape& shape = call.input(0).shape();
  // The shape rule has accepted these attributes.
  const SliceRegion region = *ResolveSlice(shape, Decoded(call.attributes()));
  Box box = Box::Of(shape);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    box.Narrow(axis, region.begins[axis], region.sizes[axis], region.steps[axis]);
  }
  return box;
}

template <typename Decoded>
void SliceKernel(DeviceCall& call) {
  Extract(call, call.input_data<void>(0), SliceBox<Decoded>(call));
}

void SliceAddKernel(DeviceCall& call) {
  const Box target = SliceBox<StridedSliceAttributes>(call);
  call.Copy(call.input_data<void>(0), call.output(0).num_bytes(), call.output_data<void>(0));
  AddBox(call, call.input(0).dtype(), call.input_data<void>(1), Box::Of(target.sizes),
         call.output_data<void>(0), target);
}

// A padded tensor as its inside and the slabs of its border. Side 2i is before the inside along
// axis i, and side 2i + 1 after it. A slab spans the inside along earlier axes, and everything
// along later ones.
class PaddingFrame {
 public:
  PaddingFrame(const Shape& padded, const IntList& paddings)
      : padded_(padded), paddings_(paddings) {}

  size_t num_sides() const { return paddings_.size(); }

  Box Inside() const { return InsideAlongFirst(padded_.size()); }

  Box Slab(size_t side) const {
    const size_t axis = side / 2;
    const int64_t begin = side % 2 == 0 ? 0 : padded_[axis] - paddings_[side];
    return InsideAlongFirst(axis).Narrow(axis, begin, paddings_[side]);
  }

  // What the slab is the mirror image of, where `skip` elements at the edge have no image.
  Box Original(size_t side, int64_t skip) const {
    const size_t axis = side / 2;
    const int64_t width = paddings_[side];
    const int64_t last = side % 2 == 0 ? 2 * width - 1 + skip : padded_[axis] - width - 1 - skip;
    return InsideAlongFirst(axis).Narrow(axis, last, width, -1);
  }

 private:
  Box InsideAlongFirst(size_t num_axes) const {
    Box box = Box::Of(padded_);
    for (size_t axis = 0; axis < num_axes; ++axis) {
      const int64_t before = paddings_[2 * axis];
      box.Narrow(axis, before, padded_[axis] - before - paddings_[2 * axis + 1]);
    }
    return box;
  }

  const Shape& padded_;
  const IntList& paddings_;
};

void PadKernel(DeviceCall& call) {
  const PadAttributes attributes(call.attributes());
  const PaddingFrame frame(call.output(0).shape(), attributes.paddings);
  const void* value = call.num_inputs() > 1 ? call.input_data<void>(1) : nullptr;
  for (size_t side = 0; side < frame.num_sides(); ++side) {
    FillBox(call, call.input(0).dtype(), value, call.output_data<void>(0), frame.Slab(side));
  }
  Insert(call, frame.Inside());
}

void MirrorPadKernel(DeviceCall& call) {
  const MirrorPadAttributes attributes(call.attributes());
  const PaddingFrame frame(call.output(0).shape(), attributes.paddings);
  Insert(call, frame.Inside());
  for (size_t side = frame.num_sides(); side-- > 0;) {
    CopyWithinOutput(call, frame.Original(side, attributes.skip()), frame.Slab(side));
  }
}

// MirrorPad's steps backwards.
void MirrorPadGradKernel(DeviceCall& call) {
  const MirrorPadAttributes attributes(call.attributes());
  const AbstractTensorHandle& input = call.input(0);
  if (input.num_elements() == 0) return;
  const PaddingFrame frame(input.shape(), attributes.paddings);
  void* sums = call.Temporary<std::byte>(static_cast<int64_t>(input.num_bytes()));
  call.Copy(call.input_data<void>(0), input.num_bytes(), sums);
  for (size_t side = 0; side < frame.num_sides(); ++side) {
    AddBox(call, input.dtype(), sums, frame.Slab(side), sums,
           frame.Original(side, attributes.skip()));
  }
  Extract(call, sums, frame.Inside());
}

// Puts the input in the output's corner, and repeats what is there along each axis from the last.
void TileKernel(DeviceCall& call) {
  const TileAttributes attributes(call.attributes());
  if (call.output(0).num_elements() == 0) return;
  const Shape& shape = call.input(0).shape();
  const IntList& multiples = attributes.multiples;
  Box filled = Box::Of(call.output(0).shape());
  filled.sizes = shape;
  Insert(call, filled);
  for (size_t axis = shape.size(); axis-- > 0;) {
    const int64_t run = shape[axis] * filled.strides[axis];
    Box source = {.sizes = Sizes(shape, 0, axis), .strides = Sizes(filled.strides, 0, axis)};
    source.sizes.append({multiples[axis], run});
    source.strides.append({run, 1});
    Box target = source;
    CopyWithinOutput(call, source.Narrow(axis, 0, multiples[axis] - 1, /*step=*/0),
                     target.Narrow(axis, 1, multiples[axis] - 1));
  }
}

// The input is [outer, size, length] and the output [outer, copies, length]. A task is one of
// `strips` parts of a copy.
template <typename Word>
struct RepeatBody {
  const Word* input;
  Word* output;
  // For each copy, its position in the input.
  const int64_t* sources;
  int64_t size, length;
  Divisor copies, strips;

  BACKTAPE_HOST_DEVICE void operator()(int64_t task) const {
    const Divisor::Result slice = strips.Divide(task);
    const Divisor::Result copy = copies.Divide(slice.quotient);
    const int64_t first = slice.remainder * kUnitsPerTask;
    CopyRun<Word>::Move(input + (copy.quotient * size + sources[copy.remainder]) * length + first,
                        1, output + slice.quotient * length + first, 1,
                        length - first < kUnitsPerTask ? length - first : kUnitsPerTask);
  }
};

// `RepeatBody::sources`, in the device's memory.
const int64_t* UploadSources(DeviceCall& call, int64_t copies) {
  const AbstractTensorHandle& repeats = call.input(1);
  PooledVector<int64_t> sources;
  sources.reserve(copies);
  Dispatch(IndexTypes{}, repeats.dtype(), [&]<typename Index>() {
    const Scratch<Index> counts(repeats.num_elements());
    if (!call.Download(call.input_data<void>(1), repeats.num_bytes(), counts.data())) return;
    for (int64_t i = 0; i < repeats.num_elements(); ++i) {
      for (Index left = counts.data()[i]; left > 0; --left) sources.push_back(i);
    }
  });
  return call.Upload(sources.data(), copies);
}

void RepeatKernel(DeviceCall& call) {
  if (call.output(0).num_elements() == 0) return;
  const Shape& shape = call.input(0).shape();
  const size_t axis = WrapAxis(RepeatAttributes(call.attributes()).axis, shape.size());
  const int64_t outer = NumElements(Sizes(shape, 0, axis));
  const int64_t inner = NumElements(Sizes(shape, axis + 1));
  const int64_t copies = call.output(0).shape()[axis];
  const void* input = call.input_data<void>(0);
  if (call.input(1).num_elements() == 1) {
    return Extract(
        call, input,
        {.sizes = {outer * shape[axis], copies / shape[axis], inner}, .strides = {inner, 0, 1}});
  }
  const int64_t* sources = UploadSources(call, copies);
  const size_t bytes = inner * DTypeSize(call.input(0).dtype());
  DispatchWord(WidestWord(bytes, input, call.output_data<void>(0)), [&]<typename Word>() {
    const auto length = static_cast<int64_t>(bytes / sizeof(Word));
    const Divisor strips(CeilDivide(length, kUnitsPerTask));
    ForEach(call, outer * copies * strips.value(),
            RepeatBody<Word>{call.input_data<Word>(0), call.output_data<Word>(0), sources,
                             shape[axis], length, Divisor(copies), strips},
            std::min(length, kUnitsPerTask));
  });
}

void ReverseKernel(DeviceCall& call) {
  const ReverseAttributes attributes(call.attributes());
  const Shape& shape = call.input(0).shape();
  Box source = Box::Of(shape);
  for (int64_t listed : attributes.axis) {
    const size_t axis = WrapAxis(listed, shape.size());
    source.Narrow(axis, shape[axis] - 1, shape[axis], -1);
  }
  Extract(call, call.input_data<void>(0), source);
}

}  // namespace

void AddSliceKernels(PortableKernelSet& kernels) {
  kernels.Add("Slice", SliceKernel<SliceAttributes>);
  kernels.Add("StridedSlice", SliceKernel<StridedSliceAttributes>);
  kernels.Add("TensorStridedSliceAdd", SliceAddKernel, {.may_overwrite = InputBit(0)});
  for (const char* name : {"Pad", "PadV2"}) kernels.Add(name, PadKernel);
  kernels.Add("MirrorPad", MirrorPadKernel);
  kernels.Add("MirrorPadGrad", MirrorPadGradKernel);
  kernels.Add("Tile", TileKernel);
  kernels.Add("Repeat", RepeatKernel, {.host_scalars = InputBit(1)});
  kernels.Add("ReverseV2", ReverseKernel);
}

}  // namespace backtape::internal::BACKTAPE_BUILD
