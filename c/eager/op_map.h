// The storage of the registries: a map from an op's index to an entry.

#ifndef BACKTAPE_C_EAGER_OP_MAP_H_
#define BACKTAPE_C_EAGER_OP_MAP_H_

#include <atomic>
#include <cstddef>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "c/core/fork.h"

namespace backtape::internal {

// `Find` takes no lock and may race with `Insert` and `Replace`, because nothing that it could have
// seen is freed before the map is. A copy shares the entries, which are immutable.
template <typename Entry>
class OpMap {
 public:
  OpMap() = default;
  OpMap(const OpMap& other) { *this = other; }
  OpMap& operator=(const OpMap& other) {
    if (this == &other) return *this;
    const std::scoped_lock lock(mutex_, other.mutex_);
    slots_.store(nullptr, std::memory_order_release);
    for (const auto& [index, entry] : other.history_) Store(index, entry);
    return *this;
  }

  const Entry* Find(size_t index) const {
    const Slots* slots = slots_.load(std::memory_order_acquire);
    if (slots == nullptr || index >= slots->size()) return nullptr;
    return (*slots)[index].load(std::memory_order_acquire);
  }

  // False, and no change, if there is an entry at `index`.
  bool Insert(size_t index, Entry entry) {
    const std::lock_guard lock(mutex_);
    if (Find(index) != nullptr) return false;
    Store(index, std::make_shared<const Entry>(std::move(entry)));
    return true;
  }

  void Replace(size_t index, Entry entry) {
    const std::lock_guard lock(mutex_);
    Store(index, std::make_shared<const Entry>(std::move(entry)));
  }

  // Like `Replace`, with the entry that `make` returns for the present one, which may be null.
  template <typename Make>
  void ReplaceFrom(size_t index, Make make) {
    const std::lock_guard lock(mutex_);
    Store(index, std::make_shared<const Entry>(make(Find(index))));
  }

  // Every index with an entry is below this.
  size_t index_limit() const {
    const Slots* slots = slots_.load(std::memory_order_acquire);
    return slots == nullptr ? 0 : slots->size();
  }

 private:
  using Slots = std::vector<std::atomic<const Entry*>>;

  void Store(size_t index, std::shared_ptr<const Entry> entry) {
    if (index >= index_limit()) {
      Slots& larger = *all_slots_.emplace_back(std::make_unique<Slots>(2 * index + 1));
      for (size_t i = 0; i < index; ++i) larger[i].store(Find(i), std::memory_order_relaxed);
      slots_.store(&larger, std::memory_order_release);
    }
    const Entry* stored = history_.emplace_back(index, std::move(entry)).second.get();
    (*all_slots_.back())[index].store(stored, std::memory_order_release);
  }

  mutable ForkSafeMutex mutex_;
  std::atomic<const Slots*> slots_{nullptr};
  std::vector<std::unique_ptr<Slots>> all_slots_;
  std::vector<std::pair<size_t, std::shared_ptr<const Entry>>> history_;
};

}  // namespace backtape::internal

#endif  // BACKTAPE_C_EAGER_OP_MAP_H_
