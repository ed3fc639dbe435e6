// Faults that are planted in kernels and in the runtime must fail on the simulated GPU, and those
// in the runtime must fail the check at start-up.

#include <cuda_runtime.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <string>
#include <utility>
#include <vector>

#include "c/kernels/portable/drivers.h"
#include "c/runtime/known_answers.h"
#include "c/testing/simulator/test_support.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace backtape::internal::simulator {
namespace {

using ::testing::Each;
using ::testing::HasSubstr;

using PlantedFault = FaultsTest;

template <typename Runtime>
std::string FirstCheckOn() {
  return std::string(CheckKnownAnswers(NewDevice<Runtime>()).message());
}

TEST_F(PlantedFault, NoneIsFoundWhereThereIsNone) {
  const SimulatedGpu::Counts before = SimulatedGpu(0).counts();
  EXPECT_EQ(FirstCheckOn<SimulatedRuntime>(), "");
  const SimulatedGpu::Counts counts = SimulatedGpu(0).counts() - before;
  EXPECT_GT(counts.products, 0);
  EXPECT_GT(counts.sorts, 0);
}

TEST_F(PlantedFault, SwappedLeadingDimensions) {
  struct Faulty : SimulatedRuntime {
    using SimulatedRuntime::SimulatedRuntime;
    absl::Status Gemm(const CublasGemm& gemm) override {
      CublasGemm swapped = gemm;
      std::swap(swapped.lda, swapped.ldb);
      return SimulatedRuntime::Gemm(swapped);
    }
  };
  EXPECT_THAT(FirstCheckOn<Faulty>(), HasSubstr("lda is 3, but the matrix has 4 rows"));
}

TEST_F(PlantedFault, ReadBeforeTheWait) {
  struct Faulty : SimulatedRuntime {
    using SimulatedRuntime::SimulatedRuntime;
    absl::Status CopyToHost(const void* from, size_t bytes, void* to) override {
      // The error flag is read properly.
      if (bytes == sizeof(ErrorFlag)) return SimulatedRuntime::CopyToHost(from, bytes, to);
      staged.resize(bytes);
      absl::Status status = SimulatedRuntime::CopyToHost(from, bytes, staged.data());
      std::memcpy(to, staged.data(), bytes);
      return status;
    }
    std::vector<char> staged;
  };
  EXPECT_THAT(FirstCheckOn<Faulty>(), HasSubstr("nan where the answer is"));
}

TEST_F(PlantedFault, TensorFloat32ThatCannotBeTurnedOff) {
  struct Faulty : SimulatedRuntime {
    using SimulatedRuntime::SimulatedRuntime;
    absl::Status Gemm(const CublasGemm& gemm) override {
      CublasGemm rounded = gemm;
      rounded.allow_tf32 = true;
      return SimulatedRuntime::Gemm(rounded);
    }
  };
  EXPECT_THAT(FirstCheckOn<Faulty>(), HasSubstr("in a matrix product it computed"));
}

// That is what nvcc makes of a kernel that calls a host function, when it does not refuse it.
TEST_F(PlantedFault, AKernelThatDoesNothing) {
  struct Faulty : SimulatedRuntime {
    using SimulatedRuntime::SimulatedRuntime;
    absl::Status Launch(const KernelLaunch& launch) override {
      return launches_to_go-- == 0 ? absl::OkStatus() : SimulatedRuntime::Launch(launch);
    }
    int launches_to_go = -1;
  };
  const GpuDevice& device = NewDevice<Faulty>();
  int& launches_to_go = static_cast<Faulty&>(device.runtime()).launches_to_go;
  ASSERT_EQ(CheckKnownAnswers(device), absl::OkStatus());
  const int launches = -1 - launches_to_go;
  ASSERT_GE(launches, 7);
  for (int dropped = 0; dropped < launches; ++dropped) {
    launches_to_go = dropped;
    EXPECT_NE(CheckKnownAnswers(device), absl::OkStatus()) << "launch " << dropped;
    ForgetFault();
  }
}

template <typename Body>
struct PlainTask {
  static constexpr int kMaxThreads = 1024;

  void Run() const { body(); }

