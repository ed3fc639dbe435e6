#include "c/io/zip_member_reader.h"

#include <algorithm>

#include "c/core/status_macros.h"
#include "c/io/errors.h"

namespace backtape::internal {
namespace {

constexpr uint64_t kZipPieceBytes = 64 << 10;

}  // namespace

absl::Status ZipMemberReader::Read(size_t count, void* destination) {
  if (count > member_.size - position_) {
    return Damaged("it is cut short, with only ", member_.size, " bytes");
  }
  char* const bytes = static_cast<char*>(destination);
  if (member_.is_deflated) {
    absl::Span<char> output(bytes, count);
    BACKTAPE_RETURN_IF_ERROR(Inflate(output));
    if (!output.empty()) {
      return Damaged("it claims ", member_.size, " bytes, but has ",
                     position_ + count - output.size());
    }
  } else {
    BACKTAPE_RETURN_IF_ERROR(source_.Read(member_.offset + position_, count, bytes));
  }
  position_ += count;
  crc_ = ExtendCrc32(crc_, {bytes, count});
  return absl::OkStatus();
}

absl::Status ZipMemberReader::Skip(uint64_t count) {
  for (std::string piece; count > 0; count -= piece.size()) {
    piece.resize(std::min(count, kZipPieceBytes));
    BACKTAPE_RETURN_IF_ERROR(Read(piece.size(), piece.data()));
  }
  return absl::OkStatus();
}

absl::Status ZipMemberReader::Finish() {
  BACKTAPE_RETURN_IF_ERROR(Skip(member_.size - position_));
  if (member_.is_deflated) {
    char surplus = 0;
    absl::Span<char> output(&surplus, 1);
    BACKTAPE_RETURN_IF_ERROR(Inflate(output));
    if (output.empty()) return Damaged("it claims ", member_.size, " bytes, but has more");
  }
  if (crc_ == member_.crc) return absl::OkStatus();
  return Damaged("it has changed since it was saved: its checksum is wrong");
}

absl::Status ZipMemberReader::Inflate(absl::Span<char>& output) {
  while (!output.empty() && !inflater_.has_ended()) {
    if (unused_.empty()) {
      compressed_.resize(std::min(member_.stored_bytes - fetched_, kZipPieceBytes));
      BACKTAPE_RETURN_IF_ERROR(
          source_.Read(member_.offset + fetched_, compressed_.size(), compressed_.data()));
      fetched_ += compressed_.size();
      unused_ = compressed_;
    }
    const size_t work_left = unused_.size() + output.size();
    BACKTAPE_RETURN_IF_ERROR(inflater_.Run(unused_, output));
    if (unused_.size() + output.size() == work_left && !inflater_.has_ended()) {
      return Damaged("the compressed data is cut short");
    }
  }
  return absl::OkStatus();
}

}  // namespace backtape::internal
