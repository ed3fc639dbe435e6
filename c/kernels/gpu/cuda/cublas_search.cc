#include "c/kernels/gpu/cuda/cublas_search.h"

#include <dlfcn.h>

#include <cstdlib>
#include <mutex>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "c/core/fork.h"

namespace backtape::internal {
namespace {

constinit ForkSafeMutex folders_mutex;

// Needs the lock.
std::vector<std::string>& AddedFolders() {
  static auto* const folders = new std::vector<std::string>;
  return *folders;
}

// NOLINTBEGIN(concurrency-mt-unsafe): glibc's dlerror is per thread, and nothing here calls setenv.
std::vector<std::string> FoldersToSearch() {
  std::vector<std::string> folders;
  if (const char* home = std::getenv("CUDA_HOME"); home != nullptr && *home != '\0') {
    folders = {absl::StrCat(home, "/lib64"), absl::StrCat(home, "/lib")};
  }
  const std::scoped_lock lock(folders_mutex);
  folders.insert(folders.end(), AddedFolders().begin(), AddedFolders().end());
  folders.emplace_back("/usr/local/cuda/lib64");
  return folders;
}

}  // namespace

void AddCublasFolder(absl::string_view folder) {
  const std::scoped_lock lock(folders_mutex);
  AddedFolders().emplace_back(folder);
}

absl::StatusOr<void*> OpenCublas(int major_version) {
  const std::string name = absl::StrCat("libcublas.so.", major_version);
  std::vector<std::string> paths = {name};
  for (const std::string& folder : FoldersToSearch())
    paths.push_back(absl::StrCat(folder, "/", name));
  std::vector<std::string> reasons;
  for (const std::string& path : paths) {
    if (void* library = dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL)) return library;
    reasons.emplace_back(dlerror());
  }
  return absl::UnavailableError(absl::StrCat("cuBLAS ", major_version,
                                             " could not be loaded; add its folder to "
                                             "LD_LIBRARY_PATH, set CUDA_HOME, or in Python install "
                                             "nvidia-cublas (",
                                             absl::StrJoin(reasons, "; "), ")"));
}
// NOLINTEND(concurrency-mt-unsafe)

}  // namespace backtape::internal
