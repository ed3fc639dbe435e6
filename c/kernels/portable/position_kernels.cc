// The ops that go from positions to elements, and Where, which goes the other way.

#include <cfloat>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "c/kernels/math/math.h"
#include "c/kernels/plans/merged_layout.h"
#include "c/kernels/plans/strided_layout.h"
#include "c/kernels/portable/box_moves.h"
#include "c/kernels/portable/build.h"
#include "c/kernels/portable/drivers.h"
#include "c/kernels/portable/families.h"
#include "c/kernels/portable/indices.h"
#include "c/ops/plans/position_attributes.h"
#include "c/ops/plans/shape_rules.h"

namespace backtape::internal::BACKTAPE_BUILD {
namespace {

template <typename T>
struct RangeBody {
  ScalarInput<T> start, delta;
  T* output;

  BACKTAPE_HOST_DEVICE void operator()(int64_t i) const {
    // A float cannot hold every position.
    using Wide = std::conditional_t<std::is_floating_point_v<T>, double, int64_t>;
    output[i] = static_cast<T>(
        math::Add<Wide>(start.Read(), math::Multiply<Wide>(static_cast<Wide>(i), delta.Read())));
  }
};

void RangeKernel(DeviceCall& call) {
  Dispatch(TypeList<float, double, int32_t, int64_t>{}, call.output(0).dtype(), [&]<typename T>() {
    ForEach(call, call.output(0).num_elements(),
            RangeBody<T>{call.Scalar<T>(0), call.Scalar<T>(2), call.output_data<T>(0)});
  });
}

// The value that is `i` of `last` steps along. It is measured from the nearer end, so that values
// near an end of 0 keep their digits, and ends of opposite sign give values of opposite sign.
BACKTAPE_HOST_DEVICE inline double PointBetween(double start, double stop, int64_t i,
                                                int64_t last) {
  if (i == 0) return start;
  if (i == last) return stop;
  const auto steps = static_cast<double>(last);
  const auto done = static_cast<double>(i);
  const double left = steps - done;
  const double travelled = (stop - start) * (done <= left ? done : -left);
  if (math::Abs(travelled) <= DBL_MAX) return (done <= left ? start : stop) + travelled / steps;
  // The distance has overflowed, or an end is not finite.
  return start * (left / steps) + stop * (done / steps);
}

// A complex number is two parts, which are spaced apart from each other.
template <typename T>
struct LinSpaceBody {
  const T* start;
  const T* stop;
  T* output;
  int64_t last;
  int parts;
  // The offsets of an element's two ends, and its position along the new axis.
  StridedLayout<3> layout;

  BACKTAPE_HOST_DEVICE void operator()(int64_t i) const {
    int64_t at[3];
    layout.Locate(i, at);
    for (int part = 0; part < parts; ++part) {
      output[i * parts + part] = static_cast<T>(
          PointBetween(start[at[0] * parts + part], stop[at[1] * parts + part], at[2], last));
    }
  }
};

void LinSpaceKernel(DeviceCall& call) {
  const AbstractTensorHandle& output = call.output(0);
  if (output.num_elements() == 0) return;
  const LinSpaceAttributes attributes(call.attributes());
  const size_t rank = output.rank();
  const size_t axis = WrapAxis(attributes.axis, rank);
  const auto strides_of = [&](const Shape& end, int64_t along_axis) {
    return WithNewAxis(StretchedStrides(end, rank - 1), axis, along_axis);
  };
  const IntList strides[] = {strides_of(call.input(0).shape(), 0),
                             strides_of(call.input(1).shape(), 0), strides_of({}, 1)};
  const StridedLayout<3> layout = MergedLayout(output.shape(), strides);
  Dispatch(FloatTypes{}, PartDType(output.dtype()), [&]<typename T>() {
    ForEach(call, output.num_elements(),
            LinSpaceBody<T>{call.input_data<T>(0), call.input_data<T>(1), call.output_data<T>(0),
                            attributes.num - 1, PartsPerElement(output.dtype()), layout});
  });
}

// Where's input in blocks. One pass counts each block's true elements, a second turns the counts
// into the rows at which the blocks start, and a third writes the rows.
struct MaskBlocks {
  static constexpr int64_t kSize = kIsGpuBuild ? 1024 : 16384;

