// Dtypes, shapes, attributes and memory.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <new>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "absl/base/config.h"
#include "absl/strings/string_view.h"
#include "c/core/attribute.h"
#include "c/core/buffer.h"
#include "c/core/device.h"
#include "c/core/dtype.h"
#include "c/core/dtype_dispatch.h"
#include "c/core/element_types.h"
#include "c/core/host_allocator.h"
#include "c/core/ref_counted.h"
#include "c/core/shape.h"
#include "c/core/thread_cache.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace backtape::internal {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

TEST(IntList, GrowsCopiesAndMovesAcrossItsInlineLimit) {
  IntList list;
  std::vector<int64_t> expected;
  for (int64_t i = 0; i < 20; ++i) {
    IntList copy = list;
    copy.append(copy);
    list.push_back(i);
    const IntList moved = std::move(copy);
    std::vector<int64_t> twice = expected;
    twice.insert(twice.end(), expected.begin(), expected.end());
    EXPECT_EQ(std::vector<int64_t>(moved.begin(), moved.end()), twice);
    expected.push_back(i);
  }
  EXPECT_EQ(std::vector<int64_t>(list.begin(), list.end()), expected);
  list.resize(2);
  list.resize(3, 7);
  EXPECT_EQ(list, (IntList{0, 1, 7}));
}

TEST(DTypeTest, NamesRoundTrip) {
  for (int i = 1; i < kNumDTypes; ++i) {
    const auto dtype = static_cast<DType>(i);
    EXPECT_EQ(DTypeFromName(DTypeName(dtype)), dtype);
  }
  EXPECT_EQ(DTypeName(DType::kFloat32), "float32");
  EXPECT_EQ(DTypeFromName("invalid"), std::nullopt);
}

TEST(DTypeTest, AnUnknownNumberIsInvalid) {
  const auto unknown = static_cast<DType>(200);
  EXPECT_EQ(DTypeName(unknown), "invalid");
  EXPECT_EQ(DTypeSize(unknown), 0);
  EXPECT_FALSE(kComputeTypes.Contains(unknown));
}

TEST(DTypeTest, SetsListTheirMembers) {
  EXPECT_EQ((kIndexTypes | kBoolTypes).ToString(), "bool, int32, int64");
  EXPECT_TRUE(IsDifferentiable(DType::kFloat64));
  EXPECT_TRUE(IsDifferentiable(DType::kComplex64));
  EXPECT_FALSE(IsDifferentiable(DType::kInt64));
}

TEST(DTypeTest, DispatchFindsTheTypeAndItsSize) {
  ForEachType(ElementTypes{}, []<typename T>() {
    constexpr DType kDType = DTypeOf<T>();
    EXPECT_EQ(DTypeSize(kDType), sizeof(T));
    EXPECT_EQ(Dispatch(ElementTypes{}, kDType, []<typename U>() { return DTypeOf<U>(); }), kDType);
    EXPECT_EQ(DispatchBySize(kDType, []<typename U>() { return sizeof(U); }), sizeof(T));
  });
}

TEST(ShapeTest, CountsAndPrints) {
  const Shape shape = {2, 3, 4};
  EXPECT_EQ(shape.ToString(), "[2, 3, 4]");
  EXPECT_EQ(NumElements(shape), 24);
  EXPECT_EQ(NumElements(Shape{}), 1);
  EXPECT_THAT(Sizes(shape, 1), ElementsAre(3, 4));
  EXPECT_THAT(Sizes(shape, 1, 2), ElementsAre(3));
  EXPECT_NE(shape, (Shape{2, 3}));
  EXPECT_NE(shape, (Shape{2, 3, 5}));
}

