#include "c/testing/stress/failing_allocation.h"

#include <cerrno>
#include <cstddef>
#include <new>

#include "c/testing/simulator/simulated_gpu.h"

namespace backtape::internal {
namespace {

constinit std::atomic<FailingAllocation*> on_host{nullptr};

bool HostRefuses() {
  FailingAllocation* const failing = on_host;
  return failing != nullptr && !SimulatedGpu::IsServingThisThread() && failing->Refuses();
}

}  // namespace

FailingAllocation::FailingAllocation(const Device& device, int64_t position, bool lasts)
    : device_(device), position_(position), lasts_(lasts) {
  if (const auto gpu = SimulatedGpu::Of(device_)) {
    gpu->set_refuses([this] { return Refuses(); });
  } else {
    on_host = this;
  }
}

FailingAllocation::~FailingAllocation() {
  on_host = nullptr;
  if (const auto gpu = SimulatedGpu::Of(device_)) gpu->set_refuses(nullptr);
}

bool FailingAllocation::Refuses() {
  const int64_t position = count_++;
  return position == position_ || (lasts_ && position > position_);
}

// The linker's --wrap sends calls of X to __wrap_X, and those of __real_X to X. Unlike replacing
// `operator new`, that leaves a sanitizer's own in place.
extern "C" {

void* __real__Znwm(size_t bytes);
void* __real__Znam(size_t bytes);
void* __real__ZnwmSt11align_val_t(size_t bytes, std::align_val_t alignment);
int __real_posix_memalign(void** block, size_t alignment, size_t bytes);

void* __wrap__Znwm(size_t bytes) {
  return HostRefuses() ? throw std::bad_alloc() : __real__Znwm(bytes);
}
void* __wrap__Znam(size_t bytes) {
  return HostRefuses() ? throw std::bad_alloc() : __real__Znam(bytes);
}
void* __wrap__ZnwmSt11align_val_t(size_t bytes, std::align_val_t alignment) {
  return HostRefuses() ? throw std::bad_alloc() : __real__ZnwmSt11align_val_t(bytes, alignment);
}
int __wrap_posix_memalign(void** block, size_t alignment, size_t bytes) {
  return HostRefuses() ? ENOMEM : __real_posix_memalign(block, alignment, bytes);
}

}  // extern "C"
}  // namespace backtape::internal
