// The functions that build image transforms.

#include <cstdint>
#include <utility>

#include "absl/status/status.h"
#include "c/api/context.h"
#include "c/api/conversions.h"
#include "c/api/status.h"
#include "c/c_api.h"
#include "c/core/status_macros.h"
#include "c/ops/image_ops.h"
#include "c/tensor/current_context.h"

namespace backtape::internal {
namespace {

template <typename Make>
BT_Status* Build(BT_Context* context, BT_Tensor** transforms, Make make) {
  return Guard([&] {
    const ContextScope scope(context);
    Tensor rows = make();
    BACKTAPE_RETURN_IF_ERROR(rows.status());
    *transforms = ToC(std::move(rows).TakeHandle().release());
    return absl::OkStatus();
  });
}

}  // namespace

extern "C" {

BT_Status* BT_RotationTransforms(BT_Context* context, BT_Tensor* angles, int64_t height,
                                 int64_t width, BT_Tensor** transforms) {
  Clear(transforms);
  BACKTAPE_REQUIRE(context);
  BACKTAPE_REQUIRE(angles);
  BACKTAPE_REQUIRE(transforms);
  return Build(context, transforms,
               [&] { return RotationTransforms(ShareTensor(angles), height, width); });
}

BT_Status* BT_ShiftTransforms(BT_Context* context, BT_Tensor* shifts, BT_Tensor** transforms) {
  Clear(transforms);
  BACKTAPE_REQUIRE(context);
  BACKTAPE_REQUIRE(shifts);
  BACKTAPE_REQUIRE(transforms);
  return Build(context, transforms, [&] { return ShiftTransforms(ShareTensor(shifts)); });
}

BT_Status* BT_ScalingTransforms(BT_Context* context, BT_Tensor* factors, int64_t height,
                                int64_t width, BT_Tensor** transforms) {
  Clear(transforms);
  BACKTAPE_REQUIRE(context);
  BACKTAPE_REQUIRE(factors);
  BACKTAPE_REQUIRE(transforms);
  return Build(context, transforms,
               [&] { return ScalingTransforms(ShareTensor(factors), height, width); });
}

BT_Status* BT_ComposeTransforms(BT_Context* context, BT_Tensor* first, BT_Tensor* second,
                                BT_Tensor** transforms) {
  Clear(transforms);
  BACKTAPE_REQUIRE(context);
  BACKTAPE_REQUIRE(first);
  BACKTAPE_REQUIRE(second);
  BACKTAPE_REQUIRE(transforms);
  return Build(context, transforms,
               [&] { return ComposeTransforms(ShareTensor(first), ShareTensor(second)); });
}

}  // extern "C"
}  // namespace backtape::internal
