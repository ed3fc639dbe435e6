#include "c/io/npy.h"

#include <algorithm>
#include <charconv>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <system_error>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "c/core/status_macros.h"
#include "c/io/atomic_file.h"
#include "c/io/byte_source.h"
#include "c/io/elements.h"
#include "c/io/errors.h"
#include "c/io/lookalikes.h"
#include "c/io/npy_dtypes.h"
#include "c/io/npy_file.h"

namespace backtape {
namespace internal {
namespace {

// It is followed by two bytes of version, the header's length, the header and the data.
constexpr absl::string_view kMagic = "\x93NUMPY";
constexpr size_t kLengthOffset = kMagic.size() + 2;
// Only a structured dtype, which we do not load, needs more than a few hundred.
constexpr uint64_t kMaxNpyHeaderBytes = 1 << 20;
constexpr size_t kNpyAlignment = 64;

struct Header {
  std::optional<absl::string_view> descr;
  std::optional<bool> fortran_order;
  std::optional<Shape> shape;
};

// Reads a Python dictionary such as {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }.
class HeaderParser {
 public:
  explicit HeaderParser(absl::string_view text) : rest_(text) {}

  // Gives all three fields.
  absl::StatusOr<Header> Parse() {
    Header header;
    if (!Take("{")) return Expected("a dictionary");
    while (!Take("}")) {
      BACKTAPE_RETURN_IF_ERROR(ParseField(header));
      if (!Take(",") && !Sees("}")) return Expected("a comma");
    }
    if (!absl::StripLeadingAsciiWhitespace(rest_).empty()) return Expected("its end");
    if (!header.descr || !header.fortran_order || !header.shape) {
      return Damaged("the header lacks one of descr, fortran_order and shape");
    }
    return header;
  }

 private:
  absl::Status ParseField(Header& header) {
    BACKTAPE_ASSIGN_OR_RETURN(const absl::string_view key, ParseString());
    if (!Take(":")) return Expected("a colon");
    if (key == "descr" && !header.descr) {
      BACKTAPE_ASSIGN_OR_RETURN(header.descr, ParseDescr());
    } else if (key == "fortran_order" && !header.fortran_order) {
      header.fortran_order = Take("True");
      if (!*header.fortran_order && !Take("False")) return Expected("True or False");
    } else if (key == "shape" && !header.shape) {
      BACKTAPE_ASSIGN_OR_RETURN(header.shape, ParseShape());
    } else {
      return Damaged("the header has an unknown or repeated key, ", Quoted(key));
    }
    return absl::OkStatus();
  }

  // A string, or a pair of one and the shape of each element, such as ('<f4', ()).
  absl::StatusOr<absl::string_view> ParseDescr() {
    const bool is_pair = Take("(");
    if (Sees("[")) return absl::UnimplementedError("a structured dtype cannot be loaded");
    BACKTAPE_ASSIGN_OR_RETURN(const absl::string_view type, ParseString());
    if (!is_pair) return type;
    if (!Take(",")) return Expected("a comma");
    if (!Take("(") || !Take(")")) {
      return absl::UnimplementedError("a dtype whose elements are arrays cannot be loaded");
    }
    Take(",");
    if (!Take(")")) return Expected("a closing parenthesis");
    return type;
  }

  absl::StatusOr<absl::string_view> ParseString() {
    Take("u");  // From Python 2.
    const size_t end = Sees("'") || Sees("\"") ? rest_.find(rest_[0], 1) : absl::string_view::npos;
    if (end == absl::string_view::npos) return Expected("a string");
    const absl::string_view text = rest_.substr(1, end - 1);
    rest_.remove_prefix(end + 1);
    return text;
  }

  absl::StatusOr<Shape> ParseShape() {
    Shape shape;
    if (!Take("(")) return Expected("a tuple");
    while (!Take(")")) {
      int64_t size = 0;
      const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), size);
      if (error != std::errc()) return Expected("a size");
      rest_.remove_prefix(end - rest_.data());
      Take("L");  // From Python 2.
      shape.push_back(size);
      if (!IsValidShape(shape)) return Damaged(CheckShape(shape).message());
      if (!Take(",") && !Sees(")")) return Expected("a comma");
    }
    return shape;
  }

  // These skip white space.
  bool Sees(absl::string_view token) {
    rest_ = absl::StripLeadingAsciiWhitespace(rest_);
    return absl::StartsWith(rest_, token);
  }
  bool Take(absl::string_view token) { return Sees(token) && absl::ConsumePrefix(&rest_, token); }

  absl::Status Expected(absl::string_view what) const {
    return Damaged("the header should have ", what, " at ",
                   Quoted(absl::StripAsciiWhitespace(rest_)));
  }

