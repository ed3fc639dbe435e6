// The backend's stream, pool, uploader and cuBLAS calls, over the stand-ins for CUDA.

#include <cuda_runtime_api.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <numeric>
#include <string>
#include <thread>
#include <vector>

#include "c/backtape.h"
#include "c/kernels/gpu/gpu_backend.h"
#include "c/testing/simulator/peer.h"
#include "c/testing/simulator/test_support.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace backtape::internal::simulator {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

constexpr size_t kMebibyte = size_t{1} << 20;

class RuntimeTest : public FaultsTest {
 protected:
  void TearDown() override {
    FaultsTest::TearDown();
    simulated_.set_capacity(SimulatedGpu::kDefaultCapacity);
  }

  double* Upload(const std::vector<double>& values) {
    const RefPtr<Buffer>& buffer = buffers_.emplace_back(FirstGpu().Allocate(8 * values.size()));
    EXPECT_EQ(gpu_.CopyToDevice(values.data(), 8 * values.size(), buffer->data()),
              absl::OkStatus());
    return static_cast<double*>(buffer->data());
  }

  std::vector<double> Download(const double* data, size_t count) {
    std::vector<double> values(count);
    EXPECT_EQ(gpu_.CopyToHost(data, count * sizeof(double), values.data()), absl::OkStatus());
    EXPECT_EQ(gpu_.Synchronize(), absl::OkStatus());
    return values;
  }

  GpuRuntime& gpu_ = FirstGpu().runtime();
  const SimulatedGpu simulated_{0};
  std::vector<RefPtr<Buffer>> buffers_;
};

TEST_F(RuntimeTest, UploadsWaitOnlyWhenTheWholeRingIsInFlight) {
  constexpr size_t kCount = kMebibyte / sizeof(double);
  const GpuDevice& fresh = NewDevice();
  std::vector<RefPtr<Buffer>> buffers;
  const int64_t waits = simulated_.counts().waits;
  for (int i = 0; i < 40; ++i) {
    if (i == 15) {
      EXPECT_EQ(simulated_.counts().waits, waits);
    }
    const std::vector<double> values(kCount, i);
    buffers.push_back(fresh.Allocate(kMebibyte));
    ASSERT_EQ(fresh.CopyFromHost(values.data(), kMebibyte, *buffers.back()), absl::OkStatus());
  }
  for (int i = 0; i < 40; ++i) {
    std::vector<double> values(kCount);
    ASSERT_EQ(fresh.CopyToHost(*buffers[i], kMebibyte, values.data()), absl::OkStatus());
    EXPECT_EQ(std::ranges::count(values, i), kCount) << i;
  }
}

TEST_F(RuntimeTest, AnUploadMayBeLargerThanTheRing) {
  std::vector<double> values(20 * kMebibyte / sizeof(double) + 3);
  std::iota(values.begin(), values.end(), 0);
  EXPECT_TRUE(Download(Upload(values), values.size()) == values);
}

TEST_F(RuntimeTest, AnotherStreamCanBeMadeToWait) {
  for (const intptr_t stream : {intptr_t{1}, intptr_t{2}, SimulatedPeerNewStream()}) {
    const double* data = Upload({static_cast<double>(stream)});
    ASSERT_EQ(gpu_.OrderBefore(stream), absl::OkStatus());
    double seen = 0;
    ASSERT_EQ(SimulatedPeerDownload(&seen, data, 8, stream), 0);
    EXPECT_EQ(seen, static_cast<double>(stream));
  }
}

TEST_F(RuntimeTest, CanWaitForAllOtherStreams) {
  double* data = Upload({1, 2});
  ASSERT_EQ(gpu_.Synchronize(), absl::OkStatus());
  const double values[] = {3, 4};
  ASSERT_EQ(SimulatedPeerUpload(data, values, 8, /*stream=*/1), 0);
  ASSERT_EQ(SimulatedPeerUpload(data + 1, values + 1, 8, SimulatedPeerNewStream()), 0);
  EXPECT_THAT(Download(data, 2), ElementsAre(1, 2));
  ASSERT_EQ(gpu_.OrderAfterAllStreams(), absl::OkStatus());
  EXPECT_THAT(Download(data, 2), ElementsAre(3, 4));
}

