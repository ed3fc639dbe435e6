// For the rows of convolutions and poolings: where each window lies, worked out from the attributes
// without the library's code.

#ifndef BACKTAPE_C_TESTING_ROWS_WINDOW_REFERENCE_H_
#define BACKTAPE_C_TESTING_ROWS_WINDOW_REFERENCE_H_

#include <cstdint>
#include <vector>

#include "c/core/shape.h"

namespace backtape::internal::op_table {

// All in the order of the input's axes, of which there are three to five.
struct Placement {
  IntList taps;
  IntList strides = {1, 1, 1, 1};
  const char* padding = "VALID";
  IntList explicit_paddings;
  // Empty for ones.
  IntList dilations;
  bool ceil_mode = false;
};

struct Windows {
  // What a tap is on, if not on the input.
  static constexpr int64_t kPadding = -1, kBeyondPadding = -2;

  Shape Output(int64_t channels) const {
    Shape shape = sizes;
    shape.push_back(channels);
    return shape;
  }

  // The output's, without its channels.
  Shape sizes;
  // Per output pixel and tap, the number of the input pixel, or one of the constants.
  std::vector<std::vector<int64_t>> pixels;
};

Windows PlaceWindows(const Shape& input, const Placement& placement);
Windows PlaceAdaptiveWindows(const Shape& input, const IntList& output_size);

}  // namespace backtape::internal::op_table

#endif  // BACKTAPE_C_TESTING_ROWS_WINDOW_REFERENCE_H_
