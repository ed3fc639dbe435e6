// GatherNd, TakeAlongAxis and the scatters that are their adjoints. Most first turn the coordinates
// of every place into the number of a slice, and then move whole slices. Along an axis, a slice is
// one element.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "c/kernels/plans/merged_layout.h"
#include "c/kernels/plans/strided_layout.h"
#include "c/kernels/portable/box_moves.h"
#include "c/kernels/portable/drivers.h"
#include "c/kernels/portable/families.h"
#include "c/kernels/portable/indices.h"
#include "c/kernels/portable/runs.h"
#include "c/kernels/portable/scattered_sums.h"
#include "c/kernels/portable/words.h"
#include "c/ops/plans/gather_attributes.h"
#include "c/ops/plans/shape_rules.h"

#ifndef BACKTAPE_GPU_BUILD
#include "c/kernels/portable/row_adder.h"
#endif

namespace backtape::internal::BACKTAPE_BUILD {
namespace {

struct SliceNumberBody {
  IndexInput indices;
  ValueCheck check;
  int depth;
  uint64_t no_key;
  uint64_t* keys;
  int64_t sizes[kMaxRank];

  BACKTAPE_HOST_DEVICE void operator()(int64_t place) const {
    int64_t key = 0;
    for (int axis = 0; axis < depth; ++axis) {
      const int64_t index = indices[place * depth + axis];
      if (!IsIndexInRange(index, sizes[axis])) {
        ValueCheck along_axis = check;
        along_axis.input.size = sizes[axis];
        along_axis.Report(place * depth + axis, index);
        keys[place] = no_key;
        return;
      }
      key = key * sizes[axis] + index;
    }
    keys[place] = static_cast<uint64_t>(key);
  }
};

// For each place, the slice of the indexed tensor that it stands for. `positions` is null until
// they are sorted.
struct Places : IndexGroups {
  // Elements per slice.
  int64_t slice_size;
};

Places FindPlaces(DeviceCall& call, size_t indices, const Shape& indexed) {
  const Shape& shape = call.input(indices).shape();
  const auto depth = static_cast<int>(shape.back());
  const int64_t slice_size = NumElements(Sizes(indexed, depth));
  // Places with neither coordinates nor elements may be too many to list.
  const int64_t count =
      depth == 0 && slice_size == 0 ? 0 : NumElements(Sizes(shape, 0, shape.size() - 1));
  if (count == 0) return {};
  SliceNumberBody body = {IndexInput(call, indices), call.CheckIndices(indices, 0), depth,
                          static_cast<uint64_t>(NumElements(Sizes(indexed, 0, depth))),
                          call.Temporary<uint64_t>(count)};
  std::ranges::copy(indexed, body.sizes);
  ForEach(call, count, body, std::max(depth, 1));
  return {{body.keys, nullptr, count, body.no_key}, slice_size};
}

// A slice of `length` units, cut into strips that are moved apart from each other.
struct Strips {
  Strips(int64_t length, int64_t widest)
      : length(length), width(std::min(length, widest)), count(CeilDivide(length, width)) {}

  BACKTAPE_HOST_DEVICE int64_t Start(int64_t slice, int64_t strip) const {
    return slice * length + strip * width;
  }
  BACKTAPE_HOST_DEVICE int64_t Width(int64_t strip) const {
    return length - strip * width < width ? length - strip * width : width;
  }

  int64_t length, width;
  Divisor count;
};

template <typename Word>
struct GatherSlicesBody {
  const Word* params;
  Word* output;
  IndexGroups places;
  Strips strips;

