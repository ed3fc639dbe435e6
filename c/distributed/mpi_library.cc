#include "c/distributed/mpi_library.h"

#include <dlfcn.h>
#include <libgen.h>
#include <unistd.h>

#include <climits>
#include <cstdlib>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/string_view.h"
#include "c/core/status_macros.h"

namespace backtape::internal {
namespace {

// Open MPI 3 to 5.
constexpr char kLibrary[] = "libmpi.so.40";

// The components that Open MPI loads need its symbols to be global.
bool Open(const std::string& name, int flags = 0) {
  return dlopen(name.c_str(), RTLD_NOW | RTLD_GLOBAL | flags) != nullptr;
}

// Where the `mpirun` on the PATH is installed: the folder above its own, once links are followed.
// Empty if there is none.
std::string PrefixOfMpirun() {
  const char* const path = std::getenv("PATH");
  for (const absl::string_view folder :
       absl::StrSplit(absl::NullSafeStringView(path), ':', absl::SkipEmpty())) {
    char program[PATH_MAX];
    if (realpath(absl::StrCat(folder, "/mpirun").c_str(), program) != nullptr &&
        access(program, X_OK) == 0) {
      return dirname(dirname(program));
    }
  }
  return "";
}

absl::Status OpenLibrary() {
  if (IsMpiLoaded()) return absl::OkStatus();
  std::string errors;
  for (const std::string& path : MpiLibraryCandidates()) {
    if (Open(path)) return absl::OkStatus();
    absl::StrAppend(&errors, errors.empty() ? "" : "; ", dlerror());
  }
  return absl::FailedPreconditionError(absl::StrCat("Open MPI's library cannot be loaded (", errors,
                                                    "); set BACKTAPE_MPI_LIBRARY to the path of ",
                                                    kLibrary));
}

absl::StatusOr<Mpi> Load() {
  BACKTAPE_RETURN_IF_ERROR(OpenLibrary());
  Mpi mpi{};
  const char* missing = nullptr;
  // The search starts at the program, since one that links MPI has its own copies of the objects.
  const auto find = [&]<typename T>(T& member, const char* name) {
    member = reinterpret_cast<T>(dlsym(RTLD_DEFAULT, name));
    if (member == nullptr) missing = name;
  };
#define BACKTAPE_FIND(member, name, ...) find(mpi.member, #name);
  BACKTAPE_MPI_FUNCTIONS(BACKTAPE_FIND)
#undef BACKTAPE_FIND
#define BACKTAPE_FIND(member, name, object, type) find(mpi.member, #object);
  BACKTAPE_MPI_CONSTANTS(BACKTAPE_FIND)
#undef BACKTAPE_FIND
  if (missing == nullptr) return mpi;
  return absl::FailedPreconditionError(
      absl::StrCat("the MPI library is not Open MPI's: it has no ", missing));
}

}  // namespace

std::string Mpi::ErrorText(int code) const {
  char text[kMpiMaxErrorString] = {};
  int length = 0;
  error_string(code, text, &length);
  return text;
}

std::vector<std::string> MpiLibraryCandidates() {
  const char* const chosen = std::getenv("BACKTAPE_MPI_LIBRARY");
  if (chosen != nullptr && *chosen != '\0') return {chosen};
  std::vector<std::string> paths;
  // Open MPI 5 tells its ranks where its libraries are, and 4.1 does not.
  if (const char* const folder = std::getenv("OMPI_LIBDIR_LOC")) {
    paths.push_back(absl::StrCat(folder, "/", kLibrary));
  }
  if (const std::string prefix = PrefixOfMpirun(); !prefix.empty()) {
    for (const char* folder : {"/lib/", "/lib64/"}) paths.push_back(prefix + folder + kLibrary);
  }
  paths.emplace_back(kLibrary);
  return paths;
}

bool IsMpiLoaded() {
  return Open(kLibrary, RTLD_NOLOAD) || dlsym(RTLD_DEFAULT, "MPI_Init_thread") != nullptr;
}

absl::StatusOr<const Mpi*> LoadMpi() {
  static const auto* const loaded = new absl::StatusOr<Mpi>(Load());
  BACKTAPE_RETURN_IF_ERROR(loaded->status());
  return &**loaded;
}

}  // namespace backtape::internal
