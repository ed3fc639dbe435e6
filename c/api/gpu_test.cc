// The C API's devices, on the simulated GPUs.

#include <cstdint>

#include "c/api/test_support.h"
#include "c/c_api.h"
#include "c/testing/simulator/machine.h"
#include "c/testing/simulator/peer.h"
#include "c/testing/simulator/simulated_gpu.h"
#include "dlpack/dlpack.h"
#include "gtest/gtest.h"

namespace backtape {
namespace {

using internal::SimulatedGpu;

constexpr intptr_t kLegacyStream = 1;

// What a consumer that reads an export of two numbers on `stream` gets.
Values ReadOnStream(const void* data, intptr_t stream) {
  Values values(2);
  EXPECT_EQ(SimulatedPeerDownload(values.data(), data, 16, stream), 0);
  return values;
}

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

TEST(CGpu, NeedsAFolderToLookForCublasIn) {
  EXPECT_INVALID(BT_AddCublasFolder(nullptr), "folder");
  EXPECT_INVALID(BT_AddCublasFolder(""), "`folder` is empty");
}

TEST(CGpu, AnExportsConsumerWaitsAndTheHostDoesNot) {
  int64_t stream = 0;
  EXPECT_INVALID(BT_DeviceStream("CPU:0", &stream), "no streams");
  EXPECT_INVALID(BT_DeviceOrderStream("GPU:0", 0), "no stream");
  for (const intptr_t consumer : {kLegacyStream, SimulatedPeerNewStream()}) {
    const int64_t waits = SimulatedGpu(0).counts().waits;
    DLManagedTensorVersioned* exported = nullptr;
    EXPECT_OK(BT_TensorToDLPack(Apply(NewContext(), "Neg", {Vector({1, 2})}), 0, &exported));
    EXPECT_EQ(exported->dl_tensor.device.device_type, kDLCUDA);
    if (consumer != kLegacyStream) {
      EXPECT_OK(BT_DeviceOrderStream("GPU:0", consumer));
    }
    EXPECT_EQ(SimulatedGpu(0).counts().waits, waits);
    EXPECT_EQ(ReadOnStream(exported->dl_tensor.data, consumer), (Values{-1, -2}));
    exported->deleter(exported);
    EXPECT_OK(BT_DeviceSynchronize("GPU:0"));
  }
}

TEST(CGpu, AReleasedExportIsNotReusedUnderItsConsumer) {
  const intptr_t consumer = SimulatedPeerNewStream();
  EXPECT_OK(BT_DeviceSynchronize("GPU:0"));
  const size_t in_use = SimulatedGpu(0).bytes_in_use();
  size_t peers_bytes = 0;
  // The last release lets go of the one before it too.
  for (const bool can_order : {true, false, true}) {
    peers_bytes += 16;
    void* copy = SimulatedPeerAllocate(16);
    DLManagedTensorVersioned* exported = nullptr;
    EXPECT_OK(BT_TensorToDLPack(Vector({1, 2}), 0, &exported));
    EXPECT_OK(BT_DeviceOrderStream("GPU:0", consumer));
    EXPECT_EQ(SimulatedPeerCopy(copy, exported->dl_tensor.data, 16, consumer), 0);
    const SimulatedGpu::Counts before = SimulatedGpu(0).counts();
    {
      const internal::simulator::Interceptor failing([&](absl::string_view name) {
        return !can_order && name == "cuCtxRecordEvent" ? cudaErrorNotSupported : cudaSuccess;
      });
      exported->deleter(exported);
    }
    EXPECT_EQ(SimulatedGpu(0).counts().waits, before.waits);
    EXPECT_EQ(SimulatedGpu(0).bytes_in_use(), in_use + peers_bytes + (can_order ? 0 : 16));
    EXPECT_EQ(Read(Vector({3, 4})), (Values{3, 4}));
    EXPECT_EQ(ReadOnStream(copy, consumer), (Values{1, 2}));
  }
}

TEST(CGpu, AnImportIsReadAfterItsProducerWritesAndBeforeThatReusesIt) {
  const intptr_t producer = SimulatedPeerNewStream();
  int64_t size = 2;
  DLManagedTensorVersioned source = {.version = {DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION},
                                     .dl_tensor = {.data = SimulatedPeerAllocate(16),
                                                   .device = {kDLCUDA, 0},
                                                   .ndim = 1,
                                                   .dtype = {kDLFloat, 64, 1},
                                                   .shape = &size}};
  const double values[] = {1, 2, 3, 4};
  EXPECT_EQ(SimulatedPeerUpload(source.dl_tensor.data, values, 16, producer), 0);
  int64_t stream = 0;
  EXPECT_OK(BT_DeviceStream("GPU:0", &stream));
  EXPECT_EQ(SimulatedPeerOrder(producer, stream), 0);
  const int64_t waits = SimulatedGpu(0).counts().waits;
  Owned<BT_Tensor> imported;
  EXPECT_OK(BT_TensorFromDLPack(&source, 0, imported.out()));
  const auto negated = Apply(NewContext(), "Neg", {imported});
  EXPECT_EQ(SimulatedGpu(0).counts().waits, waits);

  imported.reset();
  EXPECT_EQ(SimulatedPeerUpload(source.dl_tensor.data, values + 2, 16, producer), 0);
  EXPECT_EQ(SimulatedPeerSynchronize(producer), 0);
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
