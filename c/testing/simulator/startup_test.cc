// How a process finds and starts its GPUs. Each test runs in a child of its own, in which nothing
// has called CUDA yet.

#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <thread>

#include "absl/functional/function_ref.h"
#include "c/backtape.h"
#include "c/testing/simulator/machine.h"
#include "c/testing/simulator/simulated_gpu.h"
#include "c/testing/stress/failing_allocation.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace backtape::internal::simulator {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::StartsWith;

void InAChild(absl::FunctionRef<void()> body) {
  std::fflush(nullptr);
  const pid_t child = fork();
  if (child == 0) {
    // A child that hangs must end all the same.
    alarm(120);
    body();
    std::fflush(nullptr);
    _exit(testing::Test::HasFailure() ? 1 : 0);
  }
  int status = -1;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  EXPECT_EQ(status, 0);
}

// Expects tensors to work on `device` by default, and returns what was said of the choice.
std::string ReportOnChoosing(absl::string_view device) {
  testing::internal::CaptureStderr();
  const Tensor sum = Sum(Constant({1.0F, 2.0F}));
  const absl::StatusOr<const Device*> chosen = DefaultDevice();
  std::string report = testing::internal::GetCapturedStderr();
  EXPECT_EQ(sum.Item<float>().value(), 3);
  EXPECT_EQ(chosen.value()->name(), device);
  return report;
}

// The report is one line, and asking for the GPU or listing it gives the same reason.
void ExpectTheCpuBecause(const std::string& reason) {
  const std::string report = ReportOnChoosing("CPU:0");
  EXPECT_THAT(report, AllOf(StartsWith("backtape: using the CPU"), HasSubstr(reason)));
  EXPECT_EQ(report.find('\n'), report.size() - 1);
  EXPECT_THAT(FindDevice("GPU:0").status().message(), HasSubstr(reason));
  EXPECT_THAT(ListDevices().value()[1].status.message(), HasSubstr(reason));
  EXPECT_EQ(ReportOnChoosing("CPU:0"), "");
}

Interceptor Failing(absl::string_view call, cudaError_t error) {
  return Interceptor([=](absl::string_view name) { return name == call ? error : cudaSuccess; });
}

TEST(Startup, TheDefaultStartsTheFirstGpuAlone) {
  InAChild([] {
    EXPECT_EQ(ReportOnChoosing("GPU:0"), "");
    EXPECT_FALSE(SimulatedGpu(1).is_started());
  });
}

TEST(Startup, TheSecondGpuStartsAlone) {
  InAChild([] {
    ASSERT_EQ(setenv("BACKTAPE_DEVICE", "GPU:1", /*replace=*/1), 0);
    EXPECT_EQ(ReportOnChoosing("GPU:1"), "");
    EXPECT_FALSE(SimulatedGpu(0).is_started());
  });
}

TEST(Startup, ListingStartsNoGpu) {
  InAChild([] {
    Machine::Get().gpus[1].properties.major = 6;
    const absl::Span<const DeviceInfo> devices = ListDevices().value();
    ASSERT_EQ(devices.size(), 3);
    EXPECT_EQ(devices[1].description, "simulated on the host (sm_90, 80 GiB)");
    EXPECT_EQ(devices[1].status, absl::OkStatus());
    EXPECT_THAT(devices[2].status.message(), HasSubstr("(sm_60, 80 GiB) is older than sm_75"));
    EXPECT_FALSE(SimulatedGpu(0).is_started() || SimulatedGpu(1).is_started());
    EXPECT_EQ(ListDevices().value().data(), devices.data());
  });
}

TEST(Startup, AnEarlierListOutlivesALaterOne) {
  InAChild([] {
    const absl::Span<const DeviceInfo> earlier = ListDevices().value();
    const Interceptor failing = Failing("cuDevicePrimaryCtxRetain", cudaErrorMemoryAllocation);
    ExpectTheCpuBecause("CUDA failed while starting the GPU");
    EXPECT_EQ(earlier[1].status, absl::OkStatus());
  });
}

TEST(Startup, NothingIsSaidWhereThereIsNoGpu) {
  InAChild([] {
    Machine::Get().driver_version = 0;
    EXPECT_EQ(ReportOnChoosing("CPU:0"), "");
  });
  InAChild([] {
    ASSERT_EQ(setenv("CUDA_VISIBLE_DEVICES", "", /*replace=*/1), 0);
    EXPECT_EQ(ReportOnChoosing("CPU:0"), "");
  });
}

TEST(Startup, ChoosingTheCpuLeavesCudaAlone) {
  InAChild([] {
    ASSERT_EQ(setenv("BACKTAPE_DEVICE", "CPU:0", /*replace=*/1), 0);
    const Interceptor none([](absl::string_view name) {
      ADD_FAILURE() << name;
      return cudaSuccess;
    });
    EXPECT_EQ(ReportOnChoosing("CPU:0"), "");
  });
}

