// Loads Fashion-MNIST: grey images of clothes, 28 by 28 pixels, in ten classes.

#ifndef BACKTAPE_EXAMPLES_DATA_FASHION_MNIST_H_
#define BACKTAPE_EXAMPLES_DATA_FASHION_MNIST_H_

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace backtape::examples {

struct LabelledImages {
  static constexpr int64_t kSide = 28;
  static constexpr int64_t kClasses = 10;

  int64_t count = 0;
  std::vector<uint8_t> pixels;  // [count, kSide, kSide], row-major.
  std::vector<uint8_t> labels;  // [count], each below kClasses.
};

struct FashionMnist {
  LabelledImages train, test;
};

// Reads {train,t10k}-{images-idx3,labels-idx1}-ubyte, with or without .gz, from `folder`. They may
// hold any number of images, none included. An error names the file at fault.
//
// With an empty `folder`, returns the real dataset, checked against its checksums: from Debian's
// package if that is installed, or else from the user's cache, into which it is fetched on first
// use. Progress and damaged copies are reported on stderr.
absl::StatusOr<FashionMnist> LoadFashionMnist(const std::string& folder);

// The CRC-32 of the pixels and then the labels, which tells one set of images from another.
uint32_t Checksum(const LabelledImages& images);

namespace internal {

// The CRC-32 of each file's values, which unlike its gzip stream are the same in every copy:
// training images, training labels, test images, test labels.
using Checksums = std::array<uint32_t, 4>;

// What LoadFashionMnist("") does, for any places and any content.
absl::StatusOr<FashionMnist> FindOrFetch(const std::string& installed, const std::string& cache,
                                         const Checksums& checksums);

}  // namespace internal
}  // namespace backtape::examples

#endif  // BACKTAPE_EXAMPLES_DATA_FASHION_MNIST_H_
