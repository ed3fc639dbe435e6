// What the tests of files share.

#ifndef BACKTAPE_C_IO_TEST_FILES_H_
#define BACKTAPE_C_IO_TEST_FILES_H_

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>
#include <vector>

#include "c/tensor/tensor.h"
#include "c/testing/tensor_matchers.h"
#include "gtest/gtest.h"

namespace backtape {

// Gives each test an empty folder.
class FileTest : public testing::Test {
 protected:
  FileTest() { EXPECT_NE(mkdtemp(folder_.data()), nullptr); }
  ~FileTest() override { std::filesystem::remove_all(folder_); }

  std::string Path(const std::string& name = "file") const { return folder_ + "/" + name; }

  std::vector<std::string> Listing() const {
    std::vector<std::string> names;
    for (const auto& entry : std::filesystem::directory_iterator(folder_)) {
      names.push_back(entry.path().filename());
    }
    return names;
  }

 private:
  std::string folder_ = testing::TempDir() + "/files-XXXXXX";
};

inline std::string Contents(const std::string& path) {
  std::ostringstream contents;
  contents << std::ifstream(path).rdbuf();
  return contents.str();
}

// Equal for tensors with the same dtype, shape and bits.
inline std::string Exactly(const Tensor& tensor) {
  EXPECT_OK(tensor.status());
  if (!tensor.ok()) return "";
  std::string bytes(tensor.handle()->num_bytes(), '\0');
  EXPECT_OK(tensor.handle()->CopyToHost(bytes.data()));
  return tensor.handle()->TypeString() + bytes;
}

}  // namespace backtape

#endif  // BACKTAPE_C_IO_TEST_FILES_H_
