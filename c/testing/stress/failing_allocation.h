// Makes a chosen allocation fail, in a test that links this library.
//
// It sees `operator new` and the host allocator's calls to the system. Only a sanitized build makes
// such a call for every buffer: the others mostly reuse pooled ones. It passes over what the
// simulated GPU allocates for itself.

#ifndef BACKTAPE_C_TESTING_STRESS_FAILING_ALLOCATION_H_
#define BACKTAPE_C_TESTING_STRESS_FAILING_ALLOCATION_H_

#include <atomic>
#include <cstdint>

#include "c/core/device.h"

namespace backtape::internal {

// While it lasts, the allocation on `device` at `position`, counted from 0, fails. So do all later
// ones if `lasts`. `device` is the CPU or a simulated GPU. There is one at a time.
class FailingAllocation {
 public:
  FailingAllocation(const Device& device, int64_t position, bool lasts);
  FailingAllocation(const FailingAllocation&) = delete;
  FailingAllocation& operator=(const FailingAllocation&) = delete;
  ~FailingAllocation();

  bool has_happened() const { return count_ > position_; }

  // Counts an allocation, and returns whether it is to fail. Thread-safe.
  bool Refuses();

 private:
  const Device& device_;
  const int64_t position_;
  const bool lasts_;
  std::atomic<int64_t> count_{0};
};

}  // namespace backtape::internal

#endif  // BACKTAPE_C_TESTING_STRESS_FAILING_ALLOCATION_H_
