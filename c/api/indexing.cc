// NumPy's indexing.

#include "c/ops/indexing.h"

#include <cstddef>
#include <cstdint>
#include <optional>

#include "absl/container/inlined_vector.h"
#include "absl/status/status.h"
#include "c/api/context.h"
#include "c/api/conversions.h"
#include "c/api/status.h"
#include "c/c_api.h"
#include "c/core/status_macros.h"
#include "c/ops/variable_ops.h"
#include "c/tensor/current_context.h"

namespace backtape::internal {
namespace {

using SubscriptList = absl::InlinedVector<Subscript, 6>;

// The tensor itself, or a snapshot of a variable.
Tensor ValueToIndex(const BT_Tensor* tensor) {
  return IsVariable(FromC(tensor)) ? ReadVariable(ShareTensor(tensor)) : ShareTensor(tensor);
}

absl::Status AppendSubscript(const BT_Subscript& given, SubscriptList& list) {
  const auto refuse = [&](const auto&... reason) {
    return InvalidArgument("BT_Index: subscript ", list.size(), reason...);
  };
  const uint32_t known_flags =
      given.kind == BT_SUBSCRIPT_SLICE ? BT_SLICE_OPEN_START | BT_SLICE_OPEN_STOP : 0;
  if ((given.flags & ~known_flags) != 0) return refuse(" cannot have the flags ", given.flags);
  const auto bound = [&](uint32_t open, int64_t value) {
    return (given.flags & open) != 0 ? std::nullopt : std::optional(value);
  };
  switch (given.kind) {
    case BT_SUBSCRIPT_POSITION:
      list.emplace_back(given.start);
      break;
    case BT_SUBSCRIPT_SLICE:
      list.push_back(Slice(bound(BT_SLICE_OPEN_START, given.start),
                           bound(BT_SLICE_OPEN_STOP, given.stop), given.step));
      break;
    case BT_SUBSCRIPT_ELLIPSIS:
      list.emplace_back(kEllipsis);
      break;
    case BT_SUBSCRIPT_NEW_AXIS:
      list.emplace_back(kNewAxis);
      break;
    case BT_SUBSCRIPT_TENSOR:
      if (given.tensor == nullptr) return refuse(" has a null `tensor`");
      list.emplace_back(ValueToIndex(given.tensor));
      break;
    case BT_SUBSCRIPT_ARRAY:
      if (given.tensor == nullptr) return refuse(" has a null `tensor`");
      list.emplace_back(ArraySubscript{ValueToIndex(given.tensor)});
      break;
    default:
      return refuse(" has the unknown kind ", given.kind);
  }
  return absl::OkStatus();
}

}  // namespace

extern "C" {

BT_Status* BT_Index(BT_Context* context, BT_Tensor* tensor, const BT_Subscript* subscripts,
                    int64_t num_subscripts, BT_Tensor** result) {
  Clear(result);
  BACKTAPE_REQUIRE(context);
  BACKTAPE_REQUIRE(tensor);
  BACKTAPE_REQUIRE_ARRAY(subscripts, num_subscripts);
  BACKTAPE_REQUIRE(result);
  return Guard([&] {
    const ContextScope scope(context);
    SubscriptList list;
    for (int64_t i = 0; i < num_subscripts; ++i) {
      BACKTAPE_RETURN_IF_ERROR(AppendSubscript(subscripts[i], list));
    }
    return GiveTensor(IndexWithCode(ValueToIndex(tensor), list, absl::StatusCode::kOutOfRange),
                      *result);
  });
}

}  // extern "C"
}  // namespace backtape::internal