  BACKTAPE_HOST_DEVICE int64_t End(int64_t block) const {
    return (block + 1) * kSize < count ? (block + 1) * kSize : count;
  }

  const uint8_t* mask;
  int64_t count;
  int64_t* rows;
};

struct CountTrueBody {
  MaskBlocks blocks;

  BACKTAPE_HOST_DEVICE void operator()(int64_t block) const {
    int64_t found = 0;
    for (int64_t i = block * MaskBlocks::kSize; i < blocks.End(block); ++i) {
      found += blocks.mask[i] != 0 ? 1 : 0;
    }
    blocks.rows[block] = found;
  }
};

struct FirstRowsBody {
  MaskBlocks blocks;

  BACKTAPE_HOST_DEVICE void operator()(int64_t /*task*/) const {
    int64_t row = 0;
    for (int64_t block = 0; block * MaskBlocks::kSize < blocks.count; ++block) {
      const int64_t found = blocks.rows[block];
      blocks.rows[block] = row;
      row += found;
    }
  }
};

struct CoordinatesBody {
  MaskBlocks blocks;
  int64_t* output;
  int rank;
  Divisor sizes[kMaxRank];

  BACKTAPE_HOST_DEVICE void operator()(int64_t block) const {
    int64_t* row = output + blocks.rows[block] * rank;
    for (int64_t i = block * MaskBlocks::kSize; i < blocks.End(block); ++i) {
      if (blocks.mask[i] == 0) continue;
      int64_t rest = i;
      for (int axis = rank - 1; axis > 0; --axis) {
        const Divisor::Result split = sizes[axis].Divide(rest);
        row[axis] = split.remainder;
        rest = split.quotient;
      }
      row[0] = rest;
      row += rank;
    }
  }
};

void WhereKernel(DeviceCall& call) {
  if (call.output(0).num_elements() == 0) return;
  const AbstractTensorHandle& condition = call.input(0);
  const int64_t num_blocks = CeilDivide(condition.num_elements(), MaskBlocks::kSize);
  const MaskBlocks blocks = {call.input_data<uint8_t>(0), condition.num_elements(),
                             call.Temporary<int64_t>(num_blocks)};
  ForEach(call, num_blocks, CountTrueBody{blocks}, MaskBlocks::kSize);
  ForEach(call, 1, FirstRowsBody{blocks});
  CoordinatesBody body = {blocks, call.output_data<int64_t>(0), condition.rank()};
  for (int axis = 0; axis < body.rank; ++axis) body.sizes[axis] = Divisor(condition.shape()[axis]);
  ForEach(call, num_blocks, body, MaskBlocks::kSize);
}

// The output is [outer, depth, inner].
template <typename Element>
struct MarkBody {
  IndexInput indices;
  const Element* on_value;
  int64_t depth;
  Divisor inner;
  Element* output;

  BACKTAPE_HOST_DEVICE void operator()(int64_t i) const {
    const int64_t index = indices[i];
    if (!IsIndexInRange(index, depth)) return;
    const Divisor::Result at = inner.Divide(i);
    output[(at.quotient * depth + index) * inner.value() + at.remainder] = *on_value;
  }
};

void OneHotKernel(DeviceCall& call) {
  const OneHotAttributes attributes(call.attributes());
  const Shape& shape = call.output(0).shape();
  const DType dtype = call.output(0).dtype();
  const size_t axis = WrapAxis(attributes.axis, shape.size());
  FillBox(call, dtype, call.input_data<void>(2), call.output_data<void>(0), Box::Of(shape));
  DispatchBySize(dtype, [&]<typename Element>() {
    ForEach(call, call.input(0).num_elements(),
            MarkBody<Element>{IndexInput(call, 0), call.input_data<Element>(1), shape[axis],
                              Divisor(NumElements(Sizes(shape, axis + 1))),
                              call.output_data<Element>(0)});
  });
}

}  // namespace

void AddPositionKernels(PortableKernelSet& kernels) {
  kernels.Add("Range", RangeKernel, {.host_scalars = kAllInputs});
  kernels.Add("LinSpace", LinSpaceKernel);
  kernels.Add("Where", WhereKernel);
  kernels.Add("OneHot", OneHotKernel);
}

}  // namespace backtape::internal::BACKTAPE_BUILD