  BACKTAPE_HOST_DEVICE void operator()(int64_t task) const {
    const auto [place, strip] = strips.count.Divide(task);
    const uint64_t key = places.keys[place];
    const Word zero{};
    const bool is_bad = key == places.no_key;
    CopyRun<Word>::Move(is_bad ? &zero : params + strips.Start(static_cast<int64_t>(key), strip),
                        is_bad ? 0 : 1, output + strips.Start(place, strip), 1,
                        strips.Width(strip));
  }
};

// Calls `body<Word>(length)` with the widest word in which slices can be copied, and their length.
template <typename Body>
void DispatchSliceWord(DeviceCall& call, const Places& places, const void* from, const Body& body) {
  const size_t bytes = places.slice_size * DTypeSize(call.output(0).dtype());
  DispatchWord(WidestWord(bytes, from, call.output_data<void>(0)), [&]<typename Word>() {
    body.template operator()<Word>(static_cast<int64_t>(bytes / sizeof(Word)));
  });
}

void GatherNdKernel(DeviceCall& call) {
  const Places places = FindPlaces(call, 1, call.input(0).shape());
  if (call.output(0).num_elements() == 0) return;
  DispatchSliceWord(call, places, call.input_data<void>(0), [&]<typename Word>(int64_t length) {
    const Strips strips(length, kUnitsPerTask);
    ForEach(
        call, places.count * strips.count.value(),
        GatherSlicesBody<Word>{call.input_data<Word>(0), call.output_data<Word>(0), places, strips},
        strips.width);
  });
}

// Threads of the CPU stay many cache lines apart.
constexpr int64_t kHostStripBytes = 2048;

// One thread makes all updates of an element, in the order of the places. If those are sorted, it
// takes a strip of the last one with a key; otherwise a strip of them all.
template <typename Word>
struct UpdateSlicesBody {
  const Word* updates;
  Word* output;
  IndexGroups places;
  Strips strips;

  BACKTAPE_HOST_DEVICE void operator()(int64_t task) const {
    const auto [entry, strip] = strips.count.Divide(task);
    if (places.positions == nullptr) {
      for (int64_t i = 0; i < places.count; ++i) Copy(i, places.keys[i], strip);
    } else if (const uint64_t key = places.keys[entry];
               key != places.no_key && !places.Holds(entry + 1, key)) {
      Copy(places.positions[entry], key, strip);
    }
  }

  BACKTAPE_HOST_DEVICE void Copy(int64_t place, uint64_t key, int64_t strip) const {
    CopyRun<Word>::Move(updates + strips.Start(place, strip), 1,
                        output + strips.Start(static_cast<int64_t>(key), strip), 1,
                        strips.Width(strip));
  }
};

// Here and in `AddSlices`, on the CPU a bad index has ended the call by now.
template <typename Word>
void UpdateSlices(DeviceCall& call, IndexGroups places, const Word* updates, int64_t length) {
  if (kIsGpuBuild) places = GroupKeys(call, places.keys, places.count, places.no_key);
  const Strips strips(length, kIsGpuBuild ? 1 : kHostStripBytes / sizeof(Word));
  ForEach(call, (kIsGpuBuild ? places.count : 1) * strips.count.value(),
          UpdateSlicesBody<Word>{updates, call.output_data<Word>(0), places, strips},
          kIsGpuBuild ? 1 : places.count * strips.width);
}

// The updates, for `KeySums`. The lanes are the elements of a slice.
template <typename T>
struct SliceUpdates {
  const T* updates;
  int64_t length;

  BACKTAPE_HOST_DEVICE T operator()(int64_t place, int64_t lane) const {
    return updates[place * length + lane];
  }
};

// Runs over [sorted places, elements of a slice]. The first place of each key writes its sum.
template <typename T>
struct AddSortedSlicesBody {
  KeySums<T, SliceUpdates<T>> sums;
  IndexGroups sorted;
  Divisor length;
  T* output;

  BACKTAPE_HOST_DEVICE void operator()(int64_t i) const {
    const auto [entry, lane] = length.Divide(i);
    if (!sorted.Starts(entry)) return;
    const uint64_t key = sorted.keys[entry];
    T& sum = output[static_cast<int64_t>(key) * length.value() + lane];
    sum = sums.Total(sum, key, entry, lane);
  }
};

#ifndef BACKTAPE_GPU_BUILD
// The CPU does not sort. A task adds one strip of all the updates.
template <typename T>
struct AddStripBody {
  const T* updates;
  T* output;
  IndexGroups places;
  Strips strips;

