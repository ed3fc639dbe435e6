// GatherNd and the scatters that are its adjoints. Each first turns the coordinates of every place
// into the number of a slice, and then moves whole slices.

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "c/kernels/plans/strided_layout.h"
#include "c/kernels/portable/box_moves.h"
#include "c/kernels/portable/drivers.h"
#include "c/kernels/portable/families.h"
#include "c/kernels/portable/indices.h"
#include "c/kernels/portable/runs.h"
#include "c/kernels/portable/scattered_sums.h"
#include "c/kernels/portable/words.h"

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
void UpdateSlices(DeviceCall& call, IndexGroups places, int64_t length) {
  if (kIsGpuBuild) places = GroupKeys(call, places.keys, places.count, places.no_key);
  const Strips strips(length, kIsGpuBuild ? 1 : kHostStripBytes / sizeof(Word));
  ForEach(
      call, (kIsGpuBuild ? places.count : 1) * strips.count.value(),
      UpdateSlicesBody<Word>{call.input_data<Word>(2), call.output_data<Word>(0), places, strips},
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

// The updates are the last input.
template <typename T>
void AddSlices(DeviceCall& call, const IndexGroups& places, int64_t length) {
  const T* updates = call.input_data<T>(call.num_inputs() - 1);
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

// Starts the output as the first of three inputs, or else as zeros.
Places StartScatter(DeviceCall& call) {
  const AbstractTensorHandle& output = call.output(0);
  const Places places = FindPlaces(call, call.num_inputs() - 2, output.shape());
  if (call.num_inputs() == 3) {
    call.Copy(call.input_data<void>(0), output.num_bytes(), call.output_data<void>(0));
  } else {
    FillBox(call, output.dtype(), nullptr, call.output_data<void>(0), Box::Of(output.shape()));
  }
  return places;
}

void ScatterAddKernel(DeviceCall& call) {
  const Places places = StartScatter(call);
  if (places.slice_size == 0) return;
  const DType dtype = call.output(0).dtype();
  Dispatch(RealTypes{}, PartDType(dtype), [&]<typename T>() {
    AddSlices<T>(call, places, places.slice_size * (IsComplex(dtype) ? 2 : 1));
  });
}

void ScatterUpdateKernel(DeviceCall& call) {
  const Places places = StartScatter(call);
  if (places.slice_size == 0) return;
  DispatchSliceWord(call, places, call.input_data<void>(2), [&]<typename Word>(int64_t length) {
    UpdateSlices<Word>(call, places, length);
  });
}

}  // namespace

void AddGatherKernels(PortableKernelSet& kernels) {
  kernels.Add("GatherNd", GatherNdKernel);
  kernels.Add("ScatterNd", ScatterAddKernel);
  kernels.Add("TensorScatterAdd", ScatterAddKernel, {.may_overwrite = InputBit(0)});
  kernels.Add("TensorScatterUpdate", ScatterUpdateKernel, {.may_overwrite = InputBit(0)});
}

}  // namespace backtape::internal::BACKTAPE_BUILD
