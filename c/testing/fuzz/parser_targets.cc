#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <fstream>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "c/backtape.h"
#include "c/core/status_macros.h"
#include "c/testing/fuzz/targets.h"
#include "examples/data/idx.h"

namespace backtape::internal {
namespace {

using Seeds = std::vector<std::string>;

std::string LittleEndian(uint64_t value, int size) {
  std::string bytes;
  for (int i = 0; i < size; ++i) bytes.push_back(static_cast<char>(value >> (8 * i)));
  return bytes;
}

// Reads every element, so that a sanitizer sees a buffer that is too short.
absl::Status ReadWhole(const Tensor& tensor) {
  BACKTAPE_RETURN_IF_ERROR(tensor.status());
  const Tensor copy = Cast(tensor, DType::kFloat64);
  return copy.ok() ? absl::OkStatus() : absl::InternalError(copy.status().message());
}

absl::Status FuzzSafetensors(absl::string_view input) {
  BACKTAPE_ASSIGN_OR_RETURN(const TensorFile file, ParseSafetensors(input));
  for (const auto& [name, tensor] : file.tensors) BACKTAPE_RETURN_IF_ERROR(ReadWhole(tensor));
  return absl::OkStatus();
}

Seeds SafetensorsSeeds() {
  const auto file = [](const std::string& header, size_t bytes) {
    return LittleEndian(header.size(), 8) + header + std::string(bytes, '\1');
  };
  Seeds seeds = {file(R"({"__metadata__":{"k":"\u00e9"},)"
                      R"("a":{"dtype":"F32","shape":[],"data_offsets":[0,4]},)"
                      R"("b":{"dtype":"BOOL","shape":[2,0],"data_offsets":[4,4]}})",
                      4)};
  const std::pair<const char*, int> dtypes[] = {{"BOOL", 1}, {"I8", 1},  {"BF16", 2}, {"U16", 2},
                                                {"U32", 4},  {"U64", 8}, {"C64", 8}};
  for (const auto& [dtype, size] : dtypes) {
    seeds.push_back(file(absl::StrCat(R"({"x":{"dtype":")", dtype,
                                      R"(","shape":[2,3],"data_offsets":[0,)", 6 * size, "]}}"),
                         6 * size));
  }
  return seeds;
}

Seeds NpySeeds() {
  Seeds seeds;
  const std::pair<const char*, int> dtypes[] = {{"|b1", 1}, {">i2", 2}, {"<f2", 2},
                                                {"<u8", 8}, {"<f4", 4}, {">c16", 16}};
  for (const auto& [dtype, size] : dtypes) {
    for (const int version : {1, 2, 3}) {
      const std::string header = absl::StrCat(
          "{'descr': '", dtype, "', 'fortran_order': ", version == 2 ? "True" : "False",
          ", 'shape': (2, 1, 3), }\n");
      seeds.push_back("\x93NUMPY" + LittleEndian(version, 2) +
                      LittleEndian(header.size(), version == 1 ? 2 : 4) + header +
                      std::string(6 * size, '\1'));
    }
  }
  return seeds;
}

// As labels, or else as images of 2 by 3.
absl::Status FuzzIdx(absl::string_view input) {
  static const std::string path = absl::StrCat("/proc/self/fd/", memfd_create("idx", 0));
  std::ofstream(path, std::ios::binary) << input;
  absl::StatusOr<examples::IdxItems> items = examples::ReadIdx(path, {});
  const int64_t item_size = items.ok() ? 1 : 6;
  if (!items.ok()) items = examples::ReadIdx(path, {2, 3});
  BACKTAPE_RETURN_IF_ERROR(items.status());
  if (std::ssize(items->values) == items->count * item_size) return absl::OkStatus();
  return absl::InternalError("the values do not fill the items");
}

Seeds IdxSeeds() {
  using std::string_literals::operator""s;
  const std::string labels = "\0\0\10\1\0\0\0\2xy"s;
  // A gzip header, one stored block, and its checksum and length.
  return {labels, "\0\0\10\3\0\0\0\1\0\0\0\2\0\0\0\3uvwxyz"s,
          "\37\213\10\0\0\0\0\0\0\3\1\12\0\365\377"s + labels + LittleEndian(0x5BA3967F, 4) +
              LittleEndian(labels.size(), 4)};
}

// The input is an equation, and after each ";" an operand's shape, with a digit per axis.
absl::Status FuzzEinsum(absl::string_view input) {
  const std::vector<absl::string_view> parts = absl::StrSplit(input, ';');
  std::vector<Tensor> operands;
  double products = 1;
  for (const absl::string_view digits : absl::MakeSpan(parts).subspan(1)) {
    Shape shape;
    for (const char digit : digits) shape.push_back(digit & 3);
    for (const int64_t size : shape) products *= static_cast<double>(std::max<int64_t>(size, 1));
    if (products > 1e5) return absl::OutOfRangeError("too slow to try");
    operands.push_back(Ones(shape, DType::kFloat64));
  }
  GradientTape tape;
  tape.Watch(operands);
  const Tensor result = Einsum(parts[0], operands);
  BACKTAPE_RETURN_IF_ERROR(result.status());
  const absl::StatusOr<std::vector<Tensor>> gradients =
      tape.Gradient(result, operands, {.unconnected = UnconnectedGradients::kZero});
  if (!gradients.ok()) return absl::InternalError(gradients.status().message());
  // The sum is linear in each operand, which is all ones. So each gradient has the same sum.
  const double sum = Sum(result).Item<double>().value();
  for (const Tensor& gradient : *gradients) {
    if (Sum(gradient).Item<double>().value() != sum) return absl::InternalError("wrong gradient");
  }
  return absl::OkStatus();
}

Seeds EinsumSeeds() {
  return {"bij,bjk->bik;223;232", "ii->i;33", "...ij,...jk;2123;232", "i,j,ijk->k;2;3;232",
          "a...a, B -> B...;2132;0"};
}

}  // namespace

std::vector<FuzzTarget> ParserFuzzTargets() {
  return {{"safetensors", FuzzSafetensors, SafetensorsSeeds},
          {"npy", [](absl::string_view input) { return ReadWhole(ParseNpy(input)); }, NpySeeds},
          {"idx", FuzzIdx, IdxSeeds},
          {"einsum", FuzzEinsum, EinsumSeeds}};
}

}  // namespace backtape::internal
