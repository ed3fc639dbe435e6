// The text of a GradientCheckReport.

#include <cstdint>
#include <ostream>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "c/autodiff/gradient_checker.h"
#include "c/core/int_list.h"

namespace backtape {

std::string GradientCheckReport::ToString() const {
  const char* verdict = passed ? "passed" : "failed";
  if (num_compared == 0) return absl::StrCat(verdict, ", with no elements to compare");
  const auto place = [](const std::vector<int64_t>& index, bool is_imag) {
    return absl::StrCat(IntList(index).ToString(), is_imag ? " (imaginary part)" : "");
  };
  return absl::StrFormat(
      "%s; the worst of %d elements is at order %d, %s %d at %s by input %d at %s: the tape gives "
      "%.12g and differences give %.12g, which may differ by %.3g%s",
      verdict, num_compared, worst.order, worst.order == 1 ? "output" : "the gradient of input",
      worst.output, place(worst.output_index, worst.output_is_imag), worst.input,
      place(worst.input_index, worst.input_is_imag), worst.analytic, worst.numeric,
      worst.allowed_error,
      worst.order == 1 ? "" : " (upstream gradients count as inputs after the function's own)");
}

std::ostream& operator<<(std::ostream& stream, const GradientCheckReport& report) {
  return stream << report.ToString();
}

}  // namespace backtape
