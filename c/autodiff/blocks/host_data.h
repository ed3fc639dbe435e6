// Tells which tensors may hold numbers that a block worked out on the host.
//
// A block that reads `x` on the host may compute its slope there, and leave that to its gradient
// function. The slope depends on `x`, but arrives as a constant, like any other number from the
// host. All that tells them apart is when they were made.

#ifndef BACKTAPE_C_AUTODIFF_BLOCKS_HOST_DATA_H_
#define BACKTAPE_C_AUTODIFF_BLOCKS_HOST_DATA_H_

#include <cstdint>
#include <limits>

#include "c/core/attribute.h"
#include "c/eager/abstract_tensor_handle.h"
#include "c/eager/op_def.h"
#include "c/eager/tape_records.h"

namespace backtape::internal {

// The tensors of one period that no op made, and what ops have computed from those. Integers and
// bools never count, since they are constant between their jumps.
class HostData {
 public:
  // The period starts and ends at an `IdWatermark()`.
  explicit HostData(uint64_t start) : start_(start) {}
  void EndAt(uint64_t end) { end_ = end; }

  bool Includes(const AbstractTensorHandle* tensor) const;

  // Whether the result of such a call would depend on host data.
  bool Feeds(const OpDef& op, HandleSpan inputs, HandleSpan outputs) const;

  // Each call of the period is reported here, after it has run.
  void NoteCall(const OpDef& op, HandleSpan inputs, HandleSpan outputs);

 private:
  uint64_t start_;
  uint64_t end_ = std::numeric_limits<uint64_t>::max();
  // For what ops have made, and for variables that have been given host data.
  NodeIndex marks_;
};

}  // namespace backtape::internal

#endif  // BACKTAPE_C_AUTODIFF_BLOCKS_HOST_DATA_H_
