#include "c/io/byte_source.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cerrno>

#include "c/core/status_macros.h"
#include "c/io/errors.h"

namespace backtape::internal {
namespace {

static_assert(std::endian::native == std::endian::little,
              "numbers are read and written as they lie in memory");

}  // namespace

absl::StatusOr<ByteSource> ByteSource::Open(const std::string& path) {
  BACKTAPE_RETURN_IF_ERROR(CheckPath(path));
  // Without O_NONBLOCK, opening a pipe would wait for a writer.
  FileDescriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat info = {};
  if (!file.is_open() || fstat(file.get(), &info) != 0) return SystemError("cannot open the file");
  BACKTAPE_RETURN_IF_ERROR(CheckRegularFile(info));
  return ByteSource(std::move(file), info.st_size);
}

absl::Status ByteSource::CheckRange(uint64_t offset, size_t count) const {
  if (offset <= size_ && count <= size_ - offset) return absl::OkStatus();
  return Damaged("the file is cut short: it has ", size_, " bytes, but needs ", count,
                 " from offset ", offset);
}

absl::Status ByteSource::Read(uint64_t offset, size_t count, void* destination) const {
  BACKTAPE_RETURN_IF_ERROR(CheckRange(offset, count));
  char* const to = static_cast<char*>(destination);
  if (!file_.is_open()) {
    std::copy_n(bytes_.begin() + offset, count, to);
    return absl::OkStatus();
  }
  for (size_t done = 0; done < count;) {
    const ssize_t got =
        pread(file_.get(), to + done, count - done, static_cast<off_t>(offset + done));
    if (got == 0) return Damaged("the file shrank while it was being read");
    if (got < 0 && errno != EINTR) return SystemError("cannot read the file");
    if (got > 0) done += got;
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string> ByteSource::ReadString(uint64_t offset, size_t count) const {
  BACKTAPE_RETURN_IF_ERROR(CheckRange(offset, count));
  std::string text(count, '\0');
  BACKTAPE_RETURN_IF_ERROR(Read(offset, count, text.data()));
  return text;
}

absl::StatusOr<uint64_t> ByteSource::ReadNumber(uint64_t offset, size_t count) const {
  uint64_t number = 0;
  BACKTAPE_RETURN_IF_ERROR(Read(offset, count, &number));
  return number;
}

absl::StatusOr<std::string> ByteSource::ReadStart() const {
  constexpr uint64_t kStartBytes = 512;
  return ReadString(0, std::min(size_, kStartBytes));
}

}  // namespace backtape::internal
