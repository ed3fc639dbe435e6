// Writes grey pictures as PNG files.

#ifndef BACKTAPE_EXAMPLES_DATA_PNG_H_
#define BACKTAPE_EXAMPLES_DATA_PNG_H_

#include <cstdint>
#include <string>

#include "absl/status/status.h"
#include "absl/types/span.h"

namespace backtape::examples {

// `pixels` holds `height` rows of `width`, from the top, with 0 for black and 255 for white. A side
// has from 1 to 32,768 pixels. Errors start with `path`.
absl::Status WritePng(const std::string& path, absl::Span<const uint8_t> pixels, int64_t height,
                      int64_t width);

}  // namespace backtape::examples

#endif  // BACKTAPE_EXAMPLES_DATA_PNG_H_
