// The many ways in which NumPy lets a dtype be spelt.

#ifndef BACKTAPE_C_IO_NPY_DTYPES_H_
#define BACKTAPE_C_IO_NPY_DTYPES_H_

#include <string>

#include "absl/strings/string_view.h"

namespace backtape::internal {

struct NpyDType {
  // A kind and a size in bytes, such as "f4".
  std::string name;
  bool big_endian = false;
};

// Reads a string as `numpy.dtype` does on 64-bit Linux: "<f4", "f", "float32" and "single" all give
// "f4". What is not a number or a bool keeps its spelling, less the byte order.
NpyDType NormalizeNpyDType(absl::string_view spelling);

}  // namespace backtape::internal

#endif  // BACKTAPE_C_IO_NPY_DTYPES_H_
