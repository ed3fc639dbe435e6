#include "c/distributed/transfers.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <new>
#include <numeric>
#include <thread>
#include <vector>

#include "c/core/status_macros.h"

namespace backtape::internal {
namespace {

// A waiting rank soon sleeps between polls, so that it leaves a shared core to the others.
constexpr std::chrono::milliseconds kSpinTime{2};
constexpr std::chrono::microseconds kNap{50};

MpiDatatype TypeOf(const Mpi& mpi, DType dtype) {
  if (dtype == DType::kInt32) return mpi.int32;
  if (dtype == DType::kInt64) return mpi.int64;
  return dtype == DType::kFloat32 ? mpi.float32 : mpi.float64;
}

template <typename T>
void Divide(size_t count, const void* from, double divisor, void* to) {
  const auto* x = static_cast<const T*>(from);
  std::transform(x, x + count, static_cast<T*>(to),
                 [by = static_cast<T>(divisor)](T value) { return value / by; });
}

}  // namespace

Block NewBlock(size_t bytes) {
  Block block = MemoryOf(CpuDevice()).Allocate(bytes);
  if (!block) throw std::bad_alloc();
  return block;
}

void DivideElements(DType dtype, size_t count, const void* from, double divisor, void* to) {
  const auto divide = PartDType(dtype) == DType::kFloat32 ? Divide<float> : Divide<double>;
  divide(count * PartsPerElement(dtype), from, divisor, to);
}

struct Transfers::Pending {
  std::vector<MpiRequest> requests;
  std::vector<Block> blocks;
  Pending* abandoned_before = nullptr;
};

Transfers::Transfers(Channel& channel) : channel_(channel), pending_(std::make_unique<Pending>()) {}

Transfers::~Transfers() {
  if (pending_->requests.empty()) return;
  // On a sound channel, only std::bad_alloc leaves transfers unfinished.
  channel_.Break(OutOfMemory()).IgnoreError();
  static std::atomic<Pending*> last_abandoned{nullptr};
  Pending* const abandoned = pending_.release();
  abandoned->abandoned_before = last_abandoned.exchange(abandoned);
}

template <typename Start>
void Transfers::Post(const Block& first, const Block& second, Start start) {
  const Lockstep lockstep(channel_);
  if (!channel_.status().ok()) return;
  const std::scoped_lock lock(mutex_);
  pending_->blocks.insert(pending_->blocks.end(), {first, second});
  Check(start(*channel_.mpi(), &pending_->requests.emplace_back()));
}

void Transfers::Check(int code) {
  if (code == kMpiSuccess) return;
  channel_.Break(absl::UnavailableError("MPI failed: " + channel_.mpi()->ErrorText(code)))
      .IgnoreError();
}

void Transfers::Reduce(DType dtype, size_t count, bool is_sum, const Block& from, const Block& to) {
  const size_t size = DTypeSize(dtype);
  if (channel_.mpi() == nullptr) {
    std::copy_n(ElementsOf<char>(from), count * size, ElementsOf<char>(to));
    return;
  }
  const size_t longest = channel_.max_message_bytes() / size;
  for (size_t first = 0; first < count; first += longest) {
    Post(from, to, [&](const Mpi& mpi, MpiRequest* request) {
      return mpi.iallreduce(ElementsOf<char>(from) + first * size,
                            ElementsOf<char>(to) + first * size,
                            static_cast<int>(std::min(longest, count - first)), TypeOf(mpi, dtype),
                            is_sum ? mpi.sum : mpi.max, channel_.comm(), request);
    });
  }
}

void Transfers::Sum(DType dtype, size_t count, const Block& from, const Block& to) {
  Reduce(PartDType(dtype), count * PartsPerElement(dtype), /*is_sum=*/true, from, to);
}

void Transfers::MaxOfInt64(size_t count, const Block& from, const Block& to) {
  Reduce(DType::kInt64, count, /*is_sum=*/false, from, to);
}

void Transfers::Broadcast(const Block& block, size_t bytes, int root) {
  BroadcastPart(block, 0, bytes, root);
}

void Transfers::BroadcastPart(const Block& block, size_t offset, size_t bytes, int root) {
  if (channel_.mpi() == nullptr) return;
  const size_t longest = channel_.max_message_bytes();
  for (size_t first = 0; first < bytes; first += longest) {
    Post(block, block, [&](const Mpi& mpi, MpiRequest* request) {
      return mpi.ibcast(ElementsOf<char>(block) + offset + first,
                        static_cast<int>(std::min(longest, bytes - first)), mpi.byte, root,
                        channel_.comm(), request);
    });
  }
}

void Transfers::AllGather(const Block& from, absl::Span<const size_t> bytes, const Block& to) {
  const int size = channel_.size();
  const int rank = channel_.rank();
  const size_t total = std::accumulate(bytes.begin(), bytes.end(), size_t{0});
  if (total == 0) return;
  // Offsets are ints too, so a long result is one broadcast per rank.
  if (channel_.mpi() == nullptr || total > channel_.max_message_bytes()) {
    size_t offset = 0;
    for (int root = 0; root < size; offset += bytes[root++]) {
      if (root == rank) {
        std::copy_n(ElementsOf<char>(from), bytes[root], ElementsOf<char>(to) + offset);
      }
      BroadcastPart(to, offset, bytes[root], root);
    }
    return;
  }
  const Block layout = NewBlock(2 * sizeof(int) * size);
  int* const counts = ElementsOf<int>(layout);
  int* const offsets = counts + size;
  std::ranges::transform(bytes, counts, [](size_t count) { return static_cast<int>(count); });
  std::exclusive_scan(counts, counts + size, offsets, 0);
  Post(from, to, [&](const Mpi& mpi, MpiRequest* request) {
    pending_->blocks.push_back(layout);
    return mpi.iallgatherv(from->data(), counts[rank], mpi.byte, to->data(), counts, offsets,
                           mpi.byte, channel_.comm(), request);
  });
}

void Transfers::Duplicate(MpiComm original, const Block& to) {
  Post(to, to, [&](const Mpi& mpi, MpiRequest* request) {
    return mpi.comm_idup(original, ElementsOf<MpiComm>(to), request);
  });
}

bool Transfers::Poll() {
  const std::scoped_lock lock(mutex_);
  std::vector<MpiRequest>& requests = pending_->requests;
  if (requests.empty() || !channel_.status().ok()) return true;
  int done = 0;
  const int code =
      channel_.mpi()->testall(static_cast<int>(requests.size()), requests.data(), &done, nullptr);
  Check(code);
  if (code != kMpiSuccess) return true;
  if (done != 0) requests.clear();
  return done != 0;
}

absl::Status Transfers::Wait() {
  const auto start = std::chrono::steady_clock::now();
  while (!Poll()) {
    const Seconds waited = std::chrono::steady_clock::now() - start;
    if (waited > channel_.timeout()) return channel_.Break(TimedOut(channel_.timeout()));
    if (waited > kSpinTime) std::this_thread::sleep_for(kNap);
  }
  return channel_.status();
}

}  // namespace backtape::internal