  void operator()(int64_t strip) const {
    RowAdder<T, uint64_t> adder(
        {static_cast<int64_t>(places.no_key), places.count, strips.length, strips.Width(strip)});
    adder.SetIndices(places.keys);
    adder.Add(updates + strips.Start(0, strip), output + strips.Start(0, strip),
              PlainRowLoops<T>{});
  }
};
#endif

template <typename T>
void AddSlices(DeviceCall& call, const IndexGroups& places, const T* updates, int64_t length) {
  T* output = call.output_data<T>(0);
#ifndef BACKTAPE_GPU_BUILD
  const Strips strips(length, kHostStripBytes / sizeof(T));
  ForEach(call, strips.count.value(), AddStripBody<T>{updates, output, places, strips},
          places.count * strips.width);
#else
  const IndexGroups sorted = GroupKeys(call, places.keys, places.count, places.no_key);
  const auto sums = KeySums<T, SliceUpdates<T>>::Prepare(call, sorted, length, {updates, length});
  ForEach(call, sorted.count * length,
          AddSortedSlicesBody<T>{sums, sorted, Divisor(length), output});
#endif
}

// In both, `updates` has a slice for each place.
void AddToOutput(DeviceCall& call, const Places& places, const void* updates) {
  const DType dtype = call.output(0).dtype();
  Dispatch(RealTypes{}, PartDType(dtype), [&]<typename T>() {
    AddSlices(call, places, static_cast<const T*>(updates),
              places.slice_size * PartsPerElement(dtype));
  });
}

void WriteToOutput(DeviceCall& call, const Places& places, const void* updates) {
  DispatchSliceWord(call, places, updates, [&]<typename Word>(int64_t length) {
    UpdateSlices(call, places, static_cast<const Word*>(updates), length);
  });
}

using Scatter = void (*)(DeviceCall& call, const Places& places, const void* updates);

// The output starts as the first of three inputs, or else as zeros. The updates are the last input.
template <Scatter kScatter>
void ScatterNdKernel(DeviceCall& call) {
  const AbstractTensorHandle& output = call.output(0);
  const Places places = FindPlaces(call, call.num_inputs() - 2, output.shape());
  if (call.num_inputs() == 3) {
    call.Copy(call.input_data<void>(0), output.num_bytes(), call.output_data<void>(0));
  } else {
    FillBox(call, output.dtype(), nullptr, call.output_data<void>(0), Box::Of(output.shape()));
  }
  if (places.slice_size != 0) kScatter(call, places, call.input_data<void>(call.num_inputs() - 1));
}

// Calls `visit(place, offset)` with the offset in the indexed tensor, or -1 for a bad index. A task
// is a strip of the layout's innermost axis.
template <typename Visit>
struct AlongAxisBody {
  IndexInput indices;
  ValueCheck check;
  int64_t axis_stride;
  // Where a place's line starts in the indexed tensor, and where its index is.
  StridedLayout<2> layout;
  Strips strips;
  Visit visit;

  BACKTAPE_HOST_DEVICE void operator()(int64_t task) const {
    const auto [row, strip] = strips.count.Divide(task);
    const int64_t first = strips.Start(row, strip);
    const int64_t end = first + strips.Width(strip);
    const int64_t size = check.input.size;
    int64_t at[2];
    layout.Locate(first, at);
    for (int64_t place = first; place < end; ++place) {
      const int64_t given = indices[at[1]];
      const int64_t index = given < 0 ? given + size : given;
      const bool is_good = IsIndexInRange(index, size);
      if (!is_good) check.Report(at[1], given);
      visit(place, is_good ? at[0] + index * axis_stride : -1);
      at[0] += layout.axes[0].strides[0];
      at[1] += layout.axes[0].strides[1];
    }
  }
};

// `places` is not empty.
template <typename Visit>
void VisitAlongAxis(DeviceCall& call, const Shape& places, const Visit& visit) {
  const Shape& indexed = call.input(0).shape();
  const size_t axis = WrapAxis(AlongAxisAttributes(call.attributes()).axis, places.size());
  IntList strides[] = {StretchedStrides(indexed, places.size()),
                       StretchedStrides(call.input(1).shape(), places.size())};
  const int64_t axis_stride = std::exchange(strides[0][axis], 0);
  const StridedLayout<2> layout = MergedLayout(places, strides);
  const Strips strips(layout.axes[0].size.value(), kUnitsPerTask);
  ForEach(call, NumElements(places) / strips.length * strips.count.value(),
          AlongAxisBody<Visit>{IndexInput(call, 1), call.CheckIndices(1, indexed[axis]),
                               axis_stride, layout, strips, visit},
          strips.width);
}

template <typename Element>
struct TakeElement {
  const Element* tensor;
  Element* output;

