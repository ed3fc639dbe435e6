// The element types of files, and how tensors' elements get in and out of them.

#ifndef BACKTAPE_C_IO_ELEMENTS_H_
#define BACKTAPE_C_IO_ELEMENTS_H_

#include <cstddef>
#include <cstdint>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "c/core/dtype.h"
#include "c/core/shape.h"
#include "c/eager/dense_tensor.h"
#include "c/io/atomic_file.h"
#include "c/io/byte_source.h"
#include "c/io/checksum.h"
#include "c/tensor/tensor.h"

namespace backtape::internal {

struct Encoding {
  // Each is empty if that format lacks the type. NumPy's is without the byte order.
  absl::string_view safetensors_name, npy_name;
  size_t size;
  // What it is loaded as.
  DType dtype;
  // For the integers that are no dtype of ours.
  bool is_unsigned = false;
};

// One of an `Encoding`'s names.
using FormatName = absl::string_view Encoding::*;

// Unimplemented, with the names that there are, if the format has no such type or we cannot load
// it.
absl::StatusOr<const Encoding*> FindEncoding(FormatName format, absl::string_view name);

// The one that `dtype` is saved in.
const Encoding& EncodingOf(DType dtype);

// An array in a file. Its shape is valid, so its size does not overflow.
struct StoredArray {
  const Encoding* encoding = nullptr;
  Shape shape;
  uint64_t offset = 0;
  bool big_endian = false;
  bool fortran_order = false;
  // Without an `encoding`, the array can only be skipped. These say why, and how far.
  absl::Status unsupported = {};
  uint64_t unsupported_bytes = 0;

  uint64_t num_bytes() const {
    return encoding != nullptr ? NumElements(shape) * encoding->size : unsupported_bytes;
  }
};

// Reads the array's elements to the current device, and converts them a small piece at a time.
// `dtype` is that of its encoding, or a wider floating one. The caller has checked that the file is
// long enough.
absl::StatusOr<Tensor> ReadArray(ReadNext read, const StoredArray& array, DType dtype);

// The present value of a tensor or a variable on `device`, without a copy if it is there already.
absl::StatusOr<RefPtr<DenseTensor>> ValueOn(const Device& device, const Tensor& tensor);

// The memory of a host tensor.
inline absl::string_view BytesOf(const DenseTensor& tensor) {
  return {static_cast<const char*>(tensor.data()), tensor.num_bytes()};
}

// Also adds what it writes to any `checksum`.
absl::Status WriteArray(const Tensor& tensor, AtomicFile& file, Checksum* checksum = nullptr);

}  // namespace backtape::internal

#endif  // BACKTAPE_C_IO_ELEMENTS_H_
