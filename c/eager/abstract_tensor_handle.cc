#include "c/eager/abstract_tensor_handle.h"

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "c/eager/following.h"

namespace backtape {
namespace internal {

constinit thread_local uint64_t HandleLedger::next_id_ = 0;
constinit std::atomic<uint64_t> HandleLedger::next_block_{kIdsPerBlock};
constinit bool HandleLedger::counting_ = false;
constinit std::atomic<int64_t> HandleLedger::live_{0};

}  // namespace internal

struct AbstractTensorHandle::ObserverLink : internal::Pooled {
  std::weak_ptr<internal::DeathObserver> observer;
  ObserverLink* next = nullptr;
};

void AbstractTensorHandle::ReleaseAttachments() noexcept {
  for (ObserverLink* next = observers_.load(std::memory_order_acquire); next != nullptr;) {
    const std::unique_ptr<ObserverLink> link(next);
    if (const auto observer = link->observer.lock()) observer->OnDeath(id_);
    next = link->next;
  }
  delete departures_;
}

std::string AbstractTensorHandle::TypeString() const {
  return absl::StrCat(DTypeName(dtype_), shape_.ToString());
}

namespace internal {

void ObserveDeath(AbstractTensorHandle& handle, std::weak_ptr<DeathObserver> observer) {
  auto* link = new AbstractTensorHandle::ObserverLink;
  link->observer = std::move(observer);
  while (!handle.observers_.compare_exchange_weak(link->next, link, std::memory_order_acq_rel)) {
  }
}

void StartCountingHandles() { HandleLedger::counting_ = true; }

int64_t LiveHandleCount() { return HandleLedger::live_.load(std::memory_order_relaxed); }

}  // namespace internal
}  // namespace backtape
