// Holds what one step of each workload asks of a GPU, as the simulated one counts it. A change that
// moves a count fails here, and prints the table to put in its place.

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "absl/strings/str_format.h"
#include "benchmarks/workloads.h"
#include "c/testing/simulator/simulated_gpu.h"
#include "gtest/gtest.h"

namespace backtape::benchmarks {
namespace {

using internal::SimulatedGpu;

// The columns count launches of our kernels, calls of cuBLAS, sorts, waits by the host and calls of
// CUDA's allocator. Then come the bytes copied to, from and within the device, and the kibibytes of
// all the step's tensors and temporaries.
constexpr absl::string_view kCounts = R"(
workload           launches cuBLAS sorts waits allocs      to  from    within   KiB made
chain                 11999      0     0     0      0       0     0         0        187
chain_traced          11999      0     0     0      0       0     0         0          0
mlp_small                14      5     0     0      0       0     0         0        436
mlp_small_traced         14      5     0     0      0       0     0         0        400
mlp_large                18      8     0     0      0       0     0         0      11410
mlp_large_traced         18      8     0     0      0       0     0         0      11378
cnn                      35     11     0     0      0       0     0         0      75883
cnn_traced               35     11     0     0      0       0     0         0      75811
transformer             187     79     2     0      0       0     0         0     248848
transformer_traced      187     79     2     0      0       0     0         0     246784
pinn                    109     39     0     0      0       0     0         0       3831
pinn_traced             104     39     0     0      0       0     0     12288         20
warp                     57      0     1     0      1       8     0         0     119577
matmul                    0      1     0     0      0       0     0         0       4096
resnet50                578    206     0     0     82       0     0         0    7836523
resnet50_traced         578    206     0     0     82       0     0         0    7835428
gpt2_small              613    483     2     0    100       0     0         0   22285384
gpt2_small_traced       613    483     2     0     99       0     0         0   20677096
)";

std::string CountedRow(const std::string& name, const std::function<absl::Status()>& step) {
  const SimulatedGpu gpu(0);
  // The first steps make the optimizer's state and the trace, and fill the pool.
  for (int i = 0; i < 3; ++i) EXPECT_EQ(step(), absl::OkStatus());
  const SimulatedGpu::Counts before = gpu.counts();
  EXPECT_EQ(step(), absl::OkStatus());
  const SimulatedGpu::Counts counts = gpu.counts() - before;
  return absl::StrFormat("%-19s%8d%7d%6d%6d%7d%8d%6d%10d%11d\n", name, counts.launches,
                         counts.products, counts.sorts, counts.waits, counts.allocations,
                         counts.bytes_uploaded, counts.bytes_downloaded, counts.bytes_copied,
                         counts.bytes_allocated >> 10);
}

TEST(GpuCounts, AreAsRecorded) {
  const Device& device = *DefaultDevice().value();
  const SimulatedGpu gpu = SimulatedGpu::Of(device).value();
  gpu.set_computes(false);
  gpu.set_capacity(size_t{80} << 30);
  std::vector<NamedWorkload> workloads = AllWorkloads();
  for (const NamedWorkload& large : LargeWorkloads()) workloads.push_back(large);
  std::string table(kCounts.substr(0, kCounts.find('\n', 1) + 1));
  for (const NamedWorkload& named : workloads) {
    ReleasePooledMemory(device);
    table += CountedRow(named.name, MakeStep(named.make(named.dtype, 1)));
    // Their results depend on no parameter, so their traces are constants.
    if (named.name == "matmul" || named.name == "warp") continue;
    const TracedFunction traced = MakeTracedStep(named.make(named.dtype, 1));
    table += CountedRow(named.name + "_traced", [&] { return traced().status(); });
  }
  EXPECT_TRUE(table == kCounts) << "the counts are now:" << table;
}

}  // namespace
}  // namespace backtape::benchmarks