  BACKTAPE_HOST_DEVICE void operator()(int64_t place, int64_t offset) const {
    output[place] = offset < 0 ? Element{} : tensor[offset];
  }
};

void TakeAlongAxisKernel(DeviceCall& call) {
  if (call.output(0).num_elements() == 0) return;
  DispatchBySize(call.input(0).dtype(), [&]<typename Element>() {
    VisitAlongAxis(call, call.output(0).shape(),
                   TakeElement<Element>{call.input_data<Element>(0), call.output_data<Element>(0)});
  });
}

struct NoteKey {
  uint64_t* keys;
  uint64_t no_key;

  BACKTAPE_HOST_DEVICE void operator()(int64_t place, int64_t offset) const {
    keys[place] = offset < 0 ? no_key : static_cast<uint64_t>(offset);
  }
};

// The last input, with an element for each of `places`.
const void* ValuePerPlace(DeviceCall& call, const Shape& places) {
  const AbstractTensorHandle& values = call.input(2);
  if (values.num_elements() == NumElements(places)) return call.input_data<void>(2);
  const auto size = static_cast<int64_t>(DTypeSize(values.dtype()));
  void* copy = call.Temporary<std::byte>(NumElements(places) * size);
  CopyBox(call, values.dtype(), call.input_data<void>(2),
          {.sizes = places, .strides = StretchedStrides(values.shape(), places.size())}, copy,
          Box::Of(places));
  return copy;
}

template <Scatter kScatter>
void ScatterAlongAxisKernel(DeviceCall& call) {
  const AbstractTensorHandle& output = call.output(0);
  call.Copy(call.input_data<void>(0), output.num_bytes(), call.output_data<void>(0));
  // The shape rule has accepted these shapes.
  const Shape shape =
      *AlongAxisAttributes(call.attributes()).PlacesIn(output.shape(), call.input(1).shape());
  const int64_t count = NumElements(shape);
  if (count == 0) return;
  const NoteKey note = {call.Temporary<uint64_t>(count),
                        static_cast<uint64_t>(output.num_elements())};
  VisitAlongAxis(call, shape, note);
  kScatter(call, {{note.keys, nullptr, count, note.no_key}, /*slice_size=*/1},
           ValuePerPlace(call, shape));
}

}  // namespace

void AddGatherKernels(PortableKernelSet& kernels) {
  constexpr PortableOptions kIntoFirst = {.may_overwrite = InputBit(0)};
  kernels.Add("GatherNd", GatherNdKernel);
  kernels.Add("ScatterNd", ScatterNdKernel<AddToOutput>);
  kernels.Add("TensorScatterAdd", ScatterNdKernel<AddToOutput>, kIntoFirst);
  kernels.Add("TensorScatterUpdate", ScatterNdKernel<WriteToOutput>, kIntoFirst);
  kernels.Add("TakeAlongAxis", TakeAlongAxisKernel);
  kernels.Add("AddAlongAxis", ScatterAlongAxisKernel<AddToOutput>, kIntoFirst);
  kernels.Add("PutAlongAxis", ScatterAlongAxisKernel<WriteToOutput>, kIntoFirst);
}

}  // namespace backtape::internal::BACKTAPE_BUILD
