// NumPy's indexing.
//
//   Index(x, {1})                                 // x[1]
//   Index(x, {-1, Slice(0, -1), kAll})            // x[-1, 0:-1, :]
//   Index(x, {kEllipsis, Slice({}, {}, -1)})      // x[..., ::-1]
//   Index(x, {kAll, kNewAxis, columns})           // x[:, None, columns]

#ifndef BACKTAPE_C_OPS_INDEXING_H_
#define BACKTAPE_C_OPS_INDEXING_H_

#include <concepts>
#include <cstdint>
#include <limits>
#include <optional>
#include <utility>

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

}  // namespace internal

// Python's `:`, `...` and `None`.
inline constexpr internal::PlainSubscript kAll = {};
inline constexpr internal::PlainSubscript kEllipsis = {internal::PlainSubscript::Kind::kEllipsis};
inline constexpr internal::PlainSubscript kNewAxis = {internal::PlainSubscript::Kind::kNewAxis};

// One entry of an index: one of the three above, a position, a `Slice`, or an int32 or int64 tensor
// of positions. Negative positions count from the end.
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
  Subscript(Tensor positions) : positions_(std::move(positions)) {}
  // NOLINTEND(google-explicit-constructor)

 private:
  friend class internal::IndexPlan;

  internal::PlainSubscript plain_;
  std::optional<Tensor> positions_;
};

// Python's `start:stop:step`, in which `{}` leaves a bound out.
inline Subscript Slice(std::optional<int64_t> start, std::optional<int64_t> stop,
                       int64_t step = 1) {
  return internal::PlainSubscript{.start = start, .stop = stop, .step = step};
}

// What NumPy gives for `x[subscripts]`. One subscript at most is a tensor; GatherNd takes more.
Tensor Index(Operand x, absl::Span<const Subscript> subscripts);

}  // namespace backtape

#endif  // BACKTAPE_C_OPS_INDEXING_H_
