#include "c/testing/emulator/emulated_gpu.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <numeric>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "c/core/status_macros.h"
#include "c/kernels/gpu/gpu_device.h"
#include "c/kernels/gpu/gpu_families.h"
#include "c/kernels/plans/strided_layout.h"
#include "c/runtime/gpus.h"
#include "c/testing/emulator/emulated_cublas.h"

namespace backtape::internal {
namespace {

constexpr int kNumDevices = 2;
// A real queue is bounded too.
constexpr size_t kMaxQueueLength = 1 << 16;
// A longer launch is shuffled in this many runs of blocks.
constexpr int64_t kMaxShuffledRuns = 1024;

absl::StatusOr<GpuRuntimes> OpenEmulatedGpus() {
  GpuRuntimes runtimes(kNumDevices);
  for (std::unique_ptr<GpuRuntime>& runtime : runtimes) runtime = std::make_unique<EmulatedGpu>();
  return runtimes;
}

// A static initialiser, so that linking the library is all that a test build of a program needs.
// NOLINTNEXTLINE(bugprone-throwing-static-initialization)
[[maybe_unused]] const bool kIsAskedFor = [] {
  const char* wanted = std::getenv("BACKTAPE_DEVICE");
  return wanted != nullptr && wanted == kEmulatedDevice && UseEmulatedGpus().ok();
}();

// A copy that is aligned for any body.
std::vector<std::max_align_t> CopyOf(const void* data, size_t bytes) {
  std::vector<std::max_align_t> copy(bytes / sizeof(std::max_align_t) + 1);
  std::memcpy(copy.data(), data, bytes);
  return copy;
}

}  // namespace

absl::Status UseEmulatedGpus() { return ReplaceGpus(OpenEmulatedGpus); }

EmulatedGpu* EmulatedGpu::Of(const Device& device) {
  const GpuDevice* gpu = GpuDevice::Of(device);
  return gpu != nullptr ? dynamic_cast<EmulatedGpu*>(&gpu->runtime()) : nullptr;
}

EmulatedGpu::Counts EmulatedGpu::counts() const {
  const std::scoped_lock lock(mutex_);
  return counts_;
}

size_t EmulatedGpu::bytes_in_use() const {
  const std::scoped_lock lock(mutex_);
  return memory_.bytes_in_use();
}

void EmulatedGpu::set_capacity(size_t bytes) {
  const std::scoped_lock lock(mutex_);
  capacity_ = bytes;
}

void EmulatedGpu::set_refuses(std::function<bool()> refuses) {
  const std::scoped_lock lock(mutex_);
  refuses_ = std::move(refuses);
}

absl::Status EmulatedGpu::Start() {
  return memory_.Reserve() ? absl::OkStatus() : absl::UnavailableError("no address space");
}

void EmulatedGpu::AddKernels(PortableKernelSet& kernels) const {
  host_build::AddGpuKernels(kernels);
}

void* EmulatedGpu::Allocate(size_t bytes) noexcept {
  const std::scoped_lock lock(mutex_);
  if (bytes == 0) fault_.Update(absl::InternalError("an allocation of no bytes"));
  if (refuses_ && refuses_()) return nullptr;
  if (bytes > capacity_ || memory_.bytes_in_use() > capacity_ - bytes) return nullptr;
  std::byte* data = memory_.Take(bytes);
  if (data == nullptr) return nullptr;
  Enqueue([this, data, bytes] {
    EmulatedMemory::Poison(data, bytes);
    guarded_[data] = bytes;
  });
  return data;
}

void EmulatedGpu::Free(void* data, size_t bytes) noexcept {
  const std::scoped_lock lock(mutex_);
  auto* start = static_cast<std::byte*>(data);
  if (!memory_.Give(start, bytes)) {
    return fault_.Update(absl::InternalError("what was freed is not a buffer of that size"));
  }
  Enqueue([this, start, bytes] {
    CheckGuards(start, bytes);
    guarded_.erase(start);
    EmulatedMemory::Poison(start, bytes);
  });
}

absl::Status EmulatedGpu::CopyToDevice(const void* from, size_t bytes, void* to) {
  const std::scoped_lock lock(mutex_);
  BACKTAPE_RETURN_IF_ERROR(CheckRange(to, bytes));
  ++counts_.uploads;
  Enqueue([staged = CopyOf(from, bytes), bytes, to] { std::memcpy(to, staged.data(), bytes); });
  return absl::OkStatus();
}

absl::Status EmulatedGpu::CopyToHost(const void* from, size_t bytes, void* to) {
  const std::scoped_lock lock(mutex_);
  BACKTAPE_RETURN_IF_ERROR(CheckRange(from, bytes));
  ++counts_.downloads;
  std::memset(to, EmulatedMemory::kPoison, bytes);
  Enqueue([from, bytes, to] { std::memcpy(to, from, bytes); });
  return absl::OkStatus();
}

absl::Status EmulatedGpu::CopyOnDevice(const void* from, size_t bytes, void* to) {
  const std::scoped_lock lock(mutex_);
  BACKTAPE_RETURN_IF_ERROR(CheckRange(from, bytes));
  BACKTAPE_RETURN_IF_ERROR(CheckRange(to, bytes));
  Enqueue([from, bytes, to] { std::memcpy(to, from, bytes); });
  return absl::OkStatus();
}

absl::Status EmulatedGpu::Launch(const KernelLaunch& launch) {
  if (launch.blocks < 1 || launch.argument_bytes > kMaxArgumentBytes) {
    return InvalidArgument("a launch of ", launch.blocks, " blocks with an argument of ",
                           launch.argument_bytes, " bytes");
  }
  const std::scoped_lock lock(mutex_);
  ++counts_.launches;
  const auto kernel = reinterpret_cast<HostKernel>(const_cast<void*>(launch.function));
  Enqueue([this, kernel, blocks = launch.blocks,
           argument = CopyOf(launch.argument, launch.argument_bytes)] {
    const int64_t run_length = CeilDivide(blocks, kMaxShuffledRuns);
    std::vector<int64_t> runs(CeilDivide(blocks, run_length));
    std::iota(runs.begin(), runs.end(), 0);
    std::ranges::shuffle(runs, shuffler_);
    for (int64_t run : runs) {
      kernel(argument.data(), run * run_length, std::min(blocks, (run + 1) * run_length));
    }
  });
  return absl::OkStatus();
}

absl::Status EmulatedGpu::Gemm(const CublasGemm& gemm) {
  const std::scoped_lock lock(mutex_);
  BACKTAPE_RETURN_IF_ERROR(CheckCublasGemm(gemm, memory_));
  ++counts_.products;
  Enqueue([gemm] { RunCublasGemm(gemm); });
  return absl::OkStatus();
}

absl::Status EmulatedGpu::Synchronize() {
  const std::scoped_lock lock(mutex_);
  ++counts_.waits;
  RunQueue();
  return fault_;
}

absl::Status EmulatedGpu::OrderBefore(intptr_t other) {
  const std::scoped_lock lock(mutex_);
  counts_.ordered_stream = other;
  return absl::OkStatus();
}

absl::Status EmulatedGpu::OrderAfterAllStreams() {
  const std::scoped_lock lock(mutex_);
  ++counts_.waits_for_streams;
  return absl::OkStatus();
}

absl::Status EmulatedGpu::CheckRange(const void* data, size_t bytes) const {
  if (bytes > 0 && memory_.Holds(data, bytes)) return absl::OkStatus();
  return InvalidArgument("a copy of ", bytes, " bytes does not lie inside a buffer of the device");
}

void EmulatedGpu::Enqueue(std::function<void()> work) {
  queue_.push_back(std::move(work));
  if (queue_.size() == kMaxQueueLength) RunQueue();
}

void EmulatedGpu::RunQueue() {
  memory_.Open();
  for (const std::function<void()>& work : queue_) work();
  queue_.clear();
  for (const auto& [data, bytes] : guarded_) CheckGuards(data, bytes);
  memory_.Close();
}

void EmulatedGpu::CheckGuards(std::byte* data, size_t bytes) {
  if (EmulatedMemory::GuardsAreIntact(data, bytes)) return;
  fault_.Update(absl::InternalError(absl::StrCat("a write outside a buffer of ", bytes, " bytes")));
}

}  // namespace backtape::internal
