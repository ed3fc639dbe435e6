#include "c/distributed/mpi_library.h"

#include <dlfcn.h>

#include <cstdlib>
#include <string>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "c/core/status_macros.h"

namespace backtape::internal {
namespace {

// Open MPI 3 to 5.
constexpr char kLibrary[] = "libmpi.so.40";

// The components that Open MPI loads need its symbols to be global.
bool Open(const std::string& name, int flags = 0) {
  return dlopen(name.c_str(), RTLD_NOW | RTLD_GLOBAL | flags) != nullptr;
}

absl::Status OpenLibrary() {
  if (IsMpiLoaded()) return absl::OkStatus();
  const char* const chosen = std::getenv("BACKTAPE_MPI_LIBRARY");
  const char* const launchers_folder = std::getenv("OMPI_LIBDIR_LOC");
  if (chosen != nullptr && *chosen != '\0') {
    if (Open(chosen)) return absl::OkStatus();
  } else if ((launchers_folder != nullptr && Open(absl::StrCat(launchers_folder, "/", kLibrary))) ||
             Open(kLibrary)) {
    return absl::OkStatus();
  }
  return absl::FailedPreconditionError(
      absl::StrCat("Open MPI's library cannot be loaded (", dlerror(),
                   "); set BACKTAPE_MPI_LIBRARY to the path of ", kLibrary));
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

bool IsMpiLoaded() {
  return Open(kLibrary, RTLD_NOLOAD) || dlsym(RTLD_DEFAULT, "MPI_Init_thread") != nullptr;
}

absl::StatusOr<const Mpi*> LoadMpi() {
  static const auto* const loaded = new absl::StatusOr<Mpi>(Load());
  BACKTAPE_RETURN_IF_ERROR(loaded->status());
  return &**loaded;
}

}  // namespace backtape::internal
