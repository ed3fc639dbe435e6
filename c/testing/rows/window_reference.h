// For the rows of convolutions and poolings: where each window lies, worked out from the attributes
// without the library's code.

#ifndef BACKTAPE_C_TESTING_ROWS_WINDOW_REFERENCE_H_
#define BACKTAPE_C_TESTING_ROWS_WINDOW_REFERENCE_H_

#include <cstdint>
#include <vector>

#include "c/core/shape.h"

namespace backtape::internal::op_table {

// All in the order of the images' axes.
struct Placement {
  IntList taps;
  IntList strides = {1, 1, 1, 1};
  const char* padding = "VALID";
  IntList explicit_paddings;
  IntList dilations = {1, 1, 1, 1};
};

struct Windows {
  Shape Output(int64_t channels) const { return {batch, height, width, channels}; }

  int64_t batch, height, width;
  // Per output pixel and tap, the number of the input pixel, or -1 for padding.
  std::vector<std::vector<int64_t>> pixels;
};

Windows PlaceWindows(const Shape& input, const Placement& placement);

}  // namespace backtape::internal::op_table

#endif  // BACKTAPE_C_TESTING_ROWS_WINDOW_REFERENCE_H_
