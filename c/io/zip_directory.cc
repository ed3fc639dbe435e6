#include "c/io/zip_directory.h"

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <initializer_list>
#include <map>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "c/core/status_macros.h"
#include "c/io/errors.h"
#include "c/io/inflater.h"

namespace backtape::internal {
namespace {

// Each kind of record starts with a signature, and has so many bytes before any part of variable
// length. PKWARE's APPNOTE.TXT lists the fields.
struct RecordKind {
  absl::string_view signature;
  size_t bytes;
};
constexpr RecordKind kMemberHeader = {"PK\3\4", 30};
constexpr RecordKind kDirectoryEntry = {"PK\1\2", 46};
constexpr RecordKind kZip64End = {"PK\6\6", 56};
constexpr RecordKind kZip64Locator = {"PK\6\7", 20};
constexpr RecordKind kZipEnd = {"PK\5\6", 22};

// Of a name, or of the comment after the end record.
constexpr uint64_t kLongestZipText = 0xFFFF;
// A field with this value has its real one in the extra field `kZip64Tag`.
constexpr uint64_t kSeeZip64 = 0xFFFFFFFF;
constexpr uint64_t kZip64Tag = 1;
constexpr uint64_t kZip64Version = 45;
constexpr uint64_t kEncryptedFlag = 1;
constexpr uint64_t kUtf8Flag = 1 << 11;
constexpr uint64_t kStoredMethod = 0;
constexpr uint64_t kDeflateMethod = 8;

bool StartsWithRecord(absl::string_view bytes, const RecordKind& kind) {
  return bytes.size() >= kind.bytes && absl::StartsWith(bytes, kind.signature);
}

// The little-endian number at `offset`, which the caller has checked to be within `record`.
uint64_t FieldAt(absl::string_view record, size_t offset, size_t width) {
  uint64_t number = 0;
  std::memcpy(&number, record.data() + offset, width);
  return number;
}

struct DirectoryPlace {
  uint64_t num_members, bytes, offset;
  // Where the end records begin.
  uint64_t end;
};

absl::StatusOr<DirectoryPlace> ReadZip64End(const ByteSource& source, uint64_t offset) {
  BACKTAPE_ASSIGN_OR_RETURN(const std::string end, source.ReadString(offset, kZip64End.bytes));
  if (!StartsWithRecord(end, kZip64End)) return Damaged("the archive's ZIP64 record is missing");
  return DirectoryPlace{FieldAt(end, 32, 8), FieldAt(end, 40, 8), FieldAt(end, 48, 8), offset};
}

absl::StatusOr<DirectoryPlace> FindDirectory(const ByteSource& source) {
  const uint64_t tail_bytes =
      std::min(source.size(), kZip64Locator.bytes + kZipEnd.bytes + kLongestZipText);
  const uint64_t tail_offset = source.size() - tail_bytes;
  BACKTAPE_ASSIGN_OR_RETURN(const std::string text, source.ReadString(tail_offset, tail_bytes));
  const absl::string_view tail = text;
  for (size_t at = tail.size(); at-- > 0;) {
    const absl::string_view end = tail.substr(at);
    // The record's comment reaches to the end of the file.
    if (!StartsWithRecord(end, kZipEnd) || kZipEnd.bytes + FieldAt(end, 20, 2) != end.size()) {
      continue;
    }
    const absl::string_view locator = tail.substr(at - std::min(at, kZip64Locator.bytes));
    if (at >= kZip64Locator.bytes && StartsWithRecord(locator, kZip64Locator)) {
      return ReadZip64End(source, FieldAt(locator, 8, 8));
    }
    return DirectoryPlace{FieldAt(end, 10, 2), FieldAt(end, 12, 4), FieldAt(end, 16, 4),
                          tail_offset + at};
  }
  return Damaged("the archive is cut short: it does not end with a directory");
}

// Replaces each of `numbers` that says so by its wide value, from an entry's `extra` fields.
absl::Status WidenFields(absl::string_view extra, std::initializer_list<uint64_t*> numbers) {
  absl::string_view wide;
  while (extra.size() >= 4) {
    const absl::string_view content = extra.substr(4, FieldAt(extra, 2, 2));
    if (FieldAt(extra, 0, 2) == kZip64Tag) wide = content;
    extra.remove_prefix(4 + content.size());
  }
  for (uint64_t* number : numbers) {
    if (*number != kSeeZip64) continue;
    if (wide.size() < 8) return Damaged("its ZIP64 sizes are missing");
    *number = FieldAt(wide, 0, 8);
    wide.remove_prefix(8);
  }
  return absl::OkStatus();
}

// Fills in the rest of a `member` that has its name. Returns the offset of the member's header.
absl::StatusOr<uint64_t> Describe(const ByteSource& source, absl::string_view entry,
                                  absl::string_view extra, ZipMember& member) {
  if ((FieldAt(entry, 8, 2) & kEncryptedFlag) != 0) {
    return absl::UnimplementedError("it is encrypted");
  }
  const uint64_t method = FieldAt(entry, 10, 2);
  if (method != kStoredMethod && method != kDeflateMethod) {
    return absl::UnimplementedError(
        absl::StrCat("it is compressed by method ", method, ", and only deflate can be read"));
  }
  member.is_deflated = method == kDeflateMethod;
  member.crc = FieldAt(entry, 16, 4);
  member.stored_bytes = FieldAt(entry, 20, 4);
  member.size = FieldAt(entry, 24, 4);
  uint64_t begin = FieldAt(entry, 42, 4);
  BACKTAPE_RETURN_IF_ERROR(WidenFields(extra, {&member.size, &member.stored_bytes, &begin}));
  if (!member.is_deflated && member.size != member.stored_bytes) {
    return Damaged("it claims ", member.size, " bytes, but has ", member.stored_bytes);
  }

  // The header's own sizes do not count: a writer that cannot seek leaves them at zero.
  BACKTAPE_ASSIGN_OR_RETURN(const std::string header,
                            source.ReadString(begin, kMemberHeader.bytes + member.name.size()));
  if (!StartsWithRecord(header, kMemberHeader) || FieldAt(header, 26, 2) != member.name.size() ||
      !absl::EndsWith(header, member.name)) {
    return Damaged("it is not where the archive's directory says");
  }
  member.offset = begin + header.size() + FieldAt(header, 28, 2);
  return begin;
}

// Each pair is a number and its width in bytes.
std::string PackFields(std::initializer_list<std::pair<uint64_t, size_t>> fields) {
  std::string bytes;
  for (const auto& [number, width] : fields) {
    bytes.append(reinterpret_cast<const char*>(&number), width);
  }
  return bytes;
}

}  // namespace

bool StartsLikeZip(absl::string_view start) {
  // Before four zero bytes, a member's signature would be a possible length of a header.
  return absl::StartsWith(start, kZipEnd.signature) ||
         (absl::StartsWith(start, kMemberHeader.signature) &&
          start.substr(4, 4) != absl::string_view("\0\0\0\0", 4));
}

absl::StatusOr<std::vector<ZipMember>> ReadZipDirectory(const ByteSource& source) {
  BACKTAPE_ASSIGN_OR_RETURN(const DirectoryPlace place, FindDirectory(source));
  if (place.offset > place.end || place.bytes != place.end - place.offset) {
    return Damaged("the archive's directory is not where its end record says");
  }
  BACKTAPE_ASSIGN_OR_RETURN(const std::string text, source.ReadString(place.offset, place.bytes));
  std::multimap<uint64_t, ZipMember> by_place;
  for (absl::string_view rest = text; !rest.empty();) {
    const absl::string_view entry = rest;
    if (!StartsWithRecord(entry, kDirectoryEntry)) return Damaged("the directory is damaged");
    const size_t name_end = kDirectoryEntry.bytes + FieldAt(entry, 28, 2);
    const size_t extra_end = name_end + FieldAt(entry, 30, 2);
    const size_t comment_end = extra_end + FieldAt(entry, 32, 2);
    if (comment_end > entry.size()) return Damaged("the directory is cut short");
    rest.remove_prefix(comment_end);
    ZipMember member = {std::string(entry.substr(0, name_end).substr(kDirectoryEntry.bytes))};
    const absl::StatusOr<uint64_t> begin =
        Describe(source, entry, entry.substr(0, extra_end).substr(name_end), member);
    if (!begin.ok()) return WithPrefix(Quoted(member.name), begin.status());
    by_place.emplace(*begin, std::move(member));
  }
  if (by_place.size() != place.num_members) {
    return Damaged("the archive claims ", place.num_members, " members, but lists ",
                   by_place.size());
  }

  std::vector<ZipMember> members;
  uint64_t end = 0;
  for (auto& [begin, member] : by_place) {
    if (begin < end) {
      return Damaged(Quoted(members.back().name), " and ", Quoted(member.name), " overlap");
    }
    if (member.offset > place.offset || member.stored_bytes > place.offset - member.offset) {
      return Damaged(Quoted(member.name), " claims ", member.stored_bytes,
                     " bytes, which the archive does not have");
    }
    end = member.offset + member.stored_bytes;
    members.push_back(std::move(member));
  }
  return members;
}

absl::Status ZipWriter::Add(absl::string_view name, absl::Span<const absl::string_view> parts) {
  if (name.size() > kLongestZipText) {
    return InvalidArgument("a name in a ZIP archive has at most ", kLongestZipText, " bytes");
  }
  uint64_t size = 0;
  uint32_t crc = 0;
  for (const absl::string_view part : parts) {
    size += part.size();
    crc = ExtendCrc32(crc, part);
  }
  // A fixed time, the first that the format has, lets equal tensors give equal files.
  constexpr uint64_t kStartOf1980 = uint64_t{1 << 5 | 1} << 16;
  const std::string description = PackFields({{kZip64Version, 2},
                                              {kUtf8Flag, 2},
                                              {kStoredMethod, 2},
                                              {kStartOf1980, 4},
                                              {crc, 4},
                                              {kSeeZip64, 4},
                                              {kSeeZip64, 4},
                                              {name.size(), 2}});
  const std::string sizes = PackFields({{kZip64Tag, 2}, {16, 2}, {size, 8}, {size, 8}});
  const std::string header = absl::StrCat(kMemberHeader.signature, description,
                                          PackFields({{sizes.size(), 2}}), name, sizes);
  BACKTAPE_RETURN_IF_ERROR(file_.Append(header));
  for (const absl::string_view part : parts) BACKTAPE_RETURN_IF_ERROR(file_.Append(part));

  const std::string place =
      PackFields({{kZip64Tag, 2}, {24, 2}, {size, 8}, {size, 8}, {offset_, 8}});
  // The zeros are the comment's length, the disk's number and the file's attributes.
  absl::StrAppend(&directory_, kDirectoryEntry.signature, PackFields({{kZip64Version, 2}}),
                  description, PackFields({{place.size(), 2}, {0, 2}, {0, 8}, {kSeeZip64, 4}}),
                  name, place);
  offset_ += header.size() + size;
  ++num_members_;
  return absl::OkStatus();
}

absl::Status ZipWriter::Finish() {
  BACKTAPE_RETURN_IF_ERROR(file_.Append(directory_));
  std::string end;
  // NumPy knows an empty archive by the plain end record at its start.
  if (num_members_ > 0) {
    absl::StrAppend(&end, kZip64End.signature,
                    PackFields({{kZip64End.bytes - 12, 8},
                                {kZip64Version, 2},
                                {kZip64Version, 2},
                                {0, 8},
                                {num_members_, 8},
                                {num_members_, 8},
                                {directory_.size(), 8},
                                {offset_, 8}}),
                    kZip64Locator.signature,
                    PackFields({{0, 4}, {offset_ + directory_.size(), 8}, {1, 4}}));
  }
  const uint64_t count = std::min<uint64_t>(num_members_, 0xFFFF);
  absl::StrAppend(&end, kZipEnd.signature,
                  PackFields({{0, 4},
                              {count, 2},
                              {count, 2},
                              {std::min<uint64_t>(directory_.size(), kSeeZip64), 4},
                              {std::min(offset_, kSeeZip64), 4},
                              {0, 2}}));
  return file_.Append(end);
}

}  // namespace backtape::internal