TEST(Startup, AnUnusableGpuIsReportedOnceWithTheReason) {
  InAChild([] {
    Machine::Get().driver_version = 12'040;
    ExpectTheCpuBecause("the NVIDIA driver supports CUDA 12.4, and this build needs CUDA 13");
  });
  InAChild([] {
    Machine::Get().gpus[0].properties.memoryPoolsSupported = 0;
    ExpectTheCpuBecause("no stream-ordered memory pools");
  });
  InAChild([] {
    Machine::Get().gpus[0].capacity = 0;
    ExpectTheCpuBecause("no free memory");
  });
  InAChild([] {
    const Interceptor failing = Failing("dlopen", cudaErrorInvalidValue);
    ExpectTheCpuBecause("cuBLAS has no");
    EXPECT_FALSE(SimulatedGpu(0).is_started());
  });
  InAChild([] {
    const Interceptor failing = Failing("cudaLaunchKernel", cudaErrorUnsupportedPtxVersion);
    ExpectTheCpuBecause("update the NVIDIA driver");
  });
  for (const char* call : {"cudaGetDeviceCount", "cudaGetDeviceProperties", "cudaMemPoolCreate",
                           "cudaStreamCreateWithFlags", "cudaHostAlloc", "cudaEventCreateWithFlags",
                           "cublasCreate_v2", "cublasSetWorkspace_v2", "SortPairs"}) {
    InAChild([&] {
      const Interceptor failing = Failing(call, cudaErrorInvalidValue);
      ExpectTheCpuBecause(std::string("a fault was injected into ") + call);
    });
  }
}

TEST(Startup, AGpuThatWasAskedForIsAnErrorAndNoReport) {
  InAChild([] {
    ASSERT_EQ(setenv("BACKTAPE_DEVICE", "GPU:0", /*replace=*/1), 0);
    Machine::Get().gpus[0].capacity = 0;
    testing::internal::CaptureStderr();
    EXPECT_THAT(Ones({2}).status().message(), HasSubstr("GPU:0 cannot be used"));
    EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
  });
}

// The first allocations are the backend's own. Most later ones fill the registries of the check.
TEST(Startup, SurvivesRunningOutOfHostMemory) {
  for (int64_t position = 0; position < 1000; position += position < 40 ? 1 : 61) {
    InAChild([&] {
      testing::internal::CaptureStderr();
      {
        const FailingAllocation failing(CpuDevice(), position, /*lasts=*/position % 2 == 1);
        static_cast<void>(DefaultDevice().ok());
        EXPECT_TRUE(failing.has_happened()) << position;
      }
      EXPECT_EQ(Sum(Ones({3})).Item<float>().value(), 3) << position;
      const bool is_reported = !testing::internal::GetCapturedStderr().empty();
      EXPECT_EQ(is_reported, DefaultDevice().value() == &CpuDevice()) << position;
    });
  }
}

// Forks while another thread, running `work`, is inside the CUDA function `call`. That thread stays
// there until the child has ended, or else for a moment if the fork `waits` for it.
void ForkDuring(absl::string_view call, bool waits, absl::FunctionRef<void()> work,
                absl::FunctionRef<void()> child) {
  std::atomic<bool> is_inside = false, has_ended = false;
  const auto linger = [] { std::this_thread::sleep_for(std::chrono::milliseconds(30)); };
  const Interceptor hold([&](absl::string_view name) {
    if (name != call || is_inside.exchange(true)) return cudaSuccess;
    do linger();
    while (!waits && !has_ended);
    return cudaSuccess;
  });
  const std::jthread other([&] {
    work();
    // In the child, ThreadSanitizer would take a thread that had ended for a leak.
    while (!has_ended) linger();
  });
  while (!is_inside) std::this_thread::yield();
  InAChild(child);
  has_ended = true;
}

void ExpectNoGpuButACpu() {
  const auto forked = HasSubstr("forked after CUDA was initialised");
  EXPECT_THAT(ListDevices().value()[1].status.message(), forked);
  EXPECT_THAT(FindDevice("GPU:1").status().message(), forked);
  EXPECT_THAT(Synchronize(*FindDevice("GPU:0").value()).message(), forked);
  // With a block of a new size, and one of a size that the pool keeps.
  EXPECT_THAT(Ones({1 << 24}).status().message(), forked);
  EXPECT_THAT(Ones({2}).status().message(), forked);
  ReleasePooledMemory(*FindDevice("GPU:0").value());
  const DeviceScope scope(CpuDevice());
  EXPECT_EQ(Sum(Ones({2})).Item<float>().value(), 2);
}

TEST(Fork, DuringAnotherThreadsStartOfAGpu) {
  for (const char* call : {"cudaGetDeviceCount", "cudaHostAlloc", "cublasCreate_v2"}) {
    InAChild([&] {
      ForkDuring(
          call, /*waits=*/true, [] { ASSERT_TRUE(DefaultDevice().ok()); }, ExpectNoGpuButACpu);
    });
  }
}

// Each of these calls is made under a lock: the error flag's, the uploader's, cuBLAS's, the pool's.
TEST(Fork, DuringAnotherThreadsUseOfAGpu) {
  const auto work = [] {
    const Tensor x = Constant<float>({3}, {1, 1});
    EXPECT_EQ(MatMul(x, x).Item<float>().value(), 9);
    ReleasePooledMemory(x.device());
  };
  for (const char* call : {"cudaStreamSynchronize", "cudaMemcpyAsync", "cublasGemmStridedBatchedEx",
                           "cudaFreeAsync"}) {
    InAChild([&] {
      Tensor inherited = Ones({2, 2});
      ForkDuring(call, /*waits=*/false, work, [&] {
        EXPECT_FALSE(MatMul(inherited, inherited).ok());
        EXPECT_FALSE(inherited.ToVector<float>().ok());
        inherited = Tensor();
        ExpectNoGpuButACpu();
      });
      EXPECT_EQ(Sum(inherited).Item<float>().value(), 4);
    });
  }
}

}  // namespace
}  // namespace backtape::internal::simulator
