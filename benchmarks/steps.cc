// Times one step of each workload on the default device, and prints "name median_microseconds".
//
// Usage: steps THREADS [--avx2] [WORKLOAD...]
//
// Steps run eagerly. Two variants run only when they are named: chain_traced replays a trace, and
// chain_10x has ten times the batch or length. So do resnet50 and gpt2_small, which take a GPU.

#include <vector>

#include "benchmarks/harness.h"
#include "benchmarks/timing.h"
#include "benchmarks/workloads.h"

namespace backtape::benchmarks {
namespace {

std::vector<Benchmark> AllBenchmarks() {
  std::vector<Benchmark> all;
  for (const NamedWorkload& named : AllWorkloads()) {
    all.push_back({named.name, [named] { return MakeStep(named.make(named.dtype, 1)); }});
    all.push_back({named.name + "_10x", [named] { return MakeStep(named.make(named.dtype, 10)); },
                   /*runs_only_by_name=*/true});
    // It has no parameters, so its trace would be a constant.
    if (named.name == "matmul") continue;
    const auto make_traced = [named]() -> Step {
      return
          [function = MakeTracedStep(named.make(named.dtype, 1))] { return function().status(); };
    };
    all.push_back({named.name + "_traced", make_traced, /*runs_only_by_name=*/true});
  }
  for (const NamedWorkload& named : LargeWorkloads()) {
    all.push_back({named.name, [named] { return MakeStep(named.make(named.dtype, 1)); },
                   /*runs_only_by_name=*/true});
  }
  return all;
}

}  // namespace
}  // namespace backtape::benchmarks

int main(int argc, char** argv) {
  namespace benchmarks = backtape::benchmarks;
  return RunBenchmarks(benchmarks::AllBenchmarks(), {argv + 1, argv + argc},
                       benchmarks::kWorkloadTime);
}
