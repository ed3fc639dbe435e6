// Lets a thread ask whether a tape or an accumulator that records on another thread follows a
// tensor. A binding asks before an array library reads the tensor.

#ifndef BACKTAPE_C_EAGER_ANNOUNCEMENT_H_
#define BACKTAPE_C_EAGER_ANNOUNCEMENT_H_

#include <cstdint>

#include "c/core/fork.h"
#include "c/eager/abstract_tensor_handle.h"

namespace backtape::internal {

// A follower's entry in the process's list of those that are recording.
class Announcement {
 public:
  // What a follower knows of its tensors.
  class Index {
   public:
    // Any thread may call this, with `Mutex()` held.
    virtual bool Holds(uint64_t id) const = 0;

   protected:
    ~Index() = default;
  };

  // It starts withdrawn. `index` must outlive it.
  explicit Announcement(const Index& index) : index_(index) {}
  Announcement(const Announcement&) = delete;
  Announcement& operator=(const Announcement&) = delete;
  ~Announcement() { Withdraw(); }

  // Says that the follower is recording on this thread.
  void Make();
  void Withdraw();

  static ForkSafeMutex& Mutex();

  // Whether a follower that is recording on another thread holds `tensor`, or a tensor that other
  // threads have computed it from. Variables never count, since any thread may be saving or
  // evaluating a model. Throws std::bad_alloc.
  static bool IsFollowedElsewhere(const AbstractTensorHandle& tensor);

 private:
  const Index& index_;
  // 0 while it is withdrawn.
  uint32_t thread_ = 0;
  Announcement* older_ = nullptr;
};

}  // namespace backtape::internal

#endif  // BACKTAPE_C_EAGER_ANNOUNCEMENT_H_