TEST(ShapeTest, ExplainsWhatIsInvalid) {
  EXPECT_TRUE(CheckShape({0, kMaxElements}).ok());
  EXPECT_TRUE(CheckShape(std::vector<int64_t>(kMaxRank, 1)).ok());
  EXPECT_THAT(CheckShape({2, -1}).ToString(), HasSubstr("[2, -1] has a negative size"));
  EXPECT_THAT(CheckShape({0, 2, kMaxElements}).ToString(), HasSubstr("more than 2^58"));
  EXPECT_THAT(CheckShape({kMaxElements, kMaxElements}).ToString(), HasSubstr("more than 2^58"));
  EXPECT_THAT(CheckShape(std::vector<int64_t>(kMaxRank + 1, 1)).ToString(), HasSubstr("rank 17"));
}

TEST(ShapeTest, Broadcasts) {
  Shape shape = {3, 1};
  ASSERT_TRUE(BroadcastInto(shape, {2, 1, 0}));
  EXPECT_EQ(shape, (Shape{2, 3, 0}));
  EXPECT_FALSE(BroadcastInto(shape, {2, 1}));
  EXPECT_EQ(shape, (Shape{2, 3, 0}));

  EXPECT_TRUE(BroadcastsTo({3, 1}, {2, 3, 4}));
  EXPECT_FALSE(BroadcastsTo({3}, {1}));
  EXPECT_FALSE(BroadcastsTo({1, 3}, {3}));
}

TEST(AttributeTest, KeepsItsKindAndValue) {
  const auto describe = [](const Attribute& attribute) {
    return std::string(AttributeKindName(attribute.kind())) + " " + attribute.ToString();
  };
  EXPECT_EQ(describe(true), "bool true");
  EXPECT_EQ(describe(-3), "int -3");
  EXPECT_EQ(describe(0.5), "float 0.5");
  EXPECT_EQ(describe(DType::kUInt8), "dtype uint8");
  EXPECT_EQ(describe(IntList{1, 0}), "int list [1, 0]");
  EXPECT_EQ(describe("SAME"), "string \"SAME\"");
  EXPECT_EQ(describe(static_cast<const char*>(nullptr)), "string \"\"");
  EXPECT_TRUE(Attribute(1) == Attribute(int64_t{1}));
  EXPECT_FALSE(Attribute(1) == Attribute(1.0));
}

// On both sides of the limits of the size classes and of the pools.
constexpr size_t kBlockSizes[] = {0, 1, 64, 65, 1024, 1025, 1152, 1153, 70000, (2 << 20) + 1};

// A block that checks, when it is freed, that nothing else has written to it.
class FilledBlock {
 public:
  FilledBlock(size_t bytes, char fill) : bytes_(bytes), fill_(fill), block_(bytes) {
    EXPECT_EQ(reinterpret_cast<uintptr_t>(block_.data()) % kHostAlignment, 0);
    std::memset(block_.data(), fill, bytes);
  }
  ~FilledBlock() {
    EXPECT_EQ(absl::string_view(block_.data(), bytes_).find_first_not_of(fill_),
              absl::string_view::npos);
  }

 private:
  size_t bytes_;
  char fill_;
  Scratch<char> block_;
};

using Blocks = std::vector<std::unique_ptr<FilledBlock>>;

Blocks AllocateBlocks() {
  Blocks blocks;
  for (int copy = 0; copy < 2; ++copy) {
    for (size_t bytes : kBlockSizes) {
      blocks.push_back(std::make_unique<FilledBlock>(bytes, static_cast<char>(blocks.size())));
    }
  }
  return blocks;
}

// What a thread's cache holds once it has been given the result of `AllocateBlocks`.
size_t CachedBytesOfBlocks() {
  size_t total = 0;
#if !defined(ABSL_HAVE_ADDRESS_SANITIZER) && !defined(ABSL_HAVE_THREAD_SANITIZER)
  for (size_t bytes : kBlockSizes) {
    if (bytes <= ThreadCache::kLargestBlock) total += 2 * ThreadCache::RoundUp(bytes);
  }
#endif
  return total;
}

TEST(HostAllocatorTest, AnotherThreadMayFree) {
  std::vector<std::thread> threads(4);
  for (std::thread& thread : threads) {
    thread = std::thread([blocks = AllocateBlocks()]() mutable {
      blocks.clear();
      EXPECT_EQ(thread_cache.held_bytes(), CachedBytesOfBlocks());
      blocks = AllocateBlocks();
      EXPECT_EQ(thread_cache.held_bytes(), 0) << "the freeing thread should reuse the blocks";
    });
  }
  for (std::thread& thread : threads) thread.join();
}

