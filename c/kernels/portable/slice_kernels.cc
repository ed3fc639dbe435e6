// The ops that move windows: slicing, joining, cutting, padding, tiling, reversing and diagonals.

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "c/kernels/plans/box.h"
#include "c/kernels/portable/box_moves.h"
#include "c/kernels/portable/families.h"
#include "c/ops/plans/shape_rules.h"
#include "c/ops/plans/slice_plan.h"

namespace backtape::internal::BACKTAPE_BUILD {
namespace {

// Makes an output of a window onto the array `from`.
void Extract(DeviceCall& call, const void* from, const Window& source, size_t output = 0) {
  CopyWindow(call, call.input(0).dtype(), from, source, call.output_data<void>(output),
             Window::Of(source.sizes));
}

// Copies an input to a window onto the output.
void Insert(DeviceCall& call, const Window& target, size_t input = 0) {
  CopyWindow(call, call.input(0).dtype(), call.input_data<void>(input), Window::Of(target.sizes),
             call.output_data<void>(0), target);
}

void CopyWithinOutput(DeviceCall& call, const Window& source, const Window& target) {
  void* output = call.output_data<void>(0);
  CopyWindow(call, call.input(0).dtype(), output, source, output, target);
}

template <auto kResolve>
Window SliceWindow(const DeviceCall& call) {
  const Shape& shape = call.input(0).shape();
  // The shape rule has accepted these attributes.
  const SliceRegion region = *kResolve(shape, &call.attribute(0));
  Window window = Window::Of(shape);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    window.Narrow(axis, region.begins[axis], region.sizes[axis], region.steps[axis]);
  }
  return window;
}

template <auto kResolve>
void SliceKernel(DeviceCall& call) {
  Extract(call, call.input_data<void>(0), SliceWindow<kResolve>(call));
}

void SliceAddKernel(DeviceCall& call) {
  const Window target = SliceWindow<ResolveStridedSlice>(call);
  call.Copy(call.input_data<void>(0), call.output(0).num_bytes(), call.output_data<void>(0));
  AddWindow(call, call.input(0).dtype(), call.input_data<void>(1), Window::Of(target.sizes),
            call.output_data<void>(0), target);
}

// The windows of the parts that make up a tensor along an axis, one after another.
class PartWindows {
 public:
  PartWindows(const DeviceCall& call, const Shape& whole)
      : whole_(Window::Of(whole)), axis_(WrapAxis(call.attribute(0).AsInt(), whole.size())) {}

  // A part that is stacked lacks the axis.
  Window Next(const Shape& part) {
    const int64_t size = part.size() == whole_.sizes.size() ? part[axis_] : 1;
    begin_ += size;
    return Window(whole_).Narrow(axis_, begin_ - size, size);
  }

 private:
  Window whole_;
  size_t axis_;
  int64_t begin_ = 0;
};

void JoinKernel(DeviceCall& call) {
  PartWindows parts(call, call.output(0).shape());
  for (size_t i = 0; i < call.num_inputs(); ++i) Insert(call, parts.Next(call.input(i).shape()), i);
}

void CutKernel(DeviceCall& call) {
  PartWindows parts(call, call.input(0).shape());
  for (size_t i = 0; i < call.num_outputs(); ++i) {
    Extract(call, call.input_data<void>(0), parts.Next(call.output(i).shape()), i);
  }
}

// A padded tensor as its inside and the slabs of its border. Side 2i is before the inside along
// axis i, and side 2i + 1 after it. A slab spans the inside along earlier axes, and everything
// along later ones.
class PaddingFrame {
 public:
  PaddingFrame(const DeviceCall& call, const Shape& padded)
      : padded_(padded), paddings_(call.attribute(0).AsIntList()) {}

  size_t num_sides() const { return paddings_.size(); }

  Window Inside() const { return InsideAlongFirst(padded_.size()); }

  Window Slab(size_t side) const {
    const size_t axis = side / 2;
    const int64_t begin = side % 2 == 0 ? 0 : padded_[axis] - paddings_[side];
    return InsideAlongFirst(axis).Narrow(axis, begin, paddings_[side]);
  }

  // What the slab is the mirror image of, where `skip` elements at the edge have no image.
  Window Original(size_t side, int64_t skip) const {
    const size_t axis = side / 2;
    const int64_t width = paddings_[side];
    const int64_t last = side % 2 == 0 ? 2 * width - 1 + skip : padded_[axis] - width - 1 - skip;
    return InsideAlongFirst(axis).Narrow(axis, last, width, -1);
  }

 private:
  Window InsideAlongFirst(size_t num_axes) const {
    Window window = Window::Of(padded_);
    for (size_t axis = 0; axis < num_axes; ++axis) {
      const int64_t before = paddings_[2 * axis];
      window.Narrow(axis, before, padded_[axis] - before - paddings_[2 * axis + 1]);
    }
    return window;
  }

