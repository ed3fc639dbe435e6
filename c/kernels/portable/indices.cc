#include "c/kernels/portable/indices.h"

#include <bit>
#include <cstddef>
#include <cstdint>

#include "c/kernels/plans/strided_layout.h"

namespace backtape::internal::BACKTAPE_BUILD {
namespace {

struct CheckBody {
  IndexInput indices;
  ValueCheck check;

  BACKTAPE_HOST_DEVICE void operator()(int64_t i) const { check.Accepts(i, indices[i]); }
};

struct KeyBody {
  IndexInput indices;
  ValueCheck check;
  Divisor per_batch;
  uint64_t no_key;
  uint64_t* keys;

  BACKTAPE_HOST_DEVICE void operator()(int64_t i) const {
    const int64_t index = indices[i];
    const int64_t first = per_batch.Divide(i).quotient * check.input.size;
    keys[i] = check.Accepts(i, index) ? static_cast<uint64_t>(first + index) : no_key;
  }
};

}  // namespace

void CheckAllIndices(DeviceCall& call, size_t input, int64_t size) {
  ForEach(call, call.input(input).num_elements(),
          CheckBody{IndexInput(call, input), call.CheckIndices(input, size)});
}

IndexGroups GroupKeys(DeviceCall& call, const uint64_t* keys, int64_t count, uint64_t no_key) {
  auto* sorted_keys = call.Temporary<uint64_t>(count);
  auto* positions = call.Temporary<int64_t>(count);
  SortKeys(call, keys, count, static_cast<int>(std::bit_width(no_key | 1)), sorted_keys, positions);
  return {sorted_keys, positions, count, no_key};
}

IndexGroups GroupIndices(DeviceCall& call, size_t input, int64_t size, int64_t per_batch) {
  const int64_t count = call.input(input).num_elements();
  if (count == 0) return {};
  const auto no_key = static_cast<uint64_t>(count / per_batch * size);
  auto* keys = call.Temporary<uint64_t>(count);
  ForEach(call, count,
          KeyBody{IndexInput(call, input), call.CheckIndices(input, size), Divisor(per_batch),
                  no_key, keys});
  return GroupKeys(call, keys, count, no_key);
}

}  // namespace backtape::internal::BACKTAPE_BUILD
