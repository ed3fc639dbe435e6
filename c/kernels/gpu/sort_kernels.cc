// TopKV2 by stable sorts of all elements, which keeps a GPU busy however few the rows are.

#include <bit>
#include <cstdint>

#include "c/kernels/gpu/gpu_families.h"
#include "c/kernels/math/top_k_key.h"
#include "c/kernels/plans/strided_layout.h"
#include "c/kernels/portable/drivers.h"

namespace backtape::internal::BACKTAPE_BUILD {
namespace {

template <typename T>
struct ValueKeyBody {
  const T* input;
  uint64_t* keys;

  BACKTAPE_HOST_DEVICE void operator()(int64_t i) const { keys[i] = TopKKey(input[i]); }
};

struct RowKeyBody {
  const int64_t* by_value;
  Divisor size;
  uint64_t* keys;

  BACKTAPE_HOST_DEVICE void operator()(int64_t i) const {
    keys[i] = static_cast<uint64_t>(size.Divide(by_value[i]).quotient);
  }
};

template <typename T>
struct PickBody {
  const T* input;
  // The elements by value, and that list by row.
  const int64_t* by_value;
  const int64_t* by_row;
  int64_t size;
  Divisor k;
  T* values;
  void* indices;
  bool is_wide;

  BACKTAPE_HOST_DEVICE void operator()(int64_t i) const {
    const Divisor::Result at = k.Divide(i);
    const int64_t row_start = at.quotient * size;
    const int64_t offset = by_value[by_row[row_start + at.remainder]];
    values[i] = input[offset];
    if (is_wide) {
      static_cast<int64_t*>(indices)[i] = offset - row_start;
    } else {
      static_cast<int32_t*>(indices)[i] = static_cast<int32_t>(offset - row_start);
    }
  }
};

void TopKKernel(DeviceCall& call) {
  if (call.output(0).num_elements() == 0) return;
  const int64_t count = call.input(0).num_elements();
  const int64_t size = call.input(0).shape().back();
  auto* keys = call.Temporary<uint64_t>(count);
  auto* sorted_keys = call.Temporary<uint64_t>(count);
  auto* by_value = call.Temporary<int64_t>(count);
  auto* by_row = call.Temporary<int64_t>(count);
  const auto row_bits = static_cast<int>(std::bit_width(static_cast<uint64_t>(count / size)));
  Dispatch(RealTypes{}, call.input(0).dtype(), [&]<typename T>() {
    ForEach(call, count, ValueKeyBody<T>{call.input_data<T>(0), keys});
    SortKeys(call, keys, count, 8 * sizeof(T), sorted_keys, by_value);
    ForEach(call, count, RowKeyBody{by_value, Divisor(size), keys});
    SortKeys(call, keys, count, row_bits, sorted_keys, by_row);
    ForEach(call, call.output(0).num_elements(),
            PickBody<T>{call.input_data<T>(0), by_value, by_row, size,
                        Divisor(call.output(0).shape().back()), call.output_data<T>(0),
                        call.output_data<void>(1), call.output(1).dtype() == DType::kInt64});
  });
}

}  // namespace

void AddSortGpuKernels(PortableKernelSet& kernels) { kernels.Add("TopKV2", TopKKernel); }

}  // namespace backtape::internal::BACKTAPE_BUILD
