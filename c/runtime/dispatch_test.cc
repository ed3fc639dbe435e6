// The table of dtypes, and what becomes of a dtype that a kernel has no code for.

#include <cstdint>
#include <memory>
#include <type_traits>

#include "c/backtape.h"
#include "c/core/dtype_dispatch.h"
#include "c/core/half.h"
#include "c/core/status_macros.h"
#include "c/core/thread_pool.h"
#include "c/kernels/math/complex_number.h"
#include "c/testing/tensor_matchers.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace backtape::internal {
namespace {

static_assert(std::is_same_v<RealTypes, TypeList<float, double, int32_t, int64_t, uint8_t>>);

#define BACKTAPE_DTYPE(dtype, name, kind, bytes, storage, ...) \
  static_assert(sizeof(storage) == DTypeSize(DType::dtype));
#include "c/core/dtypes.def"

TEST(DispatchTest, ADTypeThatIsNotListedFailsTheCall) {
  static const OpDef op({.name = "Careless",
                         .inputs = {{"x", kRealTypes}},
                         .outputs = {"y"},
                         .shape_rule = SameAsFirstInput});
  const auto kernel = [](const KernelCall& call) {
    Dispatch(FloatTypes{}, call.input(0).dtype(),
             [&]<typename T>() { *call.output_data<T>(0) = 7; });
    return absl::OkStatus();
  };
  const std::unique_ptr<Runtime> runtime = *Runtime::Create();
  ASSERT_OK(runtime->RegisterOp(op, kernel));
  const ContextScope scope(runtime->context());
  EXPECT_THAT(RunOp(op, {Constant(1.0)}), HasValues({7}));
  EXPECT_THAT(RunOp(op, {Constant(1)}).status(),
              FailsWith(absl::StatusCode::kUnimplemented, "Careless: there is no code for int32"));
}

TEST(DispatchTest, AWorkerHandsTheRefusalToItsCaller) {
  ThreadPool pool(4);
  const absl::Status status = CatchOutOfMemory([&] {
    pool.ForChunks(64, 1, [](int64_t /*begin*/, int64_t /*end*/) {
      Dispatch(FloatTypes{}, DType::kBFloat16, []<typename T>() {});
    });
    return absl::OkStatus();
  });
  EXPECT_THAT(status, FailsWith(absl::StatusCode::kUnimplemented, "bfloat16"));
}

}  // namespace
}  // namespace backtape::internal
