// The layout of a .npy file, alone or as a member of a .npz archive. Errors here name neither the
// function nor the path.

#ifndef BACKTAPE_C_IO_NPY_FILE_H_
#define BACKTAPE_C_IO_NPY_FILE_H_

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "c/io/byte_source.h"
#include "c/io/catalog.h"
#include "c/io/elements.h"
#include "c/tensor/tensor.h"

namespace backtape::internal {

// Reads up to the data, and checks that the array fills the rest of the file's `size` bytes.
// Unimplemented if the file is not a .npy file, or its version or its dtype cannot be loaded.
absl::StatusOr<StoredArray> ReadNpyHeader(ReadNext read, uint64_t size);

// All that comes before the data of `tensor`, which may be a variable's resource.
absl::StatusOr<std::string> NpyPreamble(const Tensor& tensor);

// The arrays of a .npz archive, under their members' names less any ".npy".
absl::StatusOr<Catalog> ListNpz(ByteSource source);

}  // namespace backtape::internal

#endif  // BACKTAPE_C_IO_NPY_FILE_H_
