#include "c/kernels/gpu/cuda/cublas_search.h"

#include <dlfcn.h>
#include <link.h>

#include <cstdlib>
#include <filesystem>
#include <string>

#include "c/c_api.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace backtape::internal {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

// Puts a library there that passes for cuBLAS of this version, and returns its path.
std::string Install(const std::string& folder, int version) {
  std::filesystem::create_directories(folder);
  std::string path = folder + "/libcublas.so." + std::to_string(version);
  std::filesystem::copy_file("c/kernels/gpu/cuda/libcublas.so.99", path);
  return path;
}

// The path of the one that is found, or the error.
std::string Found(int version) {
  const absl::StatusOr<void*> library = OpenCublas(version);
  if (!library.ok()) return std::string(library.status().message());
  link_map* map = nullptr;
  EXPECT_EQ(dlinfo(*library, RTLD_DI_LINKMAP, &map), 0);
  return map->l_name;
}

TEST(CublasSearch, TakesCudaHomeAndThenTheAddedFolders) {
  const std::string home = testing::TempDir() + "toolkit";
  const std::string pip = testing::TempDir() + "site-packages/nvidia/cu98/lib";
  const std::string only_from_pip = Install(pip, 98);
  const std::string from_home = Install(home + "/lib64", 97);
  Install(pip, 97);
  ASSERT_EQ(setenv("CUDA_HOME", home.c_str(), /*replace=*/1), 0);
  EXPECT_THAT(Found(98), AllOf(HasSubstr("cuBLAS 98 could not be loaded"), HasSubstr(home)));

  ASSERT_EQ(BT_AddCublasFolder(pip.c_str()), nullptr);
  EXPECT_EQ(Found(98), only_from_pip);
  EXPECT_EQ(Found(97), from_home);
}

}  // namespace
}  // namespace backtape::internal