TEST_F(RuntimeTest, ACallLeavesTheThreadsDeviceAndLastErrorAlone) {
  std::thread([&] {
    ASSERT_EQ(cudaSetDevice(1), cudaSuccess);
    EXPECT_THAT(Download(Upload({1}), 1), ElementsAre(1));
    EXPECT_EQ(gpu_.Allocate(2 * SimulatedGpu::kDefaultCapacity), nullptr);
    EXPECT_EQ(cudaGetLastError(), cudaSuccess);
    int ordinal = 0;
    ASSERT_EQ(cudaGetDevice(&ordinal), cudaSuccess);
    EXPECT_EQ(ordinal, 1);
  }).join();
}

TEST_F(RuntimeTest, ThreadsShareTheStreamAndThePool) {
  std::vector<std::jthread> threads;
  for (const float value : {1, 2, 3, 4}) {
    threads.emplace_back([value] {
      for (int64_t rows = 1; rows < 30; ++rows) {
        const Tensor x = Constant(std::vector<float>(2 * rows, value), {rows, 2});
        EXPECT_THAT(MatMul(x + 1, x, true).ToVector<float>().value(),
                    testing::Each(rows * value * (value + 1)));
      }
    });
  }
}

TEST_F(RuntimeTest, ASmallBlockIsReusedWithoutACallOfCuda) {
  gpu_.Free(gpu_.Allocate(9000), 9000);
  const int64_t allocations = simulated_.counts().allocations;
  gpu_.Free(gpu_.Allocate(9216), 9216);
  EXPECT_EQ(simulated_.counts().allocations, allocations);
}

TEST_F(RuntimeTest, ThePoolKeepsMemoryOverAWaitAndGivesItBackOnRequest) {
  gpu_.ReleasePooledMemory();
  const size_t before = simulated_.bytes_reserved();
  for (const bool waits : {true, false}) {
    for (const size_t bytes : {kMebibyte, 40 * kMebibyte}) gpu_.Free(gpu_.Allocate(bytes), bytes);
    if (waits) {
      ASSERT_EQ(gpu_.Synchronize(), absl::OkStatus());
    }
    EXPECT_EQ(simulated_.bytes_reserved(), before + 41 * kMebibyte);
    ReleasePooledMemory(FirstGpu());
    EXPECT_EQ(simulated_.bytes_reserved(), before);
  }
}

TEST_F(RuntimeTest, KeptBlocksMakeWayForAnotherSize) {
  gpu_.ReleasePooledMemory();
  simulated_.set_capacity(simulated_.bytes_reserved() + 3 * kMebibyte);
  gpu_.Free(gpu_.Allocate(2 * kMebibyte), 2 * kMebibyte);
  const RefPtr<Buffer> larger = FirstGpu().Allocate(3 * kMebibyte);
  EXPECT_TRUE(larger);
  EXPECT_FALSE(FirstGpu().Allocate(1));
  EXPECT_EQ(gpu_.Synchronize(), absl::OkStatus());
}

