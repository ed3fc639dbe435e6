// The C API's devices, on the emulated GPUs.

#include <cstdint>

#include "c/api/test_support.h"
#include "c/c_api.h"
#include "c/runtime/devices.h"
#include "c/testing/emulator/emulated_gpu.h"
#include "dlpack/dlpack.h"
#include "gtest/gtest.h"

namespace backtape {
namespace {

internal::EmulatedGpu& Emulator() { return *internal::EmulatedGpu::Of(**FindDevice("GPU:0")); }

TEST(CGpu, PlacesTensors) {
  const auto context = NewContext();
  EXPECT_EQ(BT_ContextNumDevices(context), 3);
  EXPECT_STREQ(BT_ContextDevice(context), "GPU:0");
  const auto x = Vector({1, 2});
  EXPECT_STREQ(BT_TensorDevice(x), "GPU:0");
  const void* data = nullptr;
  EXPECT_INVALID(BT_TensorData(x, &data), "is on GPU:0");

  const double three = 3;
  Owned<BT_Tensor> scalar;
  EXPECT_TRUE(Fails(BT_NewTensorOn("GPU:2", BT_FLOAT64, nullptr, 0, &three, 8, scalar.out()),
                    BT_NOT_FOUND, "GPU:2"));
  EXPECT_OK(BT_NewTensorOn("CPU:0", BT_FLOAT64, nullptr, 0, &three, 8, scalar.out()));
  Owned<BT_Context> scope;
  const auto tape = Watching(context, x);
  EXPECT_OK(BT_NewDeviceScope(BT_TapeContext(tape), "GPU:1", scope.out()));
  const auto y = Apply(scope, "Mul", {Apply(scope, "CopyToDevice", {x}), scalar});
  EXPECT_STREQ(BT_TensorDevice(y), "GPU:1");
  const auto gradient = Gradient(tape, context, y, x);
  EXPECT_STREQ(BT_TensorDevice(gradient), "GPU:0");
  EXPECT_EQ(Read(gradient), (Values{3, 3}));
}

TEST(CGpu, AWaitReturnsALateError) {
  const int32_t index = 2;
  Owned<BT_Tensor> indices;
  EXPECT_OK(BT_NewTensor(BT_INT32, nullptr, 0, &index, 4, indices.out()));
  Apply(NewContext(), "GatherV2", {Vector({1, 2}), indices});
  EXPECT_INVALID(BT_DeviceSynchronize("GPU:0"), "GatherV2: `indices` holds 2");
  EXPECT_OK(BT_DeviceSynchronize("GPU:0"));
}

TEST(CGpu, KeepsItsFlags) {
  const auto context = NewContext();
  EXPECT_EQ(BT_ContextGpuFlags(context), 0);
  for (const uint32_t flag : {BT_GPU_ALLOW_TF32, BT_GPU_ALLOW_ATOMICS}) {
    EXPECT_OK(BT_ContextSetGpuFlags(context, flag));
    EXPECT_EQ(BT_ContextGpuFlags(context), flag);
  }
  EXPECT_INVALID(BT_ContextSetGpuFlags(context, 4), "flags");
}

TEST(CGpu, DLPackOrdersStreamsWithoutWaiting) {
  int64_t stream = 0;
  EXPECT_OK(BT_DeviceStream("GPU:0", &stream));
  EXPECT_EQ(stream, Emulator().stream());
  EXPECT_INVALID(BT_DeviceStream("CPU:0", &stream), "no streams");
  EXPECT_INVALID(BT_DeviceOrderStream("GPU:0", 0), "no stream");

  const auto x = Vector({1, 2});
  const int64_t waits = Emulator().counts().waits;
  const int64_t waits_for_streams = Emulator().counts().waits_for_streams;
  DLManagedTensorVersioned* exported = nullptr;
  EXPECT_OK(BT_TensorToDLPack(x, 0, &exported));
  EXPECT_EQ(exported->dl_tensor.device.device_type, kDLCUDA);
  EXPECT_EQ(Emulator().counts().ordered_stream, 1);
  EXPECT_OK(BT_DeviceOrderStream("GPU:0", 1234));
  EXPECT_EQ(Emulator().counts().ordered_stream, 1234);
  Owned<BT_Tensor> imported;
  EXPECT_OK(BT_TensorFromDLPack(exported, 0, imported.out()));
  const auto negated = Apply(NewContext(), "Neg", {imported});
  EXPECT_EQ(Emulator().counts().waits, waits);
  // The producer may reuse its memory as soon as it has it back.
  imported.reset();
  EXPECT_EQ(Emulator().counts().waits, waits + 1);
  // The export is gone too, and its consumer may still have reads queued.
  EXPECT_EQ(Emulator().counts().waits_for_streams, waits_for_streams + 1);
  EXPECT_EQ(Read(negated), (Values{-1, -2}));
}

TEST(CGpu, DLPackTakesOffsetStridedAndCopiedTensors) {
  const auto context = NewContext();
  const auto x = NewVariable({1, 2, 3, 4, 5, 6});
  const auto part = [&](uint64_t first, int64_t size, int64_t stride, uint32_t flags) {
    DLManagedTensorVersioned* exported = nullptr;
    EXPECT_OK(BT_TensorToDLPack(x, BT_DLPACK_COPY, &exported));
    exported->dl_tensor.byte_offset = first * sizeof(double);
    exported->dl_tensor.shape[0] = size;
    exported->dl_tensor.strides[0] = stride;
    Owned<BT_Tensor> imported;
    EXPECT_OK(BT_TensorFromDLPack(exported, flags, imported.out()));
    EXPECT_STREQ(BT_TensorDevice(imported), "GPU:0");
    return Read(Apply(context, "Neg", {imported}));
  };
  EXPECT_EQ(part(1, 5, 1, 0), (Values{-2, -3, -4, -5, -6}));
  EXPECT_EQ(part(1, 2, 1, BT_DLPACK_COPY), (Values{-2, -3}));
  EXPECT_EQ(part(5, 3, -2, 0), (Values{-6, -4, -2}));
  EXPECT_EQ(part(0, 0, 1, 0), Values{});
}

}  // namespace
}  // namespace backtape