  absl::string_view rest_;
};

// Also sets `end` to the offset at which the header ends.
absl::StatusOr<std::string> ReadHeaderText(ReadNext read, uint64_t size, uint64_t& end) {
  std::string start(std::min<uint64_t>(size, kLengthOffset), '\0');
  BACKTAPE_RETURN_IF_ERROR(read(start.size(), start.data()));
  if (!absl::StartsWith(start, kMagic)) return absl::UnimplementedError("it is not a .npy file");
  if (start.size() < kLengthOffset) return Damaged("the file is cut short before its header");
  const int major = static_cast<uint8_t>(start[kMagic.size()]);
  const int minor = static_cast<uint8_t>(start[kMagic.size() + 1]);
  if (major < 1 || major > 3 || minor != 0) {
    return absl::UnimplementedError(
        absl::StrCat("the format's version is ", major, ".", minor, ", and not 1.0, 2.0 or 3.0"));
  }
  const size_t width = major == 1 ? 2 : 4;
  uint64_t length = 0;
  BACKTAPE_RETURN_IF_ERROR(read(width, &length));
  if (length > kMaxNpyHeaderBytes) {
    return Damaged("the header claims ", length, " bytes; the limit is ", kMaxNpyHeaderBytes);
  }
  end = kLengthOffset + width + length;
  std::string text(length, '\0');
  BACKTAPE_RETURN_IF_ERROR(read(length, text.data()));
  return text;
}

absl::StatusOr<Tensor> ReadNpy(const ByteSource& source) {
  BACKTAPE_ASSIGN_OR_RETURN(const std::string start, source.ReadStart());
  if (!absl::StartsWith(start, kMagic)) return NotA(source, ".npy", "it does not start like one");
  uint64_t offset = 0;
  const auto read = source.ReaderAt(offset);
  BACKTAPE_ASSIGN_OR_RETURN(const StoredArray array, ReadNpyHeader(read, source.size()));
  return ReadArray(read, array, array.encoding->dtype);
}

absl::Status WriteNpy(const std::string& path, const Tensor& tensor) {
  BACKTAPE_ASSIGN_OR_RETURN(const std::string preamble, NpyPreamble(tensor));
  AtomicFile file;
  BACKTAPE_RETURN_IF_ERROR(file.Open(path));
  BACKTAPE_RETURN_IF_ERROR(file.Append(preamble));
  BACKTAPE_RETURN_IF_ERROR(WriteArray(tensor, file));
  return file.Commit();
}

Tensor ValueOrError(absl::StatusOr<Tensor> result) {
  return result.ok() ? *std::move(result) : Tensor(result.status());
}

}  // namespace

absl::StatusOr<StoredArray> ReadNpyHeader(ReadNext read, uint64_t size) {
  StoredArray array;
  BACKTAPE_ASSIGN_OR_RETURN(const std::string text, ReadHeaderText(read, size, array.offset));
  BACKTAPE_ASSIGN_OR_RETURN(const Header header, HeaderParser(text).Parse());
  const NpyDType type = NormalizeNpyDType(header.descr.value_or(""));
  if (absl::StartsWith(type.name, "O")) {
    return absl::UnimplementedError(
        absl::StrCat("the dtype ", Quoted(type.name),
                     " cannot be loaded: its Python objects are a pickle, which can run any code"));
  }
  BACKTAPE_ASSIGN_OR_RETURN(array.encoding, FindEncoding(&Encoding::npy_name, type.name));
  array.big_endian = type.big_endian;
  array.fortran_order = header.fortran_order == true;
  array.shape = header.shape.value_or(Shape());
  if (array.num_bytes() == size - array.offset) return array;
  return Damaged("an array of ", type.name, array.shape.ToString(), " takes ", array.num_bytes(),
                 " bytes, but the file has ", size - array.offset, " after its header");
}

// It writes version 1.0, which has room for any of our shapes.
absl::StatusOr<std::string> NpyPreamble(const Tensor& tensor) {
  BACKTAPE_RETURN_IF_ERROR(tensor.status());
  const Encoding& encoding = EncodingOf(tensor.dtype());
  if (encoding.npy_name.empty()) {
    return InvalidArgument(".npy has no ", DTypeName(tensor.dtype()),
                           "; cast the tensor to float32, or use safetensors");
  }
  std::string header =
      absl::StrCat("{'descr': '", encoding.size == 1 ? "|" : "<", encoding.npy_name,
                   "', 'fortran_order': False, 'shape': (", absl::StrJoin(tensor.shape(), ", "),
                   tensor.rank() == 1 ? "," : "", "), }");
  const size_t unpadded = kLengthOffset + 2 + header.size();
  header.append(kNpyAlignment - 1 - unpadded % kNpyAlignment, ' ').push_back('\n');
  const char version_and_length[] = {1, 0, static_cast<char>(header.size()),
                                     static_cast<char>(header.size() >> 8)};
  return absl::StrCat(kMagic, absl::string_view(version_and_length, 4), header);
}

}  // namespace internal

Tensor LoadNpy(const std::string& path) {
  return internal::ValueOrError(
      internal::FileFunction("LoadNpy", path, [&]() -> absl::StatusOr<Tensor> {
        BACKTAPE_ASSIGN_OR_RETURN(const auto source, internal::ByteSource::Open(path));
        return internal::ReadNpy(source);
      }));
}

Tensor ParseNpy(absl::string_view bytes) {
  return internal::ValueOrError(internal::FileFunction(
      "ParseNpy", "", [&] { return internal::ReadNpy(internal::ByteSource(bytes)); }));
}

absl::Status SaveNpy(const std::string& path, const Tensor& tensor) {
  return internal::FileFunction("SaveNpy", path, [&] { return internal::WriteNpy(path, tensor); });
}

}  // namespace backtape
