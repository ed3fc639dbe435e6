#include "examples/data/png.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <zlib.h>

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <string>
#include <utility>
#include <vector>

namespace backtape::examples {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::StartsWith;
using Bytes = std::vector<uint8_t>;

struct Chunk {
  std::string type;
  Bytes data;
};

// Checks the signature, and each chunk's CRC.
std::vector<Chunk> ReadChunks(const std::string& path) {
  std::ifstream stream(path, std::ios::binary);
  const Bytes file(std::istreambuf_iterator<char>(stream), {});
  const auto number = [&](size_t at) {
    uint32_t value = 0;
    for (size_t i = at; i < at + 4; ++i) value = value << 8 | file.at(i);
    return value;
  };
  EXPECT_EQ(number(0), 0x89504e47);
  EXPECT_EQ(number(4), 0x0d0a1a0a);
  std::vector<Chunk> chunks;
  for (size_t at = 8; at < file.size();) {
    const size_t size = number(at);
    const uint32_t crc = number(at + 8 + size);
    const uint8_t* type = &file[at + 4];
    EXPECT_EQ(crc, crc32_z(0, type, 4 + size));
    chunks.push_back({{type, type + 4}, {type + 4, type + 4 + size}});
    at += 12 + size;
  }
  return chunks;
}

TEST(WritePngTest, WritesTheHeaderAndEachRowAfterItsFilter) {
  const std::string path = ::testing::TempDir() + "/rows.png";
  ASSERT_TRUE(WritePng(path, Bytes(300 * 300, 7), 300, 300).ok());  // It is replaced.
  Bytes pixels, rows;
  for (int i = 0; i < 2 * 258; ++i) {
    if (i % 258 == 0) rows.push_back(0);
    pixels.push_back(i * 7 + 1);
    rows.push_back(pixels.back());
  }
  ASSERT_TRUE(WritePng(path, pixels, 2, 258).ok());

  const std::vector<Chunk> chunks = ReadChunks(path);
  ASSERT_EQ(chunks.size(), 3);
  EXPECT_EQ(chunks[0].type + chunks[1].type + chunks[2].type, "IHDRIDATIEND");
  EXPECT_THAT(chunks[0].data, ElementsAre(0, 0, 1, 2, 0, 0, 0, 2, 8, 0, 0, 0, 0));
  Bytes found(2 * rows.size());
  uLongf size = found.size();
  ASSERT_EQ(uncompress(found.data(), &size, chunks[1].data.data(), chunks[1].data.size()), Z_OK);
  found.resize(size);
  EXPECT_EQ(found, rows);
  EXPECT_TRUE(chunks[2].data.empty());
}

TEST(WritePngTest, RefusesBadSizesAndWritesNothing) {
  const std::string path = ::testing::TempDir() + "/refused.png";
  EXPECT_THAT(WritePng(path, Bytes(5), 2, 3).message(), HasSubstr("5 pixels are not 2 rows of 3"));
  for (const auto& [height, width] :
       {std::pair<int64_t, int64_t>{0, 3}, {-1, 0}, {int64_t{1} << 32, int64_t{1} << 32}}) {
    EXPECT_THAT(WritePng(path, {}, height, width).message(), HasSubstr("must be from 1 to 32768"));
  }
  EXPECT_FALSE(std::filesystem::exists(path));
}

TEST(WritePngTest, NamesAFileThatItCannotWrite) {
  const std::string path = ::testing::TempDir() + "/no_such_folder/picture.png";
  const absl::Status status = WritePng(path, Bytes(1), 1, 1);
  EXPECT_TRUE(absl::IsNotFound(status));
  EXPECT_THAT(status.message(), StartsWith(path));
}

}  // namespace
}  // namespace backtape::examples
