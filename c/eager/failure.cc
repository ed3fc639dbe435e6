#include "c/eager/failure.h"

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <new>
#include <thread>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/types/span.h"

namespace backtape::internal {

struct Failure::Record {
  const absl::Status error;
  std::atomic<int64_t> references = 1;
  std::atomic<bool> seen = false;
};

namespace {

using Record = Failure::Record;

constinit std::atomic<uint64_t> next_serial = 0;

void Unref(Record* record) {
  if (--record->references == 0) delete record;
}

// Takes the place of an error for whose record there is no memory. Never destroyed.
Record* OutOfMemoryRecord() {
  alignas(Record) static char storage[sizeof(Record)];
  static auto* const record = new (storage) Record{absl::ResourceExhaustedError("")};
  ++record->references;
  record->seen = false;
  return record;
}

// A function that passes an error on may put its own name before the message.
bool AreTheSameError(const absl::Status& a, const absl::Status& b) {
  return a.code() == b.code() &&
         (absl::EndsWith(a.message(), b.message()) || absl::EndsWith(b.message(), a.message()));
}

// Why an error is in the ledger, from the least pressing reason to the most.
enum class Concern : uint8_t {
  // It is a copy of one that had been looked at. It stays while a tensor holds it.
  kCopied,
  kArose,
  kMisread,
};

// The errors of one thread that nobody has looked at, oldest first. It never allocates.
class Ledger {
 public:
  struct Entry {
    Record* record;
    // When it was added, or last misread.
    uint64_t serial;
    Concern concern;
  };

  absl::Span<Entry> entries() { return {entries_, size_}; }

  void Add(Record* record, Concern concern) {
    struct Closer {
      ~Closer() { ledger.Close(); }
      Ledger& ledger;
    };
    if (is_closed_) return;
    static thread_local const Closer closer{*this};
    RemoveIf([](const Entry& entry) -> bool { return entry.record->seen; });
    if (size_ == kCapacity) {
      const Entry* least = std::ranges::min_element(entries_, {}, &Entry::concern);
      if (least->concern > concern) return;
      RemoveIf([serial = least->serial](const Entry& entry) { return entry.serial == serial; });
    }
    ++record->references;
    entries_[size_++] = {record, next_serial++, concern};
  }

  template <typename Predicate>
  void RemoveIf(Predicate predicate) {
    // An error's payload may run a user's destructor, so the entry is gone before the error goes.
    for (size_t i = 0; i < size_;) {
      if (!predicate(entries_[i])) {
        ++i;
        continue;
      }
      Record* const record = entries_[i].record;
      std::copy(entries_ + i + 1, entries_ + size_, entries_ + i);
      --size_;
      Unref(record);
    }
  }

  // Marks `record`, and this thread's other records of the same error, as looked at.
  void Acknowledge(Record& record) {
    record.seen = true;
    for (const Entry& entry : entries()) {
      if (AreTheSameError(entry.record->error, record.error)) entry.record->seen = true;
    }
    RemoveIf([](const Entry& entry) -> bool { return entry.record->seen; });
  }

 private:
  static constexpr size_t kCapacity = 32;

  // The thread is ending, though destructors may still make errors.
  void Close() {
    is_closed_ = true;
    RemoveIf([](const Entry& /*entry*/) { return true; });
  }

  Entry entries_[kCapacity] = {};
  size_t size_ = 0;
  bool is_closed_ = false;
};

constinit thread_local Ledger ledger;

Record* NewRecord(absl::Status error, Concern concern) {
  auto* record = new (std::nothrow) Record{std::move(error)};
  if (record == nullptr) record = OutOfMemoryRecord();
  ledger.Add(record, concern);
  return record;
}

}  // namespace

Failure::Failure(absl::Status error) noexcept
    : record_(error.ok() ? nullptr : NewRecord(std::move(error), Concern::kArose)) {}

Record* Failure::Copy(Record* record) noexcept {
  if (record->seen) return NewRecord(record->error, Concern::kCopied);
  ++record->references;
  return record;
}

void Failure::Release(Record* record) noexcept {
  if (record->references == 2) {
    ledger.RemoveIf([record](const Ledger::Entry& entry) {
      return entry.record == record && entry.concern == Concern::kCopied;
    });
  }
  Unref(record);
}

void Failure::Acknowledge() const noexcept {
  if (record_ != nullptr) ledger.Acknowledge(*record_);
}

absl::Status Failure::Take() const noexcept {
  Acknowledge();
  return record_ != nullptr ? record_->error : absl::OkStatus();
}

void Failure::NoteMisread() const noexcept {
  if (record_ == nullptr) return;
  // If it was only the library that looked at this record, it has passed the error on in another.
  bool is_noted = false;
  for (Ledger::Entry& entry : ledger.entries()) {
    if (entry.record->seen || !AreTheSameError(entry.record->error, record_->error)) continue;
    entry.concern = Concern::kMisread;
    entry.serial = next_serial++;
    is_noted = true;
  }
  if (!is_noted && !record_->seen) ledger.Add(record_, Concern::kMisread);
}

UnseenErrors::UnseenErrors() : start_(next_serial) {}

UnseenErrors::~UnseenErrors() {
  if (has_succeeded_ || thread_ != std::this_thread::get_id()) return;
  // They still count for a step around this one.
  for (Ledger::Entry& entry : ledger.entries()) {
    if (entry.concern == Concern::kMisread && entry.serial >= start_)
      entry.concern = Concern::kArose;
  }
}

absl::Status UnseenErrors::Take() const {
  has_succeeded_ = false;
  for (const Ledger::Entry& entry : ledger.entries()) {
    const bool is_new = entry.concern == Concern::kArose && entry.serial >= start_;
    if (entry.record->seen || (!is_new && entry.concern != Concern::kMisread)) continue;
    Failure failure;
    failure.record_ = entry.record;
    ++entry.record->references;
    return failure.Take();
  }
  has_succeeded_ = true;
  return absl::OkStatus();
}

void UnseenErrors::MoveTo(std::vector<Failure>& failures) const {
  const auto is_moved = [&](const Ledger::Entry& entry) {
    return entry.serial >= start_ && entry.concern != Concern::kCopied;
  };
  std::erase_if(failures, [](const Failure& failure) -> bool { return failure.record_->seen; });
  for (const Ledger::Entry& entry : ledger.entries()) {
    if (!is_moved(entry) || entry.record->seen) continue;
    failures.emplace_back().record_ = entry.record;
    ++entry.record->references;
  }
  ledger.RemoveIf(is_moved);
}

absl::Status UnseenErrors::TakeFrom(const std::vector<Failure>& failures) {
  for (const Failure& failure : failures) {
    if (!failure.record_->seen) return failure.Take();
  }
  return absl::OkStatus();
}

}  // namespace backtape::internal