  const Shape& padded_;
  const IntList& paddings_;
};

void PadKernel(DeviceCall& call) {
  const PaddingFrame frame(call, call.output(0).shape());
  const void* value = call.num_inputs() > 1 ? call.input_data<void>(1) : nullptr;
  for (size_t side = 0; side < frame.num_sides(); ++side) {
    FillWindow(call, call.input(0).dtype(), value, call.output_data<void>(0), frame.Slab(side));
  }
  Insert(call, frame.Inside());
}

int64_t MirrorSkip(const DeviceCall& call) {
  return call.attribute(1).AsString() == "REFLECT" ? 1 : 0;
}

void MirrorPadKernel(DeviceCall& call) {
  const PaddingFrame frame(call, call.output(0).shape());
  Insert(call, frame.Inside());
  for (size_t side = frame.num_sides(); side-- > 0;) {
    CopyWithinOutput(call, frame.Original(side, MirrorSkip(call)), frame.Slab(side));
  }
}

// MirrorPad's steps backwards.
void MirrorPadGradKernel(DeviceCall& call) {
  const AbstractTensorHandle& input = call.input(0);
  if (input.num_elements() == 0) return;
  const PaddingFrame frame(call, input.shape());
  void* sums = call.Temporary<std::byte>(static_cast<int64_t>(input.num_bytes()));
  call.Copy(call.input_data<void>(0), input.num_bytes(), sums);
  for (size_t side = 0; side < frame.num_sides(); ++side) {
    AddWindow(call, input.dtype(), sums, frame.Slab(side), sums,
              frame.Original(side, MirrorSkip(call)));
  }
  Extract(call, sums, frame.Inside());
}

// Puts the input in the output's corner, and repeats what is there along each axis from the last.
void TileKernel(DeviceCall& call) {
  if (call.output(0).num_elements() == 0) return;
  const Shape& shape = call.input(0).shape();
  const IntList& multiples = call.attribute(0).AsIntList();
  Window filled = Window::Of(call.output(0).shape());
  filled.sizes = shape;
  Insert(call, filled);
  for (size_t axis = shape.size(); axis-- > 0;) {
    const int64_t run = shape[axis] * filled.strides[axis];
    Window source = {.sizes = Sizes(shape, 0, axis), .strides = Sizes(filled.strides, 0, axis)};
    source.sizes.append({multiples[axis], run});
    source.strides.append({run, 1});
    Window target = source;
    CopyWithinOutput(call, source.Narrow(axis, 0, multiples[axis] - 1, /*step=*/0),
                     target.Narrow(axis, 1, multiples[axis] - 1));
  }
}

void ReverseKernel(DeviceCall& call) {
  const Shape& shape = call.input(0).shape();
  Window source = Window::Of(shape);
  for (int64_t listed : call.attribute(0).AsIntList()) {
    const size_t axis = WrapAxis(listed, shape.size());
    source.Narrow(axis, shape[axis] - 1, shape[axis], -1);
  }
  Extract(call, call.input_data<void>(0), source);
}

Window Diagonals(const Shape& matrices) {
  Window window = Window::Of(matrices);
  const size_t rows = matrices.size() - 2;
  window.sizes[rows] = std::min(matrices[rows], matrices.back());
  window.strides[rows] += 1;
  window.sizes.pop_back();
  window.strides.pop_back();
  return window;
}

void MatrixDiagKernel(DeviceCall& call) {
  const Shape& shape = call.output(0).shape();
  FillWindow(call, call.input(0).dtype(), nullptr, call.output_data<void>(0), Window::Of(shape));
  Insert(call, Diagonals(shape));
}

void MatrixDiagPartKernel(DeviceCall& call) {
  Extract(call, call.input_data<void>(0), Diagonals(call.input(0).shape()));
}

}  // namespace

void AddWindowKernels(PortableKernelSet& kernels) {
  kernels.Add("Slice", SliceKernel<ResolveSlice>);
  kernels.Add("StridedSlice", SliceKernel<ResolveStridedSlice>);
  kernels.Add("TensorStridedSliceAdd", SliceAddKernel, {.may_overwrite = InputBit(0)});
  for (const char* name : {"ConcatV2", "Pack"}) kernels.Add(name, JoinKernel);
  for (const char* name : {"Split", "SplitV", "Unpack"}) kernels.Add(name, CutKernel);
  for (const char* name : {"Pad", "PadV2"}) kernels.Add(name, PadKernel);
  kernels.Add("MirrorPad", MirrorPadKernel);
  kernels.Add("MirrorPadGrad", MirrorPadGradKernel);
  kernels.Add("Tile", TileKernel);
  kernels.Add("ReverseV2", ReverseKernel);
  kernels.Add("MatrixDiag", MatrixDiagKernel);
  kernels.Add("MatrixDiagPart", MatrixDiagPartKernel);
}

}  // namespace backtape::internal::BACKTAPE_BUILD
