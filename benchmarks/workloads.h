// The benchmark workloads, written eagerly against the public API as a user would write them.
// peers/torch_steps.cc is the exact definition of each.

#ifndef BACKTAPE_BENCHMARKS_WORKLOADS_H_
#define BACKTAPE_BENCHMARKS_WORKLOADS_H_

#include <backtape/backtape.h>

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace backtape::benchmarks {

struct Workload {
  // The forward pass, from the parameters' values to the loss or other result.
  std::function<Tensor(const std::vector<Tensor>& parameters)> forward;
  // If there are any, a step takes their gradients.
  std::vector<Variable> parameters;
  // Whether a step also updates them with Adam.
  bool trains = false;
  // The gradient that is fed to the result. Null stands for ones.
  Tensor upstream;
};

struct NamedWorkload {
  std::string name;
  // Draws from the default generator. Benchmarks pass `dtype`; tests pass float64 too. The batch,
  // or the chain, is `scale` times as long as the definition's.
  std::function<Workload(DType dtype, int64_t scale)> make;
  DType dtype = DType::kFloat32;
};

std::vector<NamedWorkload> AllWorkloads();

// Real architectures at their real sizes, which take a GPU. peers/torch_eager_steps.py defines
// them.
std::vector<NamedWorkload> LargeWorkloads();

struct ResNetSizes {
  int64_t batch, side, width, classes;
  // The number of bottleneck blocks in each.
  std::vector<int> stages;
};

// Training a residual network, which tests can make small.
Workload ResNet(const ResNetSizes& sizes, DType dtype);

// The gradients of the sum of the result, weighted by `upstream`.
absl::StatusOr<std::vector<Tensor>> Gradients(const Workload& workload);

// What the benchmark times.
std::function<absl::Status()> MakeStep(const Workload& workload);

// The same step, traced. Its results are the gradients, unless it applies them.
TracedFunction MakeTracedStep(const Workload& workload);

}  // namespace backtape::benchmarks

#endif  // BACKTAPE_BENCHMARKS_WORKLOADS_H_
