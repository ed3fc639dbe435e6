#include "c/runtime/devices.h"

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "c/core/fork.h"
#include "c/core/status_macros.h"
#include "c/runtime/gpus.h"
#include "c/runtime/known_answers.h"

namespace backtape {
namespace internal {
namespace {

constexpr absl::string_view kFirstGpu = "GPU:0";

constinit std::atomic<absl::StatusOr<GpuRuntimes> (*)()> open_gpus = OpenCudaDevices;
constinit std::atomic<bool> has_opened_gpus = false;

class Gpu {
 public:
  Gpu(int ordinal, std::unique_ptr<GpuRuntime> runtime) : device_(ordinal, std::move(runtime)) {}

  const GpuDevice& device() const { return device_; }

  // Why it cannot be used, as far as that is known without starting it.
  absl::Status KnownProblem() {
    const std::scoped_lock lock(mutex_);
    return status_ && !status_->ok() ? *status_ : device_.runtime().CheckRequirements();
  }

  // Whether it can be used, which the first call finds out.
  absl::Status Start() {
    const std::scoped_lock lock(mutex_);
    if (!status_) status_ = CatchOutOfMemory([&] { return StartAndCheck(); });
    return *status_;
  }

 private:
  absl::Status StartAndCheck() {
    BACKTAPE_RETURN_IF_ERROR(device_.Start());
    const absl::Status status = CheckKnownAnswers(device_);
    return status.ok() ? status : WithPrefix("it failed its first check", status);
  }

  GpuDevice device_;
  ForkSafeMutex mutex_;
  std::optional<absl::Status> status_;
};

struct Gpus {
  Gpus() {
    has_opened_gpus = true;
    absl::StatusOr<GpuRuntimes> runtimes = open_gpus.load()();
    why_none = runtimes.status();
    if (!runtimes.ok()) return;
    for (std::unique_ptr<GpuRuntime>& runtime : *runtimes) {
      all.emplace_back(static_cast<int>(all.size()), std::move(runtime));
    }
  }

  // Never destroyed, since tensors may be released while the process exits.
  static Gpus& Get() {
    const ForkDelay delay;
    static Gpus* const gpus = new Gpus;
    return *gpus;
  }

  std::deque<Gpu> all;
  absl::Status why_none;

  // Each list that `ListDevices` has given, the latest first. Callers may still hold any of them.
  ForkSafeMutex lists_mutex;
  std::deque<std::vector<DeviceInfo>> lists;
};

absl::StatusOr<const Device*> Find(absl::string_view name) {
  if (name == CpuDevice().name()) return &CpuDevice();
  Gpus& gpus = Gpus::Get();
  std::string names(CpuDevice().name());
  for (Gpu& gpu : gpus.all) {
    absl::StrAppend(&names, ", ", gpu.device().name());
    if (gpu.device().name() != name) continue;
    const absl::Status status = gpu.Start();
    if (status.ok()) return &gpu.device();
    return absl::NotFoundError(absl::StrCat(name, " cannot be used: ", status.message()));
  }
  if (!gpus.why_none.ok()) absl::StrAppend(&names, ", with no GPU: ", gpus.why_none.message());
  return absl::NotFoundError(
      absl::StrCat("there is no device \"", name, "\"; the devices are ", names));
}

// A program that runs on the CPU beside an idle GPU would just seem slow, so that is reported.
const Device& FirstGpuOrCpu() {
  Gpus& gpus = Gpus::Get();
  if (absl::IsNotFound(gpus.why_none)) return CpuDevice();
  const absl::Status status = gpus.why_none.ok() ? gpus.all.front().Start() : gpus.why_none;
  if (status.ok()) return gpus.all.front().device();
  std::fprintf(stderr,
               "backtape: using the CPU, since GPU:0 cannot be used: %s. BACKTAPE_DEVICE=CPU:0 "
               "chooses the CPU without this message.\n",
               std::string(status.message()).c_str());
  return CpuDevice();
}

absl::StatusOr<const Device*> ChooseDefault() {
  const char* wanted = std::getenv("BACKTAPE_DEVICE");
  if (wanted == nullptr || *wanted == '\0') return &FirstGpuOrCpu();
  const bool simulated = wanted == kSimulatedDevice && open_gpus != OpenCudaDevices;
  absl::StatusOr<const Device*> device = Find(simulated ? kFirstGpu : wanted);
  if (!device.ok()) return WithPrefix("BACKTAPE_DEVICE", device.status());
  return device;
}

std::vector<DeviceInfo> MakeList() {
  std::vector<DeviceInfo> list = {{std::string(CpuDevice().name()), "the host"}};
  Gpus& gpus = Gpus::Get();
  if (!gpus.why_none.ok()) list.push_back({std::string(kFirstGpu), "", gpus.why_none});
  for (Gpu& gpu : gpus.all) {
    list.push_back({std::string(gpu.device().name()), gpu.device().runtime().Description(),
                    gpu.KnownProblem()});
  }
  return list;
}

absl::Span<const DeviceInfo> LatestList() {
  const ForkDelay delay;
  std::vector<DeviceInfo> list = MakeList();
  Gpus& gpus = Gpus::Get();
  const std::scoped_lock lock(gpus.lists_mutex);
  constexpr auto kStatus = &DeviceInfo::status;
  if (gpus.lists.empty() || !std::ranges::equal(list, gpus.lists.front(), {}, kStatus, kStatus)) {
    gpus.lists.push_front(std::move(list));
  }
  return gpus.lists.front();
}

}  // namespace

absl::Status ReplaceGpus(absl::StatusOr<GpuRuntimes> (*open)()) {
  if (has_opened_gpus && open_gpus != open) {
    return absl::FailedPreconditionError("the process has looked for its GPUs already");
  }
  open_gpus = open;
  return absl::OkStatus();
}

}  // namespace internal

absl::StatusOr<absl::Span<const DeviceInfo>> ListDevices() {
  return internal::CatchOutOfMemory(
      []() -> absl::StatusOr<absl::Span<const DeviceInfo>> { return internal::LatestList(); });
}

absl::StatusOr<const Device*> FindDevice(absl::string_view name) {
  return internal::CatchOutOfMemory([&] { return internal::Find(name); });
}

absl::StatusOr<const Device*> DefaultDevice() {
  static constinit std::atomic<const Device*> chosen = nullptr;
  if (const Device* device = chosen.load(std::memory_order_acquire)) return device;
  return internal::CatchOutOfMemory([] {
    // A child that was forked halfway through the choice would wait for its end for ever.
    const internal::ForkDelay delay;
    static const auto* const device = new absl::StatusOr<const Device*>(internal::ChooseDefault());
    chosen.store(device->value_or(nullptr), std::memory_order_release);
    return *device;
  });
}

absl::Status Synchronize(const Device& device) {
  return internal::CatchOutOfMemory([&] { return internal::MemoryOf(device).Synchronize(); });
}

}  // namespace backtape
