#include "c/kernels/device/error_flag.h"

#include <atomic>
#include <cstdint>

#include "absl/types/span.h"

namespace backtape::internal {

absl::Status DescribeError(const ErrorFlag& flag) {
  const CheckedInput& input = flag.input;
  const Shape shape(absl::MakeConstSpan(input.shape, input.rank));
  if (input.complaint != nullptr) {
    return BadValue(input.argument->name, shape, flag.offset, flag.value, input.complaint);
  }
  return IndexOutOfRange(input.argument->name, shape, flag.offset, flag.value, input.size);
}

void RaiseOnHost(ErrorFlag& flag, const CheckedInput& input, int64_t offset, int64_t value) {
  // The flag is its own lock, so that a fork cannot leave one held.
  constexpr int kBusy = -1;
  const std::atomic_ref<int> state(flag.raised);
  int before = kBusy;
  while (before == kBusy) before = state.exchange(kBusy, std::memory_order_acquire);
  if (before == 0 || (flag.input.argument == input.argument && offset < flag.offset)) {
    flag.offset = offset;
    flag.value = value;
    flag.input = input;
  }
  state.store(1, std::memory_order_release);
}

}  // namespace backtape::internal
