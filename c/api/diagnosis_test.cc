// Memory counts, the check for NaN, pictures of tapes and the profiler.

#include <cstdint>

#include "c/api/test_support.h"
#include "c/c_api.h"
#include "gtest/gtest.h"

namespace backtape {
namespace {

TEST(MemoryInfoTest, FollowsTensors) {
  int64_t before = 0;
  int64_t current = 0;
  int64_t peak = 0;
  EXPECT_OK(BT_DeviceResetPeakMemory("CPU:0"));
  EXPECT_OK(BT_DeviceMemoryInfo("CPU:0", &before, &peak));
  const Owned<BT_Tensor> kept = Vector({1, 2});
  Vector({1, 2, 3}).reset();
  EXPECT_OK(BT_DeviceMemoryInfo("CPU:0", &current, &peak));
  EXPECT_EQ(current - before, 16);
  EXPECT_EQ(peak - before, 40);

  EXPECT_INVALID(BT_DeviceMemoryInfo(nullptr, &current, &peak), "device");
  EXPECT_INVALID(BT_DeviceMemoryInfo("CPU:0", nullptr, &peak), "current");
  EXPECT_INVALID(BT_DeviceMemoryInfo("CPU:0", &current, nullptr), "peak");
  EXPECT_TRUE(Fails(BT_DeviceMemoryInfo("TPU:0", &current, &peak), BT_NOT_FOUND, "TPU:0"));
  EXPECT_INVALID(BT_DeviceResetPeakMemory(nullptr), "device");
  EXPECT_TRUE(Fails(BT_DeviceResetPeakMemory("TPU:0"), BT_NOT_FOUND, "TPU:0"));
}

}  // namespace
}  // namespace backtape