TEST_F(RuntimeTest, IdleMemoryGoesBackWithoutARequest) {
  const GpuDevice& device = NewDevice(std::chrono::milliseconds(20));
  const size_t before = simulated_.bytes_reserved();
  RefPtr<Buffer> buffer = device.Allocate(100 * kMebibyte);
  EXPECT_EQ(simulated_.bytes_reserved(), before + 100 * kMebibyte);
  buffer = nullptr;
  // The test's own time limit ends a wait in vain.
  while (simulated_.bytes_reserved() > before) {
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
}

TEST_F(RuntimeTest, AnotherLibrarysFaultFailsEveryCallAndSaysThatItLasts) {
  const Tensor x = Constant<float>({1}, {1, 1});
  // This leaves the pool a block for the results below.
  ASSERT_EQ(MatMul(x, x).status(), absl::OkStatus());
  ASSERT_EQ(SimulatedPeerFail(/*stream=*/1), 0);
  ASSERT_NE(SimulatedPeerSynchronize(/*stream=*/1), 0);
  // The last two need a new block, and running out of memory is not what has happened to them.
  for (const absl::Status& status :
       {x.ToVector<float>().status(), Exp(x).status(), MatMul(x, x).status(),
        Zeros({1 << 24}).status(),
        RunKernel([](DeviceCall& call) { call.Temporary<float>(1 << 24); })}) {
    EXPECT_THAT(status.message(),
                AllOf(HasSubstr("assertion failed"), HasSubstr("cannot use the GPU again")));
  }
}

// Each call of CUDA in some work fails in turn, with an error that does not last.
TEST_F(RuntimeTest, AFailedCallIsReportedAndTheNextTryWorks) {
  const auto work = [] {
    ReleasePooledMemory(FirstGpu());
    const Tensor x = Constant<float>({1, 2, 3, 4}, {2, 2});
    return AxisScatterAdd(x, Constant({1, 1}), MatMul(x, x)).ToVector<float>();
  };
  int failures = 0;
  for (int position = 0, calls = 0; position <= calls; ++position) {
    calls = 0;
    absl::StatusOr<std::vector<float>> result;
    {
      const Interceptor fail_one([&](absl::string_view name) {
        // The sweeper of another test's pool calls the first. The others fail only in a lasting
        // way.
        for (const char* spared :
             {"cudaMemPoolGetAttribute", "cudaFreeAsync", "cudaStreamSynchronize"}) {
          if (name == spared) return cudaSuccess;
        }
        return calls++ == position ? cudaErrorInvalidValue : cudaSuccess;
      });
      result = work();
    }
    if (!result.ok()) {
      ++failures;
      EXPECT_THAT(result.status().message(),
                  AllOf(HasSubstr("a fault was injected"), Not(HasSubstr("again"))));
      result = work();
    }
    EXPECT_THAT(result.value(), ElementsAre(1, 2, 25, 36)) << "call " << position;
  }
  EXPECT_GE(failures, 10);
}

TEST_F(RuntimeTest, CublasStartsOnALaterTryIfThereWasNoMemoryForIt) {
  const GpuDevice& fresh = NewDevice();
  const RefPtr<Buffer> buffer = fresh.Allocate(8);
  const BatchedGemm gemm = {.dtype = DType::kFloat32,
                            .m = 1,
                            .n = 1,
                            .k = 1,
                            .a = {buffer->data(), 1},
                            .b = {buffer->data(), 1},
                            .c = {static_cast<float*>(buffer->data()) + 1, 1}};
  simulated_.set_capacity(simulated_.bytes_reserved());
  EXPECT_TRUE(absl::IsResourceExhausted(RunGemm(fresh.runtime(), gemm, false)));
  simulated_.set_capacity(SimulatedGpu::kDefaultCapacity);
  EXPECT_EQ(RunGemm(fresh.runtime(), gemm, false), absl::OkStatus());
  EXPECT_EQ(fresh.Synchronize(), absl::OkStatus());
}

// A limit of 4 stands for kLargestCublasSize.
TEST_F(RuntimeTest, ProductsBeyondTheLimitsOfCublasAreSplit) {
  constexpr int64_t kBatch = 5;
  constexpr int64_t kMatrix = 64;
  std::vector<double> values(kBatch * kMatrix);
  std::iota(values.begin(), values.end(), -100);
  const double* factors = Upload(values);
  for (int choice = 0; choice < 32; ++choice) {
    const auto has = [&](int bit) { return (choice >> bit & 1) != 0; };
    const auto size = [&](int bit) { return int64_t{has(bit) ? 7 : 3}; };
    const int64_t m = size(0);
    const int64_t n = size(1);
    const int64_t k = size(2);
    const auto op = [&](int bit) { return has(bit) ? MatrixOp::kTranspose : MatrixOp::kNone; };
    const int64_t lda = (has(3) ? m : k) + 1;
    const int64_t ldb = has(4) ? k : n;
    std::vector<double> expected(kBatch * m * n, 1);
    double* product = Upload(expected);
    for (int64_t i = 0; i < kBatch * m * n; ++i) {
      const int64_t row = i / n % m;
      const int64_t column = i % n;
      for (int64_t p = 0; p < k; ++p) {
        expected[i] += values[i / (m * n) * kMatrix + (has(3) ? p * lda + row : row * lda + p)] *
                       values[has(4) ? column * ldb + p : p * ldb + column];
      }
    }
    const BatchedGemm gemm = {.dtype = DType::kFloat64,
                              .m = m,
                              .n = n,
                              .k = k,
                              .a = {factors, lda, kMatrix, op(3)},
                              .b = {factors, ldb, 0, op(4)},
                              .c = {product, n, m * n},
                              .batch = kBatch,
                              .accumulate = true};
    const int64_t before = simulated_.counts().products;
    ASSERT_EQ(RunGemm(gpu_, gemm, /*allow_tf32=*/false, /*limit=*/4), absl::OkStatus());
    EXPECT_GT(simulated_.counts().products - before, 1);
    EXPECT_EQ(Download(product, expected.size()), expected) << choice;
  }
}

}  // namespace
}  // namespace backtape::internal::simulator
