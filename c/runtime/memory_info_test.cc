#include "c/runtime/memory_info.h"

#include <cstdint>
#include <future>
#include <thread>
#include <vector>

#include "c/ops/array_ops.h"
#include "c/runtime/devices.h"
#include "c/tensor/device_scope.h"
#include "c/tensor/tensor.h"
#include "gtest/gtest.h"

namespace backtape {
namespace {

Tensor Bytes(int64_t count) { return Constant(std::vector<uint8_t>(count)); }

class MemoryInfoTest : public testing::Test {
 protected:
  MemoryInfoTest() {
    // The first op makes the default runtime, which has tensors of its own.
    EXPECT_TRUE(Reshape(Bytes(1), {}).ok());
    ResetPeakMemory(device_);
    base_ = GetMemoryInfo(device_).current;
  }

  int64_t current() const { return GetMemoryInfo(device_).current - base_; }
  int64_t peak() const { return GetMemoryInfo(device_).peak - base_; }

  const Device& device_ = **DefaultDevice();
  int64_t base_;
};

TEST_F(MemoryInfoTest, IsExactForTensorsOfAnySize) {
  for (const int64_t size : {0, 1, 100, 5000, 1 << 20}) {
    ResetPeakMemory(device_);
    {
      const Tensor kept = Bytes(size);
      EXPECT_TRUE(Bytes(2 * size).ok());
      EXPECT_EQ(current(), size);
    }
    EXPECT_EQ(current(), 0);
    EXPECT_EQ(peak(), 3 * size);
  }
}

TEST_F(MemoryInfoTest, AResetBringsThePeakDownToWhatIsLive) {
  const Tensor kept = Bytes(40);
  EXPECT_TRUE(Bytes(1000).ok());
  ResetPeakMemory(device_);
  EXPECT_EQ(peak(), 40);
}

TEST_F(MemoryInfoTest, AViewAndAFailedAllocationAddNothing) {
  const Tensor x = Bytes(64);
  const Tensor view = Reshape(x, {8, 8});
  EXPECT_EQ(current(), 64);
  EXPECT_FALSE(Zeros({int64_t{1} << 50}).ok());
  EXPECT_EQ(current(), 64);
  EXPECT_LT(peak(), 128);
}

TEST_F(MemoryInfoTest, EachDeviceHasItsOwnCount) {
  const DeviceScope on_host(CpuDevice());
  const Tensor x = Bytes(64);
  EXPECT_EQ(current(), &device_ == &CpuDevice() ? 64 : 0);
}

TEST_F(MemoryInfoTest, CountsWhatOtherThreadsMakeAndFree) {
  Tensor theirs;
  Tensor ours = Bytes(7);
  std::promise<void> made;
  std::promise<void> counted;
  std::thread thread([&] {
    theirs = Bytes(10);
    theirs = Bytes(100);
    made.set_value();
    counted.get_future().wait();
    ours = Tensor();
  });
  made.get_future().wait();
  EXPECT_EQ(current(), 107);
  counted.set_value();
  thread.join();
  EXPECT_EQ(current(), 100);
  theirs = Tensor();
  EXPECT_EQ(current(), 0);
}

}  // namespace
}  // namespace backtape
