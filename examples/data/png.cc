#include "examples/data/png.h"

#include <zlib.h>

#include <algorithm>
#include <cerrno>
#include <cstddef>
#include <cstdio>
#include <vector>

#include "absl/strings/str_cat.h"

namespace backtape::examples {
namespace {

using Bytes = std::vector<uint8_t>;

// Keeps the data within one chunk, which holds under 2^31 bytes.
constexpr int64_t kMaxSide = 32768;

void AppendBigEndian(Bytes& bytes, uint32_t value) {
  for (int shift = 24; shift >= 0; shift -= 8) bytes.push_back(value >> shift);
}

void AppendChunk(Bytes& file, const char* type, const Bytes& data) {
  AppendBigEndian(file, data.size());
  const size_t start = file.size();
  for (int i = 0; i < 4; ++i) file.push_back(type[i]);
  file.insert(file.end(), data.begin(), data.end());
  AppendBigEndian(file, crc32_z(0, &file[start], file.size() - start));
}

absl::Status WriteFile(const std::string& path, const Bytes& bytes) {
  std::FILE* file = std::fopen(path.c_str(), "wb");
  if (file == nullptr) return absl::ErrnoToStatus(errno, path);
  const bool written = std::fwrite(bytes.data(), 1, bytes.size(), file) == bytes.size();
  return std::fclose(file) == 0 && written ? absl::OkStatus() : absl::ErrnoToStatus(errno, path);
}

}  // namespace

absl::Status WritePng(const std::string& path, absl::Span<const uint8_t> pixels, int64_t height,
                      int64_t width) {
  if (std::min(height, width) < 1 || std::max(height, width) > kMaxSide) {
    return absl::InvalidArgumentError(absl::StrCat(path, ": the sides are ", height, " and ", width,
                                                   ", but must be from 1 to ", kMaxSide));
  }
  if (std::ssize(pixels) != height * width) {
    return absl::InvalidArgumentError(
        absl::StrCat(path, ": ", pixels.size(), " pixels are not ", height, " rows of ", width));
  }

  // Each row follows a byte that names its filter, and 0 is none.
  Bytes rows(height * (width + 1));
  for (int64_t y = 0; y < height; ++y) {
    std::copy_n(&pixels[y * width], width, &rows[y * (width + 1) + 1]);
  }
  uLongf size = compressBound(rows.size());
  Bytes compressed(size);
  if (compress(compressed.data(), &size, rows.data(), rows.size()) != Z_OK) {
    return absl::ResourceExhaustedError(path + ": no memory to compress the picture");
  }
  compressed.resize(size);

  Bytes header;
  AppendBigEndian(header, width);
  AppendBigEndian(header, height);
  // 8 bits, grey, deflate, the standard filters, not interlaced.
  for (const uint8_t field : {8, 0, 0, 0, 0}) header.push_back(field);

  Bytes file = {0x89, 'P', 'N', 'G', '\r', '\n', 0x1a, '\n'};
  AppendChunk(file, "IHDR", header);
  AppendChunk(file, "IDAT", compressed);
  AppendChunk(file, "IEND", {});
  return WriteFile(path, file);
}

}  // namespace backtape::examples