TEST(HostAllocatorTest, AThreadMayAllocateAndFreeWhileItExits) {
  // Nothing would ever free a block that the cache still has by then.
  std::optional<int> stranded_blocks;
  std::thread([&] {
    // Made before the thread's cache is first used, and so destroyed after it has been drained.
    thread_local struct Late {
      std::optional<int>* stranded;
      Blocks blocks;
      ~Late() {
        blocks = AllocateBlocks();
        blocks.clear();
        *stranded = std::ranges::count_if(
            kBlockSizes, [](size_t bytes) { return thread_cache.Take(bytes) != nullptr; });
      }
    } late{&stranded_blocks};
    late.blocks = AllocateBlocks();
    late.blocks = AllocateBlocks();
    EXPECT_EQ(thread_cache.held_bytes(), CachedBytesOfBlocks());
  }).join();
  EXPECT_EQ(stranded_blocks, 0);
}

#if !defined(ABSL_HAVE_ADDRESS_SANITIZER) && !defined(ABSL_HAVE_THREAD_SANITIZER)
TEST(HostAllocatorTest, ReusesTheLastBlockFreed) {
  for (size_t bytes : kBlockSizes) {
    void* block = AllocateHost(bytes);
    FreeHost(block, bytes);
    EXPECT_EQ(Scratch<char>(bytes).data(), block) << bytes;
  }
}
#endif

TEST(HostAllocatorTest, ReportsThatMemoryHasRunOut) {
  EXPECT_EQ(TryAllocateHost(size_t{1} << 61), nullptr);
  EXPECT_THROW(AllocateHost(size_t{1} << 61), std::bad_alloc);
  EXPECT_FALSE(MemoryOf(CpuDevice()).Allocate(size_t{1} << 61));
  EXPECT_THAT(PooledVector<int>(1000, 7), Each(7));
}

TEST(BufferTest, IsExclusiveUntilSharedOrShown) {
  const RefPtr<Buffer> buffer = MemoryOf(CpuDevice()).Allocate(8);
  EXPECT_EQ(reinterpret_cast<uintptr_t>(buffer->data()) % kHostAlignment, 0);
  EXPECT_TRUE(buffer->IsExclusive());
  RefPtr<Buffer> second = buffer;
  EXPECT_FALSE(buffer->IsExclusive());
  second = nullptr;
  EXPECT_TRUE(buffer->IsExclusive());
  buffer->MarkReadOnly();
  EXPECT_FALSE(buffer->IsExclusive());
}

TEST(BufferTest, Copies) {
  const DeviceMemory& memory = MemoryOf(CpuDevice());
  const int values[] = {1, 2, 3};
  const RefPtr<Buffer> copy = memory.Allocate(sizeof(values));
  ASSERT_TRUE(memory.Copy(*BorrowHostBuffer(values, nullptr, nullptr), sizeof(values), *copy).ok());
  int read[] = {0, 0, 0};
  ASSERT_TRUE(memory.CopyToHost(*copy, 2 * sizeof(int), read).ok());
  EXPECT_THAT(read, ElementsAre(1, 2, 0));
}

TEST(BufferTest, BorrowedMemoryIsReleasedOnceByItsLastOwner) {
  int releases = 0;
  RefPtr<Buffer> buffer =
      BorrowHostBuffer("data", [](void* count) { ++*static_cast<int*>(count); }, &releases);
  EXPECT_FALSE(buffer->IsExclusive());
  std::vector<std::thread> threads(4);
  for (std::thread& thread : threads) thread = std::thread([buffer] {});
  for (std::thread& thread : threads) thread.join();
  EXPECT_EQ(releases, 0);
  buffer = nullptr;
  EXPECT_EQ(releases, 1);
}

}  // namespace
}  // namespace backtape::internal
