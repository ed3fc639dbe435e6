#include "c/testing/simulator/thread_block.h"

#include <cuda_runtime.h>

#include <algorithm>
#include <array>
#include <bit>
#include <deque>
#include <numeric>
#include <random>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "c/testing/simulator/fiber.h"
#include "c/testing/simulator/skipped_call.h"

namespace backtape::internal::simulator {
namespace {

constexpr unsigned kLanes = 32;

bool IsSame(const Site& a, const Site& b) {
  return a.line() == b.line() && a.column() == b.column() && a.file_name() == b.file_name();
}

struct Thread {
  // Null unless it has started and not ended.
  Fiber* fiber = nullptr;
  int64_t barriers_passed = 0;
  // Of the call that it is waiting in.
  Site site;
  unsigned mask = 0;
  unsigned source_lane = 0;
  unsigned offered = 0;
  unsigned received = 0;
};

// Sets of lanes, as bits.
struct Warp {
  unsigned ready = 0;
  unsigned in_warp_call = 0;
};

class Scheduler {
 public:
  // Never destroyed, since a program may wait for its GPU while it exits.
  static Scheduler& Get() {
    static auto* const scheduler = new Scheduler;
    return *scheduler;
  }

  std::string RunGrid(KernelFunction kernel, const void* argument) {
    kernel_ = kernel;
    argument_ = argument;
    for (const unsigned block : Shuffled(gridDim.x)) {
      blockIdx.x = block;
      RunBlock();
      if (failure_.empty()) continue;
      // The fibers that were left waiting are never used again.
      threads_.fill({});
      return absl::StrCat("in block ", block, ", ", std::exchange(failure_, {}));
    }
    return {};
  }

  // The rest is for the thread that is running.

  Thread& self() { return threads_[threadIdx.x]; }

  void MeetBlock(const Site& site) {
    Thread& thread = self();
    thread.site = site;
    if (at_barrier_++ == 0) barrier_site_ = site;
    if (!IsSame(site, barrier_site_)) {
      Fail(absl::StrCat("threads diverged to the barriers at ", NameOf(site), " and ",
                        NameOf(barrier_site_)));
    }
    thread.fiber->Suspend();
  }

  // Waits for the lanes in `mask`, and returns what the one at `source_lane` has offered.
  unsigned MeetLanes(const Site& site, unsigned mask, unsigned source_lane, unsigned offered) {
    const unsigned lane = threadIdx.x % kLanes;
    if ((mask >> lane & 1) == 0 || source_lane >= kLanes || (mask >> source_lane & 1) == 0) {
      Fail(absl::StrCat("at ", NameOf(site), ", lane ", lane, " or its partner ", source_lane,
                        " is outside the mask 0x", absl::Hex(mask)));
    }
    Thread& thread = self();
    thread = {thread.fiber, thread.barriers_passed, site, mask, source_lane, offered};
    Warp& warp = warps_[threadIdx.x / kLanes];
    warp.in_warp_call |= 1U << lane;
    if ((warp.in_warp_call & mask) == mask) Exchange(warp, &threads_[threadIdx.x - lane], thread);
    thread.fiber->Suspend();
    return thread.received;
  }

  // Does not return.
  void Fail(std::string failure) {
    // The string is moved out, since this frame is never left.
    failure_ = std::move(failure);
    self().fiber->Suspend();
  }

 private:
  std::vector<unsigned> Shuffled(unsigned count) {
    std::vector<unsigned> numbers(count);
    std::iota(numbers.begin(), numbers.end(), 0);
    std::ranges::shuffle(numbers, random_);
    return numbers;
  }

  void RunBlock() {
    const unsigned threads = blockDim.x;
    for (unsigned i = 0; i < threads; ++i) threads_[i].barriers_passed = 0;
    ended_ = 0;
    do {
      at_barrier_ = 0;
      for (const unsigned warp : Shuffled((threads + kLanes - 1) / kLanes)) {
        warps_[warp] = {.ready = ~0U >> (kLanes - std::min(kLanes, threads - warp * kLanes))};
        RunWarp(warp);
        if (!failure_.empty()) return;
      }
    } while (at_barrier_ == threads);
    if (ended_ == threads) return;
    failure_ = absl::StrCat("threads diverged: only ", at_barrier_, " of ", threads,
                            " reached the barrier at ", NameOf(barrier_site_));
  }

