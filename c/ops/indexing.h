// NumPy's indexing.
//
//   Index(x, {1})                                 // x[1]
//   Index(x, {-1, Slice(0, -1), kAll})            // x[-1, 0:-1, :]
//   Index(x, {kEllipsis, Slice({}, {}, -1)})      // x[..., ::-1]
//   Index(x, {kAll, kNewAxis, columns})           // x[:, None, columns]
//   Index(x, {rows, columns})                     // x[rows, columns]
//   Index(x, {Greater(x, 0)})                     // x[x > 0]

#ifndef BACKTAPE_C_OPS_INDEXING_H_
#define BACKTAPE_C_OPS_INDEXING_H_

#include <concepts>
#include <cstdint>
#include <limits>
#include <optional>
#include <utility>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "c/tensor/operand.h"
#include "c/tensor/tensor.h"

namespace backtape {

namespace internal {

class IndexPlan;

// A subscript that is no tensor.
struct PlainSubscript {
  enum class Kind : uint8_t { kPosition, kRange, kEllipsis, kNewAxis };

  Kind kind = Kind::kRange;
  std::optional<int64_t> start, stop;
  int64_t step = 1;
};

// A tensor that a binding has made of a list or an array of its own language. It is read on the
// host, and its positions are checked as plain ones are.
struct ArraySubscript {
  Tensor tensor;
};

}  // namespace internal

// Python's `:`, `...` and `None`.
inline constexpr internal::PlainSubscript kAll = {};
inline constexpr internal::PlainSubscript kEllipsis = {internal::PlainSubscript::Kind::kEllipsis};
inline constexpr internal::PlainSubscript kNewAxis = {internal::PlainSubscript::Kind::kNewAxis};

// One entry of an index: one of the three above, a position, a `Slice`, a uint8, int32 or int64
// tensor of positions, or a bool tensor, which is a mask. Negative positions count from the end.
class Subscript {
 public:
  // NOLINTBEGIN(google-explicit-constructor): subscripts are written as plain values.
  template <std::integral Integer>
    requires(!std::same_as<Integer, bool>)
  Subscript(Integer position)
      : plain_{internal::PlainSubscript::Kind::kPosition, static_cast<int64_t>(position)} {
    // Too great a position stays out of range, and does not come to count from the end.
    if (position > 0 && *plain_.start < 0) plain_.start = std::numeric_limits<int64_t>::max();
  }
  Subscript(const internal::PlainSubscript& plain) : plain_(plain) {}
  Subscript(Tensor tensor) : tensor_(std::move(tensor)) {}
  Subscript(internal::ArraySubscript array) : tensor_(std::move(array.tensor)), is_array_(true) {}
  // NOLINTEND(google-explicit-constructor)

 private:
  friend class internal::IndexPlan;

  internal::PlainSubscript plain_;
  std::optional<Tensor> tensor_;
  bool is_array_ = false;
};

// Python's `start:stop:step`, in which `{}` leaves a bound out.
inline Subscript Slice(std::optional<int64_t> start, std::optional<int64_t> stop,
                       int64_t step = 1) {
  return internal::PlainSubscript{.start = start, .stop = stop, .step = step};
}

// What NumPy gives for `x[subscripts]`.
//
// Tensors of positions broadcast. Those on the CPU are checked at once, and copied to the device of
// `x`. A mask is read on the host, since the result's shape depends on it, so it must not be
// traced. A scalar tensor beside other subscripts that select is read too, unless it is traced.
// Reading a tensor waits for its device.
Tensor Index(Operand x, absl::Span<const Subscript> subscripts);

namespace internal {

// Likewise, but subscripts that do not fit the shape of `x`, or each other, fail with
// `misfit_code`. A binding so tells them from the errors of the ops that run.
Tensor IndexWithCode(Operand x, absl::Span<const Subscript> subscripts,
                     absl::StatusCode misfit_code);

}  // namespace internal
}  // namespace backtape

#endif  // BACKTAPE_C_OPS_INDEXING_H_
