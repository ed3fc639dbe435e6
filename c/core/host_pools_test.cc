// What the host's pools keep, and when they give it back.

#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <memory>
#include <thread>
#include <vector>

#include "absl/base/config.h"
#include "c/core/block_pool.h"
#include "c/core/buffer.h"
#include "c/core/host_allocator.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace backtape::internal {
namespace {

using std::chrono::seconds;
using ::testing::IsEmpty;
using ::testing::UnorderedElementsAre;

class BlockPoolTest : public testing::Test {
 protected:
  void TearDown() override {
    Sweep(BlockPool::Time::max());
    for (void* block : taken_) std::free(block);
  }

  void* Keep(size_t bytes, BlockPool::Time now) {
    void* block = std::malloc(BlockPool::RoundUp(bytes));
    pool_.Keep(block, bytes, now);
    return block;
  }

  std::vector<void*> Sweep(BlockPool::Time cutoff) {
    std::vector<void*> idle;
    for (auto* block = pool_.TakeIdle(cutoff); block != nullptr; block = block->next) {
      taken_.push_back(idle.emplace_back(block));
    }
    return idle;
  }

  BlockPool pool_;
  std::vector<void*> taken_;
};

TEST_F(BlockPoolTest, GivesUpOnlyTheBlocksThatHaveBeenIdle) {
  void* const old_small = Keep(2048, seconds(1));
  void* const old_large = Keep(65536, seconds(2));
  void* const recent = Keep(2048, seconds(7));
  EXPECT_THAT(Sweep(seconds(0)), IsEmpty());
  EXPECT_EQ(pool_.oldest_left(), seconds(1));
  EXPECT_THAT(Sweep(seconds(2)), UnorderedElementsAre(old_small, old_large));
  EXPECT_EQ(pool_.oldest_left(), seconds(7));
  EXPECT_EQ(pool_.held_bytes(), 2048);
  EXPECT_THAT(Sweep(seconds(7)), UnorderedElementsAre(recent));
  EXPECT_EQ(pool_.oldest_left(), BlockPool::Time::max());
  EXPECT_EQ(pool_.Take(2048), nullptr);
}

TEST_F(BlockPoolTest, ABlockInUseDoesNotKeepOthersOfItsSize) {
  void* const spare = Keep(5000, seconds(1));
  void* const busy = Keep(5000, seconds(1));
  ASSERT_EQ(pool_.Take(5000), busy);
  pool_.Keep(busy, 5000, seconds(20));
  EXPECT_THAT(Sweep(seconds(10)), UnorderedElementsAre(spare));
  EXPECT_EQ(pool_.held_bytes(), BlockPool::RoundUp(5000));
}

#if !defined(ABSL_HAVE_ADDRESS_SANITIZER) && !defined(ABSL_HAVE_THREAD_SANITIZER)
size_t ResidentMegabytes() {
  size_t size = 0;
  size_t pages = 0;
  std::ifstream("/proc/self/statm") >> size >> pages;
  return pages * getpagesize() >> 20;
}

TEST(HostPoolsTest, ReleasingReturnsBlocksOfEverySizeToTheSystem) {
  for (const size_t bytes : {size_t{1500}, size_t{100} << 10, size_t{32} << 20}) {
    const size_t before = ResidentMegabytes();
    {
      std::vector<std::unique_ptr<Scratch<char>>> blocks((size_t{64} << 20) / bytes);
      for (auto& block : blocks) {
        block = std::make_unique<Scratch<char>>(bytes);
        std::memset(block->data(), 1, bytes);
      }
    }
    ASSERT_GT(ResidentMegabytes(), before + 48) << bytes;
    MemoryOf(CpuDevice()).ReleasePooledMemory();
    EXPECT_LT(ResidentMegabytes(), before + 8) << bytes;
  }
}

TEST(HostPoolsTest, ReleasingEmptiesThisThreadsCacheAndLeavesItOpen) {
  FreeHost(AllocateHost(100), 100);
  ASSERT_GT(thread_cache.held_bytes(), 0);
  ReleasePooledHostMemory();
  EXPECT_EQ(thread_cache.held_bytes(), 0);
  FreeHost(AllocateHost(100), 100);
  EXPECT_EQ(thread_cache.held_bytes(), 128);
}

TEST(HostPoolsTest, AForkedChildFindsThePoolUnlocked) {
  std::atomic<bool> stop = false;
  std::thread busy([&] {
    while (!stop) const Scratch<char> block(2 << 20);
  });
  for (int i = 0; i < 30; ++i) {
    const pid_t child = fork();
    if (child == 0) {
      FreeHost(AllocateHost(2 << 20), 2 << 20);
      ReleasePooledHostMemory();
      _exit(0);
    }
    int status = -1;
    waitpid(child, &status, 0);
    EXPECT_EQ(status, 0);
  }
  stop = true;
  busy.join();
}
#endif

TEST(BufferClaimTest, TheFirstSideToClaimABufferKeepsIt) {
  const RefPtr<Buffer> weights = MemoryOf(CpuDevice()).Allocate(8);
  EXPECT_TRUE(weights->ClaimForVariables());
  EXPECT_FALSE(weights->ClaimForOutsiders());
  EXPECT_TRUE(weights->ClaimForVariables());

  const RefPtr<Buffer> exported = MemoryOf(CpuDevice()).Allocate(8);
  EXPECT_TRUE(exported->ClaimForOutsiders());
  EXPECT_FALSE(exported->ClaimForVariables());
  EXPECT_FALSE(BorrowHostBuffer("data", nullptr, nullptr)->ClaimForVariables());
}

}  // namespace
}  // namespace backtape::internal
