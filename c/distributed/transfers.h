// Collective transfers of host memory, which run while the caller goes on and are waited for with
// a timeout. All ranks must start the same ones; agreement.h makes sure of that.

#ifndef BACKTAPE_C_DISTRIBUTED_TRANSFERS_H_
#define BACKTAPE_C_DISTRIBUTED_TRANSFERS_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "c/core/buffer.h"
#include "c/core/dtype.h"
#include "c/distributed/channel.h"

namespace backtape::internal {

// MPI cannot call a collective off, so memory that it may still touch must outlive a timeout.
using Block = RefPtr<Buffer>;

// Uninitialised host memory. Throws std::bad_alloc.
Block NewBlock(size_t bytes);

template <typename T>
T* ElementsOf(const Block& block) {
  return static_cast<T*>(block->data());
}

// What `Transfers::Sum` takes.
inline constexpr DTypeSet kSummedTypes = kIndexTypes | kInexactTypes;

// Divides by `divisor` elements of a floating-point or complex dtype. `to` may be `from`.
void DivideElements(DType dtype, size_t count, const void* from, double divisor, void* to);

// An error breaks the channel, and `Wait` returns it. So does giving up before all is done.
class Transfers {
 public:
  explicit Transfers(Channel& channel);
  Transfers(const Transfers&) = delete;
  Transfers& operator=(const Transfers&) = delete;
  ~Transfers();

  // `from` and `to` are different blocks of `count` elements.
  void Sum(DType dtype, size_t count, const Block& from, const Block& to);
  void MaxOfInt64(size_t count, const Block& from, const Block& to);

  void Broadcast(const Block& block, size_t bytes, int root);

  // Joins the ranks' blocks, whose sizes are `bytes`, in `to`.
  void AllGather(const Block& from, absl::Span<const size_t> bytes, const Block& to);

  // Puts a new MpiComm in `to`.
  void Duplicate(MpiComm original, const Block& to);

  // Lets MPI make progress, and tells whether there is nothing left to wait for. It may be called
  // from a second thread, if MPI allows that.
  bool Poll();

  absl::Status Wait();

 private:
  struct Pending;

  // Calls `start(mpi, request)`, unless the channel is broken.
  template <typename Start>
  void Post(const Block& first, const Block& second, Start start);
  void Check(int code);
  void Reduce(DType dtype, size_t count, bool is_sum, const Block& from, const Block& to);
  void BroadcastPart(const Block& block, size_t offset, size_t bytes, int root);

  Channel& channel_;
  std::mutex mutex_;
  std::unique_ptr<Pending> pending_;
};

}  // namespace backtape::internal

#endif  // BACKTAPE_C_DISTRIBUTED_TRANSFERS_H_
