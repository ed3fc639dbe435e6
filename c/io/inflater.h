// What ZIP archives need of zlib: inflating, and CRC-32.

#ifndef BACKTAPE_C_IO_INFLATER_H_
#define BACKTAPE_C_IO_INFLATER_H_

#include <cstdint>
#include <memory>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"

namespace backtape::internal {

// The CRC-32 of what `crc` covers followed by `bytes`. That of nothing is 0.
uint32_t ExtendCrc32(uint32_t crc, absl::string_view bytes);

// Decodes one raw deflate stream, a piece at a time.
class Inflater {
 public:
  Inflater();
  ~Inflater();

  // Decodes until the input is used up, the output is full or the stream ends, and removes from
  // the front of each what it has used. DataLoss if the stream is invalid.
  absl::Status Run(absl::string_view& input, absl::Span<char>& output);

  bool has_ended() const { return has_ended_; }

 private:
  struct Stream;

  // Null until the first call.
  std::unique_ptr<Stream> stream_;
  bool has_ended_ = false;
};

}  // namespace backtape::internal

#endif  // BACKTAPE_C_IO_INFLATER_H_
