// The only file of the library that includes zlib.

#include "c/io/inflater.h"

#include <zlib.h>

#include <algorithm>
#include <cstddef>
#include <limits>
#include <utility>

#include "c/core/status_macros.h"
#include "c/io/errors.h"

// NOLINTBEGIN(readability-identifier-naming): zlib.bzl gives zlib's functions these names.
extern "C" {
decltype(crc32_z) backtape_crc32_z;
decltype(inflate) backtape_inflate;
decltype(inflateEnd) backtape_inflateEnd;
decltype(inflateInit2_) backtape_inflateInit2_;
}
// NOLINTEND(readability-identifier-naming)

namespace backtape::internal {

uint32_t ExtendCrc32(uint32_t crc, absl::string_view bytes) {
  // For a null pointer, zlib would start anew.
  if (bytes.empty()) return crc;
  return backtape_crc32_z(crc, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
}

struct Inflater::Stream : z_stream {};

Inflater::Inflater() = default;

Inflater::~Inflater() {
  if (stream_ != nullptr) backtape_inflateEnd(stream_.get());
}

absl::Status Inflater::Run(absl::string_view& input, absl::Span<char>& output) {
  if (stream_ == nullptr) {
    auto stream = std::make_unique<Stream>();
    // A negative size of the window stands for a stream without a header.
    if (backtape_inflateInit2_(stream.get(), -MAX_WBITS, ZLIB_VERSION, sizeof(z_stream)) != Z_OK) {
      return OutOfMemory();
    }
    stream_ = std::move(stream);
  }
  constexpr size_t kMostBytes = std::numeric_limits<uInt>::max();
  const size_t offered = std::min(input.size(), kMostBytes);
  const size_t room = std::min(output.size(), kMostBytes);
  stream_->next_in = reinterpret_cast<Bytef*>(const_cast<char*>(input.data()));
  stream_->avail_in = offered;
  stream_->next_out = reinterpret_cast<Bytef*>(output.data());
  stream_->avail_out = room;
  const int result = backtape_inflate(stream_.get(), Z_NO_FLUSH);
  input.remove_prefix(offered - stream_->avail_in);
  output.remove_prefix(room - stream_->avail_out);
  has_ended_ = result == Z_STREAM_END;
  if (result == Z_OK || result == Z_BUF_ERROR || has_ended_) return absl::OkStatus();
  if (result == Z_MEM_ERROR) return OutOfMemory();
  return Damaged("the compressed data is damaged: ",
                 stream_->msg != nullptr ? stream_->msg : "it is no deflate stream");
}

}  // namespace backtape::internal
