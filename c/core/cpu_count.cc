#include "c/core/cpu_count.h"

#include <algorithm>
#include <cstdint>
#include <fstream>
#include <limits>
#include <optional>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/string_view.h"
#include "absl/strings/strip.h"
#include "c/core/linux.h"

namespace backtape::internal {
namespace {

constexpr int64_t kUnlimited = std::numeric_limits<int64_t>::max();

int AffinityCount() {
  if (const std::optional<CpuSet> cpus = CpuAffinity()) return static_cast<int>(cpus->count());
  return static_cast<int>(std::thread::hardware_concurrency());
}

// `list` is separated by commas.
bool ListsCpu(absl::string_view list) {
  return absl::StrContains(absl::StrCat(",", list, ","), ",cpu,");
}

// A mounted hierarchy of control groups that may hold CPU quotas.
struct Mount {
  // The folder `point` shows the group `top`, which in a container is often not the root.
  std::string top, point;
  bool version2 = false;
};

// A line is "id parent device top point options [tags...] - type source type's-options", with
// spaces in paths as octal escapes.
std::vector<Mount> CpuMounts(const std::string& mountinfo) {
  std::vector<Mount> mounts;
  std::ifstream lines(mountinfo);
  for (std::string line; std::getline(lines, line);) {
    const std::pair<absl::string_view, absl::string_view> halves = absl::StrSplit(line, " - ");
    const std::vector<absl::string_view> place = absl::StrSplit(halves.first, ' ');
    const std::vector<absl::string_view> system = absl::StrSplit(halves.second, ' ');
    if (place.size() < 5 || system.size() < 3) continue;
    Mount mount = {.version2 = system[0] == "cgroup2"};
    if ((mount.version2 || (system[0] == "cgroup" && ListsCpu(system[2]))) &&
        absl::CUnescape(place[3], &mount.top) && absl::CUnescape(place[4], &mount.point)) {
      mounts.push_back(std::move(mount));
    }
  }
  return mounts;
}

// The path from the mount point to `group` or, if the mount hides that, to an ancestor of `group`.
// Nothing if the mount shows only other groups.
std::optional<std::string> PathBelow(const Mount& mount, absl::string_view group) {
  if (absl::ConsumePrefix(&group, absl::StripSuffix(mount.top, "/")) &&
      (group.empty() || group[0] == '/') && !absl::StartsWith(absl::StrCat(group, "/"), "/../")) {
    return std::string(group);
  }
  // A top such as "/../.." lies above the process's namespace, and gives no names on the way down.
  if (absl::EndsWith(mount.top, "/..")) return "";
  return std::nullopt;
}

// The quota of one control group in CPUs, rounded up. "max" and -1 mean that there is none.
int64_t QuotaOf(const std::string& directory, bool version2) {
  int64_t quota = 0;
  int64_t period = 0;
  if (version2) {
    std::ifstream(directory + "/cpu.max") >> quota >> period;
  } else {
    std::ifstream(directory + "/cpu.cfs_quota_us") >> quota;
    std::ifstream(directory + "/cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? (quota - 1) / period + 1 : kUnlimited;
}

// The smallest quota of the group at `path` and of its ancestors, up to the mount point.
int64_t SmallestQuota(const std::string& mount_point, std::string path, bool version2) {
  int64_t smallest = QuotaOf(mount_point, version2);
  for (; absl::StartsWith(path, "/"); path.resize(path.rfind('/'))) {
    smallest = std::min(smallest, QuotaOf(mount_point + path, version2));
  }
  return smallest;
}

}  // namespace

int UsableCpuCount(const std::string& root) {
  int64_t count = AffinityCount();
  const std::vector<Mount> mounts = CpuMounts(root + kOwnMountsFile);
  std::ifstream groups(root + kOwnControlGroupsFile);
  // Each line is "id:controllers:group". Version 2 names no controllers.
  for (std::string line; std::getline(groups, line);) {
    const std::vector<std::string> fields = absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() != 3) continue;
    for (const Mount& mount : mounts) {
      if (mount.version2 ? !fields[1].empty() : !ListsCpu(fields[1])) continue;
      if (const std::optional<std::string> path = PathBelow(mount, fields[2])) {
        count = std::min(count, SmallestQuota(root + mount.point, *path, mount.version2));
      }
    }
  }
  return static_cast<int>(std::max<int64_t>(count, 1));
}

}  // namespace backtape::internal
