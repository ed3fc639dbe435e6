// Checks the indices that a CPU kernel is about to follow.

#ifndef BACKTAPE_C_KERNELS_CPU_CHECK_INDICES_H_
#define BACKTAPE_C_KERNELS_CPU_CHECK_INDICES_H_

#include <cstddef>
#include <cstdint>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "c/core/dtype_dispatch.h"
#include "c/eager/kernel_registry.h"
#include "c/kernels/device/value_errors.h"

namespace backtape::internal {

// An error for the first element of the input called `name` that is outside [0, size).
inline absl::Status CheckIndices(const KernelCall& call, size_t input, absl::string_view name,
                                 int64_t size) {
  const AbstractTensorHandle& tensor = call.input(input);
  return Dispatch(IndexTypes{}, tensor.dtype(), [&]<typename Index>() {
    const Index* indices = call.input_data<Index>(input);
    for (int64_t i = 0; i < tensor.num_elements(); ++i) {
      if (!IsIndexInRange(indices[i], size)) [[unlikely]] {
        return IndexOutOfRange(name, tensor.shape(), i, indices[i], size);
      }
    }
    return absl::OkStatus();
  });
}

}  // namespace backtape::internal

#endif  // BACKTAPE_C_KERNELS_CPU_CHECK_INDICES_H_
