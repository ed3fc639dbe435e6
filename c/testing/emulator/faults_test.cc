// Faults that are planted in the backend must fail on the emulated device. And the parts of the
// backend that no op reaches at a size which a test can afford.

#include <cmath>
#include <cstdint>
#include <cstring>
#include <memory>
#include <numeric>
#include <utility>
#include <vector>

#include "c/kernels/plans/strided_layout.h"
#include "c/runtime/gpus.h"
#include "c/testing/emulator/emulated_gpu.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace backtape::internal {
namespace {

using ::testing::HasSubstr;

// Whether the known answers come out on a device of this kind.
template <typename Runtime>
absl::Status CheckOn() {
  GpuDevice device(0, std::make_unique<Runtime>());
  EXPECT_EQ(device.Start(), absl::OkStatus());
  return CheckKnownAnswers(device);
}

TEST(PlantedFault, NoneIsFoundWhereThereIsNone) {
  EXPECT_EQ(CheckOn<EmulatedGpu>(), absl::OkStatus());
}

TEST(PlantedFault, SwappedLeadingDimensions) {
  struct Faulty : EmulatedGpu {
    absl::Status Gemm(const CublasGemm& gemm) override {
      CublasGemm swapped = gemm;
      std::swap(swapped.lda, swapped.ldb);
      return EmulatedGpu::Gemm(swapped);
    }
  };
  EXPECT_THAT(CheckOn<Faulty>().message(), HasSubstr("lda is 3, but the matrix has 4 rows"));
}

TEST(PlantedFault, WritePastTheEnd) {
  struct Faulty : EmulatedGpu {
    absl::Status Launch(const KernelLaunch& launch) override {
      KernelLaunch longer = launch;
      // Only the reduction has one block, and its next would store a second row of sums.
      if (longer.blocks == 1) ++longer.blocks;
      return EmulatedGpu::Launch(longer);
    }
  };
  EXPECT_THAT(CheckOn<Faulty>().message(), HasSubstr("a write outside a buffer of 16 bytes"));
}

TEST(PlantedFault, ReadBeforeTheWait) {
  struct Faulty : EmulatedGpu {
    absl::Status CopyToHost(const void* from, size_t bytes, void* to) override {
      staged.resize(bytes);
      const absl::Status status = EmulatedGpu::CopyToHost(from, bytes, staged.data());
      // The error flag is read properly.
      if (bytes == sizeof(ErrorFlag)) {
        EXPECT_EQ(Synchronize(), absl::OkStatus());
      }
      std::memcpy(to, staged.data(), bytes);
      return status;
    }
    std::vector<char> staged = std::vector<char>(sizeof(ErrorFlag));
  };
  EXPECT_THAT(CheckOn<Faulty>().message(), HasSubstr("it computed [nan"));
}

TEST(PlantedFault, TensorFloat32ThatCannotBeTurnedOff) {
  struct Faulty : EmulatedGpu {
    absl::Status Gemm(const CublasGemm& gemm) override {
      CublasGemm rounded = gemm;
      rounded.allow_tf32 = true;
      return EmulatedGpu::Gemm(rounded);
    }
  };
  EXPECT_THAT(CheckOn<Faulty>().message(), HasSubstr("where the answer is"));
}

class DeviceTest : public testing::Test {
 protected:
  void SetUp() override { ASSERT_EQ(gpu_.Start(), absl::OkStatus()); }

  double* Upload(const std::vector<double>& values) {
    void* data = gpu_.Allocate(values.size() * sizeof(double));
    EXPECT_EQ(gpu_.CopyToDevice(values.data(), values.size() * sizeof(double), data),
              absl::OkStatus());
    return static_cast<double*>(data);
  }

  std::vector<double> Download(const double* data, size_t count) {
    std::vector<double> values(count);
    EXPECT_EQ(gpu_.CopyToHost(data, count * sizeof(double), values.data()), absl::OkStatus());
    EXPECT_EQ(gpu_.Synchronize(), absl::OkStatus());
    return values;
  }

  EmulatedGpu gpu_;
};

TEST_F(DeviceTest, AHostReadOfDeviceMemoryIsFatal) {
  const volatile double* data = Upload({1});
  ASSERT_EQ(gpu_.Synchronize(), absl::OkStatus());
  EXPECT_DEATH(static_cast<void>(*data == 1), "");
}

TEST_F(DeviceTest, NewAndFreedMemoryIsPoisoned) {
  double* freed = Upload({1});
  double* result = Upload({2});
  EXPECT_TRUE(std::isnan(Download(static_cast<double*>(gpu_.Allocate(8)), 1)[0]));
  gpu_.Free(freed, sizeof(double));
  const HostKernel copy = [](const void* argument, int64_t /*begin*/, int64_t /*end*/) {
    const auto* pointers = static_cast<double* const*>(argument);
    *pointers[1] = *pointers[0];
  };
  double* const pointers[] = {freed, result};
  ASSERT_EQ(gpu_.Launch({reinterpret_cast<const void*>(copy), pointers, sizeof(pointers), 1}),
            absl::OkStatus());
  EXPECT_TRUE(std::isnan(Download(result, 1)[0]));
  EXPECT_THAT(gpu_.CopyOnDevice(freed, 8, result).message(), HasSubstr("inside a buffer"));
}

// A limit of 4 stands for the 2^31 - 1 of cuBLAS's arguments.
TEST_F(DeviceTest, ProductsBeyondTheLimitsOfCublasAreSplit) {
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
    const int64_t before = gpu_.counts().products;
    ASSERT_EQ(RunGemm(gpu_, gemm, /*allow_tf32=*/false, /*limit=*/4), absl::OkStatus());
    EXPECT_GT(gpu_.counts().products - before, 1);
    EXPECT_EQ(Download(product, expected.size()), expected) << choice;
  }
}

TEST(Divisor, AgreesWithDivisionOnBothSidesOf32Bits) {
  std::vector<int64_t> numbers = {3, 7, 10, 641, 1000003};
  for (int bits : {1, 5, 16, 30, 31, 32, 58}) {
    for (int64_t step : {-1, 0, 1}) numbers.push_back((int64_t{1} << bits) + step);
  }
  for (int64_t divisor : numbers) {
    for (int64_t number : numbers) {
      const Divisor::Result result = Divisor(divisor).Divide(number);
      EXPECT_EQ(result.quotient, number / divisor) << number << " / " << divisor;
      EXPECT_EQ(result.remainder, number % divisor) << number << " % " << divisor;
    }
  }
}

}  // namespace
}  // namespace backtape::internal
