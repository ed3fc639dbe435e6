// The only file that includes xxHash.

#include "c/io/checksum.h"

// Its functions are then local to this file, and users link nothing for them.
#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "c/core/status_macros.h"

namespace backtape::internal {

struct Checksum::State {
  XXH3_state_t xxh3;
};

Checksum::Checksum() : state_(std::make_unique<State>()) { XXH3_64bits_reset(&state_->xxh3); }

Checksum::~Checksum() = default;

void Checksum::Add(absl::string_view bytes) {
  XXH3_64bits_update(&state_->xxh3, bytes.data(), bytes.size());
}

absl::Status Checksum::Add(const ByteSource& source, uint64_t begin, uint64_t end) {
  constexpr uint64_t kPieceBytes = 256 << 10;
  std::string piece;
  for (; begin < end; begin += piece.size()) {
    piece.resize(std::min(end - begin, kPieceBytes));
    BACKTAPE_RETURN_IF_ERROR(source.Read(begin, piece.size(), piece.data()));
    Add(piece);
  }
  return absl::OkStatus();
}

std::string Checksum::Digits() const {
  return absl::StrCat(absl::Hex(XXH3_64bits_digest(&state_->xxh3), absl::kZeroPad16));
}

}  // namespace backtape::internal
