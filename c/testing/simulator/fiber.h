// Stacks on which functions can be suspended.
//
// swapcontext makes a system call at each switch, and a test run switches billions of times. So
// this has a few instructions of its own for each processor.

#ifndef BACKTAPE_C_TESTING_SIMULATOR_FIBER_H_
#define BACKTAPE_C_TESTING_SIMULATOR_FIBER_H_

#include <cstddef>

namespace backtape::internal::simulator {

// Its functions throw nothing. The sanitizers do not know that the stack changes, which costs them
// only the accuracy of their traces.
class Fiber {
 public:
  Fiber();
  Fiber(const Fiber&) = delete;
  Fiber& operator=(const Fiber&) = delete;
  ~Fiber();

  // Each of these returns once the function has returned or has called `Suspend`. A fiber whose
  // function has returned can start another.
  void Start(void (*function)());
  void Resume();

  // For the function that is running on this fiber.
  void Suspend();

 private:
  std::byte* memory_;
  // The stack pointers of whichever side is not running.
  void* own_ = nullptr;
  void* caller_ = nullptr;
};

}  // namespace backtape::internal::simulator

#endif  // BACKTAPE_C_TESTING_SIMULATOR_FIBER_H_
