// Makes .npz archives for tests and fuzzers, apart from the library's own writer, and lets them
// lie.

#ifndef BACKTAPE_C_IO_TEST_ARCHIVES_H_
#define BACKTAPE_C_IO_TEST_ARCHIVES_H_

#include <zlib.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"

namespace backtape {

inline std::string LittleEndian(uint64_t number, size_t width) {
  return {reinterpret_cast<const char*>(&number), width};
}

inline std::string Npy(const std::string& header, const std::string& data, char version = 1) {
  return "\x93NUMPY" + LittleEndian(version, 2) +
         LittleEndian(header.size(), version == 1 ? 2 : 4) + header + data;
}

inline std::string Dictionary(const char* descr, const char* shape, const char* fortran = "False") {
  return absl::StrCat("{'descr': '", descr, "', 'fortran_order': ", fortran, ", 'shape': (", shape,
                      "), }\n");
}

struct TestMember {
  std::string name;
  std::string content;
  // 8 is deflate. With any other method, the content is stored as it is.
  int method = 0;
  int flags = 0;
  // What the directory says in the place of the truth.
  std::optional<uint64_t> size = {}, stored_bytes = {};
};

inline std::string Deflated(const std::string& content) {
  uLongf size = compressBound(content.size());
  std::string bytes(size, '\0');
  compress(reinterpret_cast<Bytef*>(bytes.data()), &size,
           reinterpret_cast<const Bytef*>(content.data()), content.size());
  // Without zlib's header and checksum.
  return bytes.substr(2, size - 6);
}

// With `zip64`, the members' sizes and offsets are in their extra fields.
inline std::string Zip(const std::vector<TestMember>& members, bool zip64 = false,
                       const std::string& comment = "") {
  const auto field = [&](uint64_t number) { return LittleEndian(zip64 ? ~0U : number, 4); };
  std::string body;
  std::string directory;
  for (const TestMember& member : members) {
    const std::string data = member.method == 8 ? Deflated(member.content) : member.content;
    const uint64_t size = member.size.value_or(member.content.size());
    const uint64_t stored = member.stored_bytes.value_or(data.size());
    const uLong crc =
        crc32_z(0, reinterpret_cast<const Bytef*>(member.content.data()), member.content.size());
    const std::string extra =
        zip64 ? absl::StrCat(LittleEndian(1, 2), LittleEndian(24, 2), LittleEndian(size, 8),
                             LittleEndian(stored, 8), LittleEndian(body.size(), 8))
              : "";
    const std::string description = absl::StrCat(
        LittleEndian(45, 2), LittleEndian(member.flags, 2), LittleEndian(member.method, 2),
        LittleEndian(0, 4), LittleEndian(crc, 4), field(stored), field(size),
        LittleEndian(member.name.size(), 2), LittleEndian(extra.size(), 2));
    absl::StrAppend(&directory, "PK\1\2", LittleEndian(45, 2), description, std::string(10, '\0'),
                    field(body.size()), member.name, extra);
    absl::StrAppend(&body, "PK\3\4", description, member.name, extra, data);
  }
  return absl::StrCat(body, directory, "PK\5\6", LittleEndian(0, 4),
                      LittleEndian(members.size(), 2), LittleEndian(members.size(), 2),
                      LittleEndian(directory.size(), 4), LittleEndian(body.size(), 4),
                      LittleEndian(comment.size(), 2), comment);
}

}  // namespace backtape

#endif  // BACKTAPE_C_IO_TEST_ARCHIVES_H_
