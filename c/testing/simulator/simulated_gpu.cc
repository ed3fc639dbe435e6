#include "c/testing/simulator/simulated_gpu.h"

#include <utility>

#include "c/kernels/gpu/gpu_device.h"
#include "c/testing/simulator/machine.h"
#include "c/testing/simulator/simulated_runtime.h"

namespace backtape::internal {
namespace {

template <typename Read>
auto ReadGpu(int ordinal, Read read) {
  const std::scoped_lock lock(simulator::Machine::Get().mutex);
  return read(simulator::Machine::Get().gpus[ordinal]);
}

template <typename Field>
void SetOnGpu(int ordinal, Field simulator::Gpu::* field, Field value) {
  simulator::WithMachine(
      [&](simulator::Machine& machine) { machine.gpus[ordinal].*field = std::move(value); });
}

}  // namespace

SimulatedGpu::Counts SimulatedGpu::Counts::operator-(const Counts& earlier) const {
  return {launches - earlier.launches,
          threads - earlier.threads,
          products - earlier.products,
          sorts - earlier.sorts,
          waits - earlier.waits,
          allocations - earlier.allocations,
          bytes_allocated - earlier.bytes_allocated,
          bytes_uploaded - earlier.bytes_uploaded,
          bytes_downloaded - earlier.bytes_downloaded,
          bytes_copied - earlier.bytes_copied};
}

std::optional<SimulatedGpu> SimulatedGpu::Of(const Device& device) {
  const GpuDevice* gpu = GpuDevice::Of(device);
  if (gpu == nullptr) return std::nullopt;
  const auto* runtime = dynamic_cast<const simulator::SimulatedRuntime*>(&gpu->runtime());
  return runtime != nullptr ? std::optional(SimulatedGpu(runtime->ordinal())) : std::nullopt;
}

bool SimulatedGpu::IsServingThisThread() { return simulator::Caller::Get().is_being_served; }

SimulatedGpu::Counts SimulatedGpu::counts() const {
  return ReadGpu(ordinal_, [](const simulator::Gpu& gpu) { return gpu.counts; });
}

size_t SimulatedGpu::bytes_in_use() const {
  return ReadGpu(ordinal_, [](const simulator::Gpu& gpu) { return gpu.memory.bytes_in_buffers(); });
}

size_t SimulatedGpu::bytes_reserved() const {
  return ReadGpu(ordinal_, [](const simulator::Gpu& gpu) { return gpu.BytesReserved(); });
}

bool SimulatedGpu::is_started() const {
  return ReadGpu(ordinal_, [](const simulator::Gpu& gpu) { return gpu.has_context; });
}

void SimulatedGpu::set_capacity(size_t bytes) const {
  SetOnGpu(ordinal_, &simulator::Gpu::capacity, bytes);
}

void SimulatedGpu::set_refuses(std::function<bool()> refuses) const {
  SetOnGpu(ordinal_, &simulator::Gpu::refuses, std::move(refuses));
}

void SimulatedGpu::set_computes(bool computes) const {
  SetOnGpu(ordinal_, &simulator::Gpu::computes, computes);
}

}  // namespace backtape::internal
