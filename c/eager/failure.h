// The error that a `Tensor` holds, and the means to find errors that nobody has looked at.
//
//   UnseenErrors errors;  // A step begins.
//   Tensor rows = GatherV2(table, bad_ids);
//   for (int i = 0; i < rows.size(0); ++i) ...  // Runs no round.
//   absl::Status status = errors.Take();        // The gather's error.

#ifndef BACKTAPE_C_EAGER_FAILURE_H_
#define BACKTAPE_C_EAGER_FAILURE_H_

#include <cstdint>
#include <thread>
#include <utility>
#include <vector>

#include "absl/status/status.h"

namespace backtape::internal {

// An error or nothing. Copies share the error, and whether it has been looked at. Nothing throws.
//
// The library looks at its arguments too, and then passes them on. So a copy of an error that has
// been looked at starts out unseen, but fails a step only if its tensor is misread.
class Failure {
 public:
  struct Record;

  Failure() = default;
  // Nothing, if `error` is OK.
  explicit Failure(absl::Status error) noexcept;
  Failure(const Failure& other) noexcept {
    if (other.record_ != nullptr) [[unlikely]] {
      record_ = Copy(other.record_);
    }
  }
  Failure& operator=(const Failure& other) noexcept {
    if (record_ != other.record_) [[unlikely]] {
      Failure copy(other);
      std::swap(record_, copy.record_);
    }
    return *this;
  }
  ~Failure() {
    if (record_ != nullptr) [[unlikely]] {
      Release(record_);
    }
  }

  explicit operator bool() const { return record_ != nullptr; }

  // Says that the caller has looked at the error.
  [[gnu::cold]] void Acknowledge() const noexcept;

  // Acknowledges the error and returns it.
  absl::Status Take() const noexcept;

  // Says that the caller got a stand-in, such as a size of 0, for want of a value.
  [[gnu::cold]] void NoteMisread() const noexcept;

 private:
  friend class UnseenErrors;

  [[gnu::cold]] static Record* Copy(Record* record) noexcept;
  [[gnu::cold]] static void Release(Record* record) noexcept;

  Record* record_ = nullptr;
};

// Finds the errors of this thread that could spoil a step which began when this object was made:
// those that have arisen since, and those whose tensors have been misread at any time.
class UnseenErrors {
 public:
  UnseenErrors();
  UnseenErrors(const UnseenErrors&) = delete;
  UnseenErrors& operator=(const UnseenErrors&) = delete;
  // A step that has failed or was given up takes its misreads with it, and spoils no later step.
  ~UnseenErrors();

  // The oldest that nobody has looked at, which is thereby acknowledged; or OK, in which case the
  // step counts as a success.
  absl::Status Take() const;

  // Says that the step has failed after all.
  void NoteFailure() { has_succeeded_ = false; }

  // Removes all that have been noted since this object was made, for another thread to report.
  void MoveTo(std::vector<Failure>& failures) const;

  // As `Take`, for a list that `MoveTo` has filled.
  static absl::Status TakeFrom(const std::vector<Failure>& failures);

 private:
  const std::thread::id thread_ = std::this_thread::get_id();
  const uint64_t start_;
  mutable bool has_succeeded_ = false;
};

}  // namespace backtape::internal

#endif  // BACKTAPE_C_EAGER_FAILURE_H_
