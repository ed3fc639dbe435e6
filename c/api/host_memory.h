// Host memory that the library shares with the user.

#ifndef BACKTAPE_C_API_HOST_MEMORY_H_
#define BACKTAPE_C_API_HOST_MEMORY_H_

#include <cstddef>

#include "absl/status/statusor.h"
#include "c/api/user_data.h"
#include "c/core/ref_counted.h"
#include "c/eager/abstract_tensor_handle.h"
#include "c/eager/dense_tensor.h"
#include "c/eager/op_def.h"

namespace backtape::internal {

// Whether `data` fits `spec`, and kernels can read it where it is.
bool CanBorrow(const TensorSpec& spec, const void* data, size_t num_bytes);

// A tensor on `data`, which `owner` keeps alive, or on a copy if kernels could not read it there.
absl::StatusOr<RefPtr<DenseTensor>> BorrowOrCopy(const TensorSpec& spec, const void* data,
                                                 size_t num_bytes, UserData owner);

// The memory of a tensor, for reading. The library never writes it again.
absl::StatusOr<RefPtr<Buffer>> ShowBuffer(const AbstractTensorHandle& tensor);

// Likewise, for a host tensor.
absl::StatusOr<void*> ShowData(const AbstractTensorHandle& tensor);

// Turns each byte but zero into one, which is the only true that C++ may read.
void NormalizeBools(void* data, size_t count);

}  // namespace backtape::internal

#endif  // BACKTAPE_C_API_HOST_MEMORY_H_