  Body body;
};

template <typename Body>
void LaunchBody(DeviceCall& call, int blocks, int threads, Body body) {
  simulated_build::LaunchTask(call, PlainTask<Body>{body}, blocks, threads);
}

// What a block of 64 threads that each run `body` fails with.
template <typename Body>
std::string FailureOf(Body body) {
  return std::string(RunKernel([&](DeviceCall& call) { LaunchBody(call, 1, 64, body); }).message());
}

TEST_F(PlantedFault, AThreadThatEndsBeforeABarrier) {
  const auto body = [] {
    if (threadIdx.x != 40) __syncthreads();
  };
  EXPECT_THAT(FailureOf(body), HasSubstr("only 63 of 64 reached the barrier at planted_faults"));
}

TEST_F(PlantedFault, WarpsAtDifferentBarriers) {
  const auto body = [] {
    if (threadIdx.x < 32) __syncthreads();
    if (threadIdx.x >= 32) __syncthreads();
  };
  EXPECT_THAT(FailureOf(body), HasSubstr("threads diverged to the barriers at"));
}

TEST_F(PlantedFault, AShuffleByALaneOutsideItsMask) {
  EXPECT_THAT(FailureOf([] { __shfl_xor_sync(0xffff, 0, 1); }),
              HasSubstr("outside the mask 0xffff"));
}

TEST_F(PlantedFault, AShuffleFromALaneOutsideItsMask) {
  const auto body = [] {
    if (threadIdx.x < 4) __shfl_xor_sync(0xf, 0, 4);
  };
  EXPECT_THAT(FailureOf(body), HasSubstr("outside the mask 0xf"));
}

TEST_F(PlantedFault, AShuffleThatALaneOfItsMaskMisses) {
  const auto body = [] {
    if (threadIdx.x != 7) __shfl_xor_sync(~0U, 0, 1);
  };
  EXPECT_THAT(FailureOf(body), HasSubstr("not all of the mask 0xffffffff reached"));
}

TEST_F(PlantedFault, ReliesOnTheOrderOfBlocksWarpsOrLanes) {
  const auto order_of = [](int blocks, int threads, unsigned step) {
    std::vector<unsigned> order;
    const auto note = [list = &order, step] {
      if (threadIdx.x % step == 0) list->push_back(blockIdx.x * blockDim.x + threadIdx.x);
    };
    EXPECT_EQ(RunKernel([&](DeviceCall& call) { LaunchBody(call, blocks, threads, note); }),
              absl::OkStatus());
    return order;
  };
  EXPECT_FALSE(std::ranges::is_sorted(order_of(16, 1, 1)));
  EXPECT_FALSE(std::ranges::is_sorted(order_of(1, 512, 32)));
  const auto lanes_are_in_order = [&] { return std::ranges::is_sorted(order_of(1, 32, 1)); };
  EXPECT_FALSE(lanes_are_in_order() && lanes_are_in_order() && lanes_are_in_order());
}

// The pool rounds the size up to 512 bytes, and the guard still comes right after the buffer.
TEST_F(PlantedFault, AWriteJustOutsideABuffer) {
  for (const int index : {-1, 4}) {
    const absl::Status status = RunKernel([&](DeviceCall& call) {
      LaunchBody(call, 1, 1, [data = call.Temporary<float>(4), index] { data[index] = 0; });
    });
    EXPECT_THAT(status.message(), HasSubstr("a write outside a buffer of 16 bytes"));
    ForgetFault();
  }
}

TEST_F(PlantedFault, AHostReadOfDeviceMemoryIsFatal) {
  const RefPtr<Buffer> buffer = FirstGpu().Allocate(8);
  ASSERT_EQ(FirstGpu().Synchronize(), absl::OkStatus());
  EXPECT_DEATH(static_cast<void>(*static_cast<volatile char*>(buffer->data()) == 1), "");
}

TEST_F(PlantedFault, NewAndFreedMemoryIsPoisonedThoughThePoolReusesIt) {
  const auto kernel = [](DeviceCall& call) {
    const double one = 1;
    auto* result = call.Temporary<double>(2);
    RefPtr<Buffer> buffer = FirstGpu().Allocate(8);
    call.Update(FirstGpu().CopyFromHost(&one, 8, *buffer));
    const auto* freed = static_cast<const double*>(buffer->data());
    buffer = nullptr;
    LaunchBody(call, 1, 1, [=] { result[0] = *freed; });
    EXPECT_THAT(call.gpu()->CopyOnDevice(freed, 8, result).message(), HasSubstr("inside a buffer"));
    EXPECT_THAT(Download(call, result, 2), Each(testing::IsNan()));
    EXPECT_EQ(call.Temporary<double>(1), freed);
    EXPECT_THAT(Download(call, freed, 1), Each(testing::IsNan()));
  };
  EXPECT_EQ(RunKernel(kernel), absl::OkStatus());
}

}  // namespace
}  // namespace backtape::internal::simulator
