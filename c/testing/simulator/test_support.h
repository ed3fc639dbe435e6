// What the tests of the backend's insides share.

#ifndef BACKTAPE_C_TESTING_SIMULATOR_TEST_SUPPORT_H_
#define BACKTAPE_C_TESTING_SIMULATOR_TEST_SUPPORT_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "c/kernels/device/device_call.h"
#include "c/runtime/devices.h"
#include "c/runtime/gpus.h"
#include "c/runtime/runtime.h"
#include "c/testing/simulator/machine.h"
#include "c/testing/simulator/simulated_runtime.h"
#include "gtest/gtest.h"

namespace backtape::internal::simulator {

inline const GpuDevice& FirstGpu() { return *GpuDevice::Of(*FindDevice("GPU:0").value()); }

// Another runtime on the first GPU, started. Like any that is in use, it is never destroyed.
template <typename Runtime = SimulatedRuntime, typename... Arguments>
const GpuDevice& NewDevice(Arguments... arguments) {
  static auto* const devices = new std::vector<std::unique_ptr<GpuDevice>>;
  GpuDevice& device = *devices->emplace_back(std::make_unique<GpuDevice>(
      0, std::make_unique<Runtime>(simulated_build::FindGpus().value()[0], arguments...)));
  EXPECT_EQ(device.Start(), absl::OkStatus());
  return device;
}

// Runs `kernel` as that of an op with no inputs, and waits for the device.
inline absl::Status RunKernel(absl::FunctionRef<void(DeviceCall&)> kernel) {
  const OpRegistry& ops = Runtime::Default().ops();
  static auto* const backends = new GpuBackends(ops);
  DeviceCall call(KernelCall(*backends->BackendOf(FirstGpu()).value(), {}, {}, {}),
                  *ops.List().front());
  kernel(call);
  call.Update(FirstGpu().Synchronize());
  return call.status();
}

template <typename T>
std::vector<T> Download(DeviceCall& call, const T* data, int64_t count) {
  std::vector<T> values(count);
  EXPECT_TRUE(call.Download(data, count * sizeof(T), values.data())) << call.status();
  return values;
}

// On real hardware a fault lasts as long as the process. Here the next test starts without it.
class FaultsTest : public testing::Test {
 protected:
  void SetUp() override { ASSERT_EQ(FirstGpu().Synchronize(), absl::OkStatus()); }
  void TearDown() override { ForgetFault(); }

  static void ForgetFault() {
    WithMachine([](Machine& machine) {
      for (Stream& stream : machine.gpus[0].streams) RunUpTo({stream.End()});
      machine.gpus[0].fault = cudaSuccess;
    });
  }
};

}  // namespace backtape::internal::simulator

#endif  // BACKTAPE_C_TESTING_SIMULATOR_TEST_SUPPORT_H_
