// Sends more than 2^31 elements between two ranks, each of which takes about 4.5 GB of memory.

#include <backtape/backtape.h>
#include <backtape/distributed.h>

#include <cstdint>
#include <cstdio>
#include <vector>

namespace {

namespace bt = backtape;

constexpr int64_t kCount = (int64_t{1} << 31) + 8;

// Whether the elements at both ends, and around 2^30 and 2^31, are `first` and then `second`.
bool Holds(const char* op, const bt::Tensor& tensor, uint8_t first, uint8_t second) {
  const bt::Tensor places =
      bt::Constant<int64_t>({0, (1 << 30) - 1, 1 << 30, kCount - 9, kCount - 8, kCount - 1});
  const auto values = GatherV2(tensor, places).ToVector<uint8_t>();
  const bool holds =
      values.ok() && *values == std::vector{first, first, first, first, first, second};
  std::printf("%s: %s (%s)\n", op, holds ? "right" : "WRONG", values.status().ToString().c_str());
  return holds;
}

}  // namespace

int main() {
  const absl::StatusOr<bt::Communicator> world = bt::Communicator::Create();
  if (!world.ok() || world->size() != 2) {
    std::fprintf(stderr, "it takes two ranks: %s\n", world.status().ToString().c_str());
    return 1;
  }
  const auto own = static_cast<uint8_t>(world->rank() + 1);
  const bool sent = Holds("Broadcast", world->Broadcast(bt::Fill({kCount}, own), 1), 2, 2);
  const int64_t rows = world->rank() == 0 ? kCount - 1 : 1;
  const bool gathered = Holds("AllGather", world->AllGather(bt::Fill({rows}, own)), 1, 2);
  return sent && gathered ? 0 : 1;
}
