#include "c/io/npy_dtypes.h"

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace backtape::internal {
namespace {

struct Spellings {
  absl::string_view name;
  // Letters and words, between spaces. NumPy 2 has dropped a few of the words, and NumPy 1 lacks
  // the letters "n" and "N".
  absl::string_view others;
};

constexpr Spellings kSpellings[] = {
    {"b1", "? bool bool_ bool8"},
    {"i1", "b int8 byte"},
    {"u1", "B uint8 ubyte"},
    {"i2", "h int16 short"},
    {"u2", "H uint16 ushort"},
    {"i4", "i int32 intc"},
    {"u4", "I uint32 uintc"},
    {"i8", "l q n p int64 int int_ int0 intp long longlong"},
    {"u8", "L Q N P uint64 uint uint0 uintp ulong ulonglong"},
    {"f2", "e float16 half"},
    {"f4", "f float32 single"},
    {"f8", "d float64 float float_ double"},
    {"c8", "F complex64 csingle singlecomplex"},
    {"c16", "D complex128 complex complex_ cdouble cfloat"},
};

void TakeByteOrder(absl::string_view& spelling, NpyDType& dtype) {
  if (spelling.find_first_of("<>|=") != 0) return;
  dtype.big_endian = spelling[0] == '>';
  spelling.remove_prefix(1);
}

}  // namespace

NpyDType NormalizeNpyDType(absl::string_view spelling) {
  NpyDType dtype;
  TakeByteOrder(spelling, dtype);
  // Each element is an array of no axes, and the byte order may come on either side of that shape.
  if (absl::ConsumePrefix(&spelling, "()")) {
    spelling = absl::StripAsciiWhitespace(spelling);
    TakeByteOrder(spelling, dtype);
  }
  dtype.name = std::string(spelling);
  // The size is any spelling of an integer, such as "04".
  if (int size = 0; spelling.size() > 1 && absl::SimpleAtoi(spelling.substr(1), &size)) {
    dtype.name = absl::StrCat(spelling.substr(0, 1), size);
  }
  for (const Spellings& entry : kSpellings) {
    for (const absl::string_view other : absl::StrSplit(entry.others, ' ')) {
      if (other == spelling) dtype.name = std::string(entry.name);
    }
  }
  return dtype;
}

}  // namespace backtape::internal