  void RunWarp(unsigned number) {
    Warp& warp = warps_[number];
    while (warp.ready != 0) {
      const unsigned scrambler = random_() % kLanes;
      for (unsigned turn = 0; turn < kLanes; ++turn) {
        const unsigned lane = turn ^ scrambler;
        if ((warp.ready >> lane & 1) == 0) continue;
        warp.ready &= ~(1U << lane);
        RunThread(number * kLanes + lane);
        if (!failure_.empty()) return;
      }
    }
    if (warp.in_warp_call == 0) return;
    const Thread& waiter = threads_[number * kLanes + std::countr_zero(warp.in_warp_call)];
    failure_ = absl::StrCat("lanes diverged: not all of the mask 0x", absl::Hex(waiter.mask),
                            " reached ", NameOf(waiter.site));
  }

  void RunThread(unsigned index) {
    threadIdx.x = index;
    Thread& thread = self();
    if (thread.fiber != nullptr) return thread.fiber->Resume();
    if (idle_.empty()) idle_.push_back(&fibers_.emplace_back());
    thread.fiber = idle_.back();
    idle_.pop_back();
    thread.fiber->Start([] { Get().RunKernelToItsEnd(); });
  }

  void RunKernelToItsEnd() {
    kernel_(argument_);
    idle_.push_back(std::exchange(self().fiber, nullptr));
    ++ended_;
  }

  // Lets the lanes of the mask go on, once they are all in the same call as the `last` to come.
  static void Exchange(Warp& warp, Thread* lanes, const Thread& last) {
    for (unsigned rest = last.mask; rest != 0; rest &= rest - 1) {
      Thread& lane = lanes[std::countr_zero(rest)];
      if (lane.mask != last.mask || !IsSame(lane.site, last.site)) return;
      lane.received = lanes[lane.source_lane].offered;
    }
    warp.in_warp_call &= ~last.mask;
    warp.ready |= last.mask;
  }

  KernelFunction kernel_ = nullptr;
  const void* argument_ = nullptr;
  std::array<Thread, kMaxThreadsPerBlock> threads_;
  std::array<Warp, kMaxThreadsPerBlock / kLanes> warps_;
  unsigned ended_ = 0;
  unsigned at_barrier_ = 0;
  Site barrier_site_;
  std::string failure_;
  std::deque<Fiber> fibers_;
  std::vector<Fiber*> idle_;
  // NOLINTNEXTLINE(bugprone-random-generator-seed): a failure must repeat.
  std::minstd_rand random_{1};
};

}  // namespace

std::string RunGrid(KernelFunction kernel, const void* argument, unsigned blocks,
                    unsigned threads) {
  gridDim = blocks;
  blockDim = threads;
  return Scheduler::Get().RunGrid(kernel, argument);
}

int64_t BarriersPassed() { return Scheduler::Get().self().barriers_passed; }

void Trap(const char* reason) { Scheduler::Get().Fail(reason); }

}  // namespace backtape::internal::simulator

// NOLINTBEGIN(readability-identifier-naming)
inline namespace simulated_cuda {

using backtape::internal::simulator::IsSkipped;
using backtape::internal::simulator::kLanes;
using backtape::internal::simulator::Scheduler;

constinit dim3 gridDim, blockDim, blockIdx, threadIdx;

void __syncthreads(CallSite site) {
  if (IsSkipped(site)) return;
  Scheduler::Get().MeetBlock(site);
  ++Scheduler::Get().self().barriers_passed;
}

void __syncwarp(unsigned mask, CallSite site) {
  if (IsSkipped(site)) return;
  Scheduler::Get().MeetLanes(site, mask, threadIdx.x % kLanes, 0);
  ++Scheduler::Get().self().barriers_passed;
}

unsigned __shfl_xor_sync(unsigned mask, unsigned value, int lane_mask, CallSite site) {
  if (IsSkipped(site)) return value;
  return Scheduler::Get().MeetLanes(site, mask, threadIdx.x % kLanes ^ lane_mask, value);
}

}  // namespace simulated_cuda
// NOLINTEND(readability-identifier-naming)
