// Launchers, as the variables that they set, and the search for Open MPI's library.

#include "c/distributed/launchers.h"

#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <map>
#include <string>
#include <utility>

#include "c/distributed/communicator.h"
#include "c/distributed/mpi_library.h"
#include "c/testing/tensor_matchers.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace backtape::internal {
namespace {

using ::testing::ElementsAre;
using Variables = std::map<std::string, std::string>;

// While it lasts, these are all of the process's variables.
class OnlyVariables {
 public:
  explicit OnlyVariables(const Variables& variables) {
    for (char** entry = environ; *entry != nullptr; ++entry) {
      const std::string text = *entry;
      saved_[text.substr(0, text.find('='))] = text.substr(text.find('=') + 1);
    }
    Replace(variables);
  }
  ~OnlyVariables() { Replace(saved_); }

 private:
  static void Replace(const Variables& variables) {
    clearenv();
    setenv("BACKTAPE_DEVICE", "CPU:0", 1);
    for (const auto& [name, value] : variables) setenv(name.c_str(), value.c_str(), 1);
  }

  Variables saved_;
};

auto IsRefusedFor(const std::string& text) {
  return FailsWith(absl::StatusCode::kFailedPrecondition, text);
}

TEST(Launchers, NoProcessOfSeveralIsAWorldOfOne) {
  const std::pair<Variables, const char*> cases[] = {
      {{{"WORLD_SIZE", "4"}, {"RANK", "0"}, {"LOCAL_RANK", "0"}}, "WORLD_SIZE is 4"},
      {{{"PMI_PORT", "node:1"}, {"PMI_ID", "0"}, {"MPI_LOCALNRANKS", "1"}}, "PMI_PORT is node:1"},
      {{{"PMI_PORT", "node:1"}, {"PMI_ID", "1"}}, "PMI_ID is 1"},
      {{{"PMI_FD", "5"}, {"PMI_RANK", "0"}, {"PMI_SIZE", "2"}}, "PMI_SIZE is 2"},
      {{{"PALS_RANKID", "0"}, {"PALS_LOCAL_SIZE", "1"}}, "PALS_RANKID is 0"},
      {{{"PALS_RANKID", "3"}}, "PALS_RANKID is 3"},
      {{{"SLURM_PROCID", "0"}, {"SLURM_STEP_NUM_TASKS", "2"}}, "SLURM_STEP_NUM_TASKS is 2"},
      {{{"MV2_COMM_WORLD_SIZE", "2"}}, "MV2_COMM_WORLD_SIZE is 2"},
  };
  for (const auto& [variables, text] : cases) {
    const OnlyVariables scope(variables);
    EXPECT_THAT(Communicator::Create().status(), IsRefusedFor(text));
  }
}

TEST(Launchers, AProcessThatIsAloneIsAWorldOfOne) {
  const Variables cases[] = {
      {},
      {{"WORLD_SIZE", "1"}, {"RANK", "0"}, {"LOCAL_RANK", "0"}},
      {{"PMI_FD", "5"}, {"PMI_RANK", "0"}, {"PMI_SIZE", "1"}},
      {{"SLURM_NTASKS", "8"}, {"SLURM_PROCID", "0"}},
      {{"RANK", "16"}, {"LOCAL_RANK", "-1"}, {"PMI_PORT", ""}},
  };
  for (const Variables& variables : cases) {
    const OnlyVariables scope(variables);
    const absl::StatusOr<Communicator> world = Communicator::Create();
    ASSERT_OK(world.status());
    EXPECT_EQ(world->size(), 1);
  }
}

TEST(Launchers, MpiMustHaveFoundTheOtherRanks) {
  {
    const OnlyVariables scope(Variables{{"PMIX_RANK", "1"}, {"PALS_RANKID", "1"}});
    EXPECT_THAT(CheckWorldIsWhole(1), IsRefusedFor("PMIX_RANK is 1"));
    EXPECT_OK(CheckWorldIsWhole(2));
  }
  const OnlyVariables scope(Variables{{"OMPI_COMM_WORLD_SIZE", "1"}, {"SLURM_PROCID", "2"}});
  EXPECT_OK(CheckWorldIsWhole(1));
  EXPECT_THAT(CheckWorldIsWhole(2), IsRefusedFor("mpirun started 1 ranks"));
}

TEST(Launchers, TheLibraryIsSoughtBesideTheMpirunOnThePath) {
  namespace fs = std::filesystem;
  const fs::path root = fs::canonical(testing::TempDir()) / "launchers";
  fs::remove_all(root);
  for (const char* folder : {"links", "plain", "openmpi/bin"})
    fs::create_directories(root / folder);
  std::ofstream(root / "plain/mpirun") << "not a program";
  std::ofstream(root / "openmpi/bin/orterun") << "#!/bin/sh\n";
  fs::permissions(root / "openmpi/bin/orterun", fs::perms::owner_all);
  fs::create_symlink(root / "openmpi/bin/orterun", root / "links/mpirun");
  const std::string top = root;
  const OnlyVariables scope(
      Variables{{"PATH", top + "/absent:" + top + "/plain:" + top + "/links"}});

  EXPECT_THAT(MpiLibraryCandidates(),
              ElementsAre(top + "/openmpi/lib/libmpi.so.40", top + "/openmpi/lib64/libmpi.so.40",
                          "libmpi.so.40"));
  unsetenv("PATH");
  setenv("OMPI_LIBDIR_LOC", "/five", 1);
  EXPECT_THAT(MpiLibraryCandidates(), ElementsAre("/five/libmpi.so.40", "libmpi.so.40"));
  setenv("BACKTAPE_MPI_LIBRARY", "/chosen.so", 1);
  EXPECT_THAT(MpiLibraryCandidates(), ElementsAre("/chosen.so"));
}

}  // namespace
}  // namespace backtape::internal
