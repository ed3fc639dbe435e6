// Communicators and the data-parallel helper, whose backward passes a tape starts.

#ifndef BACKTAPE_PYTHON_NATIVE_DISTRIBUTED_H_
#define BACKTAPE_PYTHON_NATIVE_DISTRIBUTED_H_

#include <cstdint>
#include <memory>

#include "c/c_api_distributed.h"
#include "python/native/interpreter.h"

namespace backtape::internal {

class NativeCommunicator;
class Turns;

class NativeDataParallel {
 public:
  NativeDataParallel(const NativeCommunicator& communicator, const nb::dict& model,
                     const nb::tuple& options);

  // The gradients, or an empty list if it only accumulates.
  nb::list Backward(BT_Tape* tape, const BT_Tensor* loss, int64_t examples, bool accumulate);
  void Save(const nb::bytes& path, const nb::dict& optimizer, const nb::dict& metadata);
  nb::dict Load(const nb::bytes& path, const nb::dict& optimizer);

 private:
  std::shared_ptr<Turns> turns_;
  Owned<BT_DataParallel, BT_ReleaseDataParallel> parallel_;
};

}  // namespace backtape::internal

#endif  // BACKTAPE_PYTHON_NATIVE_DISTRIBUTED_H_
