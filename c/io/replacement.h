// Gives many variables new values, all of them or none, in as little memory as that allows.
//
// Every new value is staged before the first variable changes, and the change itself cannot fail.
// So the old values and the new ones exist at the same time, and a load from a file saves memory by
// keeping one of the two small:
//
//   - A layer's weight that has not been used yet is deferred, and has no memory.
//   - A variable on the host whose elements are all equal, as an optimizer's first moments are, is
//     made deferred, and its memory serves for the new value.
//   - For any other variable, a value that is narrower in the file is staged as it is. It is
//     widened after the change, when the old values are gone.

#ifndef BACKTAPE_C_IO_REPLACEMENT_H_
#define BACKTAPE_C_IO_REPLACEMENT_H_

#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "c/core/buffer.h"
#include "c/core/dtype.h"
#include "c/eager/dense_tensor.h"
#include "c/tensor/tensor.h"

namespace backtape::internal {

// The value of `name`, on the current device. It has `dtype`, or else its own narrower one.
using FetchValue = absl::FunctionRef<absl::StatusOr<Tensor>(const std::string& name, DType dtype)>;

// Tensors may be assigned in every step of a training run, whose pool of memory is then left alone.
enum class ValuesFrom : uint8_t { kTensors, kFile };

class Replacement {
 public:
  Replacement(FetchValue fetch, ValuesFrom origin) : fetch_(fetch), origin_(origin) {}
  Replacement(const Replacement&) = delete;
  Replacement& operator=(const Replacement&) = delete;
  // After a load from a file, this gives the system the memory of the values that are gone.
  ~Replacement();

  // `variable` is to get the value of `name`, which has its shape and the dtype `stored`. Both are
  // borrowed. If a variable comes with several names, their values must be equal.
  void Add(VariableHandle& variable, const std::string& name, DType stored);

  absl::Status Run();

 private:
  struct Update {
    VariableHandle* variable = nullptr;
    std::vector<const std::string*> names;
    DType stored = {};
    // The staged value, and whether it is widened only after the change.
    RefPtr<Buffer> buffer;
    bool widens_late = false;
  };

  absl::StatusOr<RefPtr<DenseTensor>> Fetch(const std::string& name, const Device& device,
                                            DType dtype) const;
  absl::Status Stage(Update& update) const;

  FetchValue fetch_;
  ValuesFrom origin_;
  // By minus the size, and then by id. The largest comes first, so that a temporary copy of it is
  // gone before the other values are there.
  std::map<std::pair<int64_t, uint64_t>, Update> updates_;
};

}  // namespace backtape::internal

#endif  // BACKTAPE_C_IO_REPLACEMENT_H_
