#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "c/backtape.h"
#include "c/core/status_macros.h"
#include "c/io/test_archives.h"
#include "c/testing/fuzz/targets.h"
#include "examples/data/idx.h"

namespace backtape::internal {
namespace {

using Seeds = std::vector<std::string>;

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
    return absl::StrCat(LittleEndian(header.size(), 8), header, std::string(bytes, '\1'));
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
      seeds.push_back(Npy(Dictionary(dtype, "2, 1, 3", version == 2 ? "True" : "False"),
                          std::string(6 * size, '\1'), static_cast<char>(version)));
    }
  }
  return seeds;
}

// A temporary folder. If it cannot be made, no seed is accepted.
class FolderOfShards {
 public:
  FolderOfShards() {
    if (mkdtemp(folder_.data()) == nullptr) return;
    SaveSafetensors(Path("a"), {{"x", Ones({})}, {"y", Ones({})}}).IgnoreError();
    SaveSafetensors(Path("b"), {{"z", Ones({})}}).IgnoreError();
  }
  ~FolderOfShards() {
    std::error_code ignored;
    std::filesystem::remove_all(folder_, ignored);
  }

  std::string Path(const char* name) const { return folder_ + "/" + name; }

 private:
  std::string folder_ = std::filesystem::temp_directory_path() / "backtape-fuzz-XXXXXX";
};

absl::Status FuzzNpz(absl::string_view input) {
  BACKTAPE_ASSIGN_OR_RETURN(const TensorMap tensors, ParseNpz(input));
  for (const auto& [name, tensor] : tensors) BACKTAPE_RETURN_IF_ERROR(ReadWhole(tensor));
  return absl::OkStatus();
}

Seeds NpzSeeds() {
  const std::string zeros = Npy(Dictionary("<f4", "500,"), std::string(2000, '\0'));
  Seeds seeds = {Zip({}), Zip({{"folder/", ""}, {"zeros.npy", zeros, 8}}, false, "comment")};
  for (const std::string& array : NpySeeds()) {
    seeds.push_back(Zip({{"a.npy", array}, {"b.npy", array, 8}}, seeds.size() % 2 == 0));
  }
  // The library's own archives have ZIP64's end records too.
  const FolderOfShards folder;
  const std::string path = folder.Path("seed.npz");
  std::ostringstream own;
  if (SaveNpz(path, {{"a", Ones({2})}}).ok()) own << std::ifstream(path).rdbuf();
  seeds.push_back(own.str());
  return seeds;
}

// The input is an index, beside the shards "a" and "b".
absl::Status FuzzShardIndex(absl::string_view input) {
  static const FolderOfShards folder;
  std::ofstream(folder.Path("index"), std::ios::binary) << input;
  BACKTAPE_ASSIGN_OR_RETURN(const TensorFile file, LoadSafetensors(folder.Path("index")));
  for (const auto& [name, tensor] : file.tensors) BACKTAPE_RETURN_IF_ERROR(ReadWhole(tensor));
  return absl::OkStatus();
}

Seeds ShardIndexSeeds() {
  return {R"({"metadata":{"total_size":12,"k":[1.5,null]},"weight_map":{"x":"a","y":"a","z":"b"}})",
          R"( {"weight_map": {"z": "./b"}})"};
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
          {"npz", FuzzNpz, NpzSeeds},
          {"shard_index", FuzzShardIndex, ShardIndexSeeds},
          {"idx", FuzzIdx, IdxSeeds},
          {"einsum", FuzzEinsum, EinsumSeeds}};
}

}  // namespace backtape::internal
