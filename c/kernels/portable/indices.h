// Inputs that hold indices: reading, checking and grouping them.

#ifndef BACKTAPE_C_KERNELS_PORTABLE_INDICES_H_
#define BACKTAPE_C_KERNELS_PORTABLE_INDICES_H_

#include <cstddef>
#include <cstdint>

#include "c/kernels/portable/drivers.h"

namespace backtape::internal::BACKTAPE_BUILD {

// An int32 or int64 input. The choice is made at run time, which halves the instantiations.
struct IndexInput {
  IndexInput(const DeviceCall& call, size_t input)
      : data(call.input_data<void>(input)), is_wide(call.input(input).dtype() == DType::kInt64) {}

  BACKTAPE_HOST_DEVICE int64_t operator[](int64_t i) const {
    return is_wide ? static_cast<const int64_t*>(data)[i] : static_cast<const int32_t*>(data)[i];
  }

  const void* data;
  bool is_wide;
};

// Reports any element of the input that is outside [0, size), for when no other body reads them.
void CheckAllIndices(DeviceCall& call, size_t input, int64_t size);

// Positions of an input, sorted by key and then by position. With these all that goes to one place
// can be taken in a fixed order, which makes a scatter repeatable without atomics.
struct IndexGroups {
  const uint64_t* keys;
  const int64_t* positions;
  int64_t count;
  // The key of the indices that are out of range.
  uint64_t no_key;

  // Whether sorted entry `i` is the first of a key.
  BACKTAPE_HOST_DEVICE bool Starts(int64_t i) const {
    return keys[i] != no_key && (i == 0 || keys[i - 1] != keys[i]);
  }
  BACKTAPE_HOST_DEVICE bool Holds(int64_t i, uint64_t key) const {
    return i < count && keys[i] == key;
  }
};

// Of `count` keys in the device's memory, none of which is above `no_key`.
IndexGroups GroupKeys(DeviceCall& call, const uint64_t* keys, int64_t count, uint64_t no_key);

// Checks the input, whose every run of `per_batch` indices is a batch entry. The key of an index is
// `batch * size + index`.
IndexGroups GroupIndices(DeviceCall& call, size_t input, int64_t size, int64_t per_batch);

}  // namespace backtape::internal::BACKTAPE_BUILD

#endif  // BACKTAPE_C_KERNELS_PORTABLE_INDICES_H_
