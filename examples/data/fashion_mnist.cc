#include "examples/data/fashion_mnist.h"

#include <zlib.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <system_error>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "examples/data/fetch.h"
#include "examples/data/idx.h"

namespace backtape::examples {
namespace {

constexpr std::array<const char*, 4> kNames = {"train-images-idx3-ubyte", "train-labels-idx1-ubyte",
                                               "t10k-images-idx3-ubyte", "t10k-labels-idx1-ubyte"};
constexpr internal::Checksums kChecksums = {0xae65dccd, 0x2ed6e46a, 0x12728439, 0x242bc73f};

bool Exists(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::exists(path, ignored);
}

// The plain file if there is one, or else the gzipped one.
std::string PathOf(const std::string& folder, const char* name) {
  const std::string plain = std::filesystem::path(folder) / name;
  return Exists(plain) ? plain : plain + ".gz";
}

absl::StatusOr<LabelledImages> ReadSplit(const std::string& images_path,
                                         const std::string& labels_path) {
  absl::StatusOr<IdxItems> images =
      ReadIdx(images_path, {LabelledImages::kSide, LabelledImages::kSide});
  if (!images.ok()) return images.status();
  absl::StatusOr<IdxItems> labels = ReadIdx(labels_path, {});
  if (!labels.ok()) return labels.status();
  if (labels->count != images->count) {
    return absl::InvalidArgumentError(absl::StrCat(labels_path, ": has ", labels->count,
                                                   " labels for the ", images->count, " images of ",
                                                   images_path));
  }
  const auto wrong = std::ranges::find_if(
      labels->values, [](uint8_t label) { return label >= LabelledImages::kClasses; });
  if (wrong != labels->values.end()) {
    return absl::InvalidArgumentError(
        absl::StrCat(labels_path, ": label ", wrong - labels->values.begin(), " is ", *wrong,
                     ", but must be below ", LabelledImages::kClasses));
  }
  return LabelledImages{images->count, std::move(images->values), std::move(labels->values)};
}

absl::StatusOr<FashionMnist> ReadFolder(const std::string& folder) {
  auto train = ReadSplit(PathOf(folder, kNames[0]), PathOf(folder, kNames[1]));
  if (!train.ok()) return train.status();
  auto test = ReadSplit(PathOf(folder, kNames[2]), PathOf(folder, kNames[3]));
  if (!test.ok()) return test.status();
  return FashionMnist{*std::move(train), *std::move(test)};
}

absl::StatusOr<FashionMnist> ReadVerified(const std::string& folder,
                                          const internal::Checksums& checksums) {
  absl::StatusOr<FashionMnist> data = ReadFolder(folder);
  if (!data.ok()) return data;
  const std::array contents = {&data->train.pixels, &data->train.labels, &data->test.pixels,
                               &data->test.labels};
  for (size_t i = 0; i < contents.size(); ++i) {
    if (crc32_z(0, contents[i]->data(), contents[i]->size()) != checksums[i]) {
      return absl::DataLossError(
          absl::StrCat(PathOf(folder, kNames[i]), ": its checksum is not Fashion-MNIST's"));
    }
  }
  return data;
}

// Empty if the user has no cache.
std::string CacheFolder() {
  for (const auto& [variable, suffix] : {std::pair{"XDG_CACHE_HOME", ""}, {"HOME", "/.cache"}}) {
    const char* base = std::getenv(variable);
    if (base != nullptr && *base != '\0') {
      return absl::StrCat(base, suffix, "/backtape/datasets/fashion-mnist");
    }
  }
  return "";
}

}  // namespace

absl::StatusOr<FashionMnist> internal::FindOrFetch(const std::string& installed,
                                                   const std::string& cache,
                                                   const Checksums& checksums) {
  for (const std::string& folder : {installed, cache}) {
    if (folder.empty()) continue;
    absl::StatusOr<FashionMnist> data = ReadVerified(folder, checksums);
    if (data.ok()) return data;
    if (!absl::IsNotFound(data.status())) {
      std::fprintf(stderr, "Ignoring %s\n", std::string(data.status().message()).c_str());
    }
  }
  if (cache.empty()) {
    return absl::FailedPreconditionError(
        "cannot fetch Fashion-MNIST: neither XDG_CACHE_HOME nor HOME is set");
  }
  std::fprintf(stderr, "Fetching Fashion-MNIST (30 MB) into %s\n", cache.c_str());
  absl::StatusOr<FashionMnist> data;
  absl::Status status = FetchFashionMnist(kNames, cache, [&](const std::string& folder) {
    data = ReadVerified(folder, checksums);
    return data.status();
  });
  if (!status.ok()) return status;
  return data;
}

uint32_t Checksum(const LabelledImages& images) {
  const uLong of_pixels = crc32_z(0, images.pixels.data(), images.pixels.size());
  return crc32_z(of_pixels, images.labels.data(), images.labels.size());
}

absl::StatusOr<FashionMnist> LoadFashionMnist(const std::string& folder) {
  if (!folder.empty()) return ReadFolder(folder);
  return internal::FindOrFetch(internal::kDebianFolder, CacheFolder(), kChecksums);
}

}  // namespace backtape::examples
