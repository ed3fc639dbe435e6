// Saving is atomic, and paths behave as they do for other writers.

#include <fcntl.h>
#include <linux/capability.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <filesystem>
#include <functional>
#include <string>
#include <utility>

#include "c/backtape.h"
#include "c/io/atomic_file.h"
#include "c/io/test_files.h"
#include "gmock/gmock.h"

static bool links_are_refused = false;

// This takes the place of the C library's.
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" int linkat(int from_folder, const char* from, int to_folder, const char* to,
                      int flags) noexcept {
  if (!links_are_refused) return syscall(SYS_linkat, from_folder, from, to_folder, to, flags);
  errno = EPERM;
  return -1;
}

namespace backtape {
namespace {

using testing::ElementsAre;

// Calls a function at the point in a save where its value is fetched.
class Tripwire final : public AbstractTensorHandle {
 public:
  explicit Tripwire(std::function<void()> action)
      : AbstractTensorHandle(DType::kUInt8, {1}, CpuDevice()), action_(std::move(action)) {}

  absl::Status CopyToHost(void* destination) const override {
    action_();
    *static_cast<char*>(destination) = 0;
    return absl::OkStatus();
  }

 private:
  std::function<void()> action_;
};

// The status with which a child that runs `body` ends. It exits with 0 if that returns true.
int InChild(const std::function<bool()>& body) {
  const pid_t child = fork();
  if (child == 0) _exit(body() ? 0 : 1);
  int status = -1;
  EXPECT_EQ(waitpid(child, &status, 0), child);
  return status;
}

void LimitFileSize(rlim_t bytes) {
  const rlimit limit = {bytes, bytes};
  setrlimit(RLIMIT_FSIZE, &limit);
}

class Saving : public FileTest {
 protected:
  Saving() {
    EXPECT_OK(SaveSafetensors(Path(), {{"old", Constant({1.0F, 2.0F})}}));
    before_ = Contents(Path());
  }

  // Runs `action` after most of the new file has been written.
  absl::Status SaveAnd(std::function<void()> action) const {
    return SaveSafetensors(
        Path(), {{"a", large_}, {"b", Tensor(HandlePtr::Adopt(new Tripwire(std::move(action))))}});
  }

  const Tensor large_ = CopyToDevice(Ones({10000}), CpuDevice());
  std::string before_;
};

TEST_F(Saving, AKillLeavesThePreviousFileWhole) {
  const int status = InChild([&] { return SaveAnd([] { raise(SIGKILL); }).ok(); });
  EXPECT_TRUE(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
  EXPECT_EQ(Contents(Path()), before_);
  EXPECT_OK(SaveAnd([] {}));
  EXPECT_NE(Contents(Path()), before_);
}

TEST_F(Saving, AFullDiskLeavesThePreviousFileWholeAndNoLitter) {
  const auto over_the_limit = [&] {
    LimitFileSize(1000);
    return absl::IsResourceExhausted(SaveAnd([] {})) &&
           absl::IsResourceExhausted(SaveNpy(Path(), large_));
  };
  const auto refused_by_the_system = [&] {
    signal(SIGXFSZ, SIG_IGN);
    return absl::IsResourceExhausted(SaveAnd([] { LimitFileSize(1000); }));
  };
  EXPECT_EQ(InChild(over_the_limit), 0);
  EXPECT_EQ(InChild(refused_by_the_system), 0);
  EXPECT_EQ(Contents(Path()), before_);
  EXPECT_THAT(Listing(), ElementsAre("file"));
}

TEST_F(Saving, WorksWhereFilesCannotBeUnnamed) {
  for (const bool commit : {false, true}) {
    {
      internal::AtomicFile file;
      ASSERT_OK(file.Open(Path(), /*try_unnamed=*/false));
      ASSERT_OK(file.Append("new"));
      EXPECT_EQ(Listing().size(), 2U);
      if (commit) {
        ASSERT_OK(file.Commit());
      }
    }
    EXPECT_EQ(Contents(Path()), commit ? "new" : before_);
    EXPECT_THAT(Listing(), ElementsAre("file"));
  }
}

TEST_F(Saving, WorksWhereFilesCannotBeLinked) {
  namespace fs = std::filesystem;
  fs::permissions(Path(), fs::perms{0660});
  links_are_refused = true;
  const absl::Status status = SaveCheckpoint(Path(), {.model = {{"a", Variable(large_)}}});
  links_are_refused = false;
  ASSERT_OK(status);
  EXPECT_EQ(Exactly(LoadSafetensors(Path()).value().tensors["model.a"]), Exactly(large_));
  EXPECT_EQ(fs::status(Path()).permissions(), fs::perms{0660});
  EXPECT_THAT(Listing(), ElementsAre("file"));
}

TEST_F(Saving, WorksInAFolderThatCannotBeRead) {
  const std::string folder = Path("drop");
  ASSERT_EQ(mkdir(folder.c_str(), 0300), 0);
  const auto save = [&] {
    // Without its capabilities, root obeys permissions too.
    __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    const __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {};
    return syscall(SYS_capset, &header, none) == 0 &&
           !internal::FileDescriptor(open(folder.c_str(), O_RDONLY)).is_open() &&
           SaveNpy(folder + "/x", large_).ok();
  };
  EXPECT_EQ(InChild(save), 0);
  ASSERT_EQ(chmod(folder.c_str(), 0700), 0);
  EXPECT_EQ(Exactly(LoadNpy(folder + "/x")), Exactly(large_));
}

TEST_F(Saving, GoesOverTheFileThatWasLoaded) {
  absl::StatusOr<TensorFile> file = LoadSafetensors(Path());
  ASSERT_OK(file.status());
  file->tensors["new"] = large_;
  ASSERT_OK(SaveSafetensors(Path(), file->tensors));
  EXPECT_THAT(file->tensors["old"], HasValues({1, 2}));
  EXPECT_THAT(LoadSafetensors(Path())->tensors["old"], HasValues({1, 2}));
}

TEST_F(Saving, KeepsLinksAndPermissions) {
  namespace fs = std::filesystem;
  fs::permissions(Path(), fs::perms{0660});
  fs::create_symlink("file", Path("link"));
  fs::create_symlink(Path("future"), Path("dangling"));
  ASSERT_OK(SaveNpy(Path("link"), Constant(3)));
  ASSERT_OK(SaveNpy(Path("dangling"), Constant(4)));
  EXPECT_THAT(LoadNpy(Path()), HasValues({3}));
  EXPECT_THAT(LoadNpy(Path("future")), HasValues({4}));
  EXPECT_EQ(fs::status(Path()).permissions(), fs::perms{0660});
  EXPECT_OK(SaveNpy(Path(std::string(255, 'n')), Constant(5)));
}

TEST_F(Saving, NamesThePathThatItCannotUse) {
  ASSERT_EQ(mkfifo(Path("pipe").c_str(), 0600), 0);
  const std::pair<std::string, testing::Matcher<const absl::Status&>> cases[] = {
      {Path("no/file"), FailsWith(absl::StatusCode::kNotFound, Path("no/file"))},
      {Path(""), IsInvalid("folder")},
      {Path("pipe"), IsInvalid("not a regular file")},
      {Path() + '\0', IsInvalid("zero byte")},
      {"", IsInvalid("empty")},
  };
  for (const auto& [path, error] : cases) {
    EXPECT_THAT(SaveNpy(path, large_), error);
    EXPECT_THAT(LoadNpy(path).status(), error);
  }
}

}  // namespace
}  // namespace backtape
