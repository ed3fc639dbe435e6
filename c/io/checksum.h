// The checksum of a checkpoint: XXH3 with 64 bits and the seed 0.

#ifndef BACKTAPE_C_IO_CHECKSUM_H_
#define BACKTAPE_C_IO_CHECKSUM_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "c/io/byte_source.h"

namespace backtape::internal {

// It covers all the bytes that have been added, as if they were joined.
class Checksum {
 public:
  static constexpr size_t kDigits = 16;

  Checksum();
  ~Checksum();

  void Add(absl::string_view bytes);
  // The bytes from `begin` up to `end`, of which it holds only a few at a time.
  absl::Status Add(const ByteSource& source, uint64_t begin, uint64_t end);

  // In lower-case hexadecimal.
  std::string Digits() const;

 private:
  struct State;

  std::unique_ptr<State> state_;
};

}  // namespace backtape::internal

#endif  // BACKTAPE_C_IO_CHECKSUM_H_
